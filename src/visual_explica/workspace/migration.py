"""Brings a workspace of format 1 to format 2. Nothing else knows how an older workspace stored things.

Format 1 kept what builds had found in many kinds of file, and its first versions kept some of that only in the cache,
the index or the releases. The logs, the pictures, the releases and Label Studio's tasks are the same in both formats.

A kill at any point loses nothing. The store is written under another name, and the old files are deleted only once
the workspace is stamped. Until they are gone, the next command deletes them.
"""

import json
import logging
import re
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import TypeAdapter

from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, read_record, write_atomically
from visual_explica.core.settings import EncoderConfig, StudyConfig
from visual_explica.core.templates import listed
from visual_explica.workspace.folder import DEFAULT_RECIPE, Workspace
from visual_explica.workspace.inventory import ASKED_AGAIN, BOUGHT_AGAIN, Holding, require_whole
from visual_explica.workspace.settings_file import parse_settings
from visual_explica.workspace.store import Store

log = logging.getLogger(__name__)

_Rows = dict[str, Any]
_JSON: TypeAdapter[Any] = TypeAdapter(Any)
_OLD_FILES = (
    "annotations/draft.json",
    "annotations/drawn-first.json",
    "annotations/gone.json",
    "annotations/sentences.json",
    "changes.json",
    "images/notes",
    "images/records",
    "images/seen.json",
    "judgements.json",
    "offers.json",
    "replies.sqlite",
    "screening.json",
    "sources/*/found-*",
    "sources/*/replies",
)
# This file is there from before the stamp is written until the old files are gone.
_UNFINISHED = ".migrating"
# Paths that could not be opened were released under these names. They are pictures now.
_PICTURE_COLUMN = re.compile("(extra_)?(image_?[ab12]|(first|second)_?image)")
_OLD_COMMENT = "# Put the table's other columns into the release, as text."
_OLD_LINK_COMMENT = "# Ask on our own page, behind one link, and not in Label Studio."
_OLD_FIRST_PASS_COMMENT = "# merged indexes faster on a CPU, and embeds only the best hits exactly. auto is exact."
_NEW_COMMENT = '# Your own columns to release, as in ["topic"]. true releases them all.'


def migrate(workspace: Workspace, *, accept_loss: bool = False) -> None:
    """Migrates the workspace, unless it is up to date. It stops if paid results are lost, unless that is accepted."""
    _stop_merging(workspace)
    unfinished = workspace.root / _UNFINISHED
    if not _is_format_1(workspace) and not unfinished.exists():
        return
    with workspace.lock(stamping=False):
        if _is_format_1(workspace):
            stamp = _read(workspace.stamp_file, {})
            # A workspace with this mark had its settings and its generated pictures corrected within format 1.
            is_corrected = stamp.get("is_migrated") or (workspace.recipe or DEFAULT_RECIPE) != "explica"
            _write_store(workspace, is_corrected=is_corrected, accept_loss=accept_loss)
            if not is_corrected:
                _drop_unchosen_defaults(workspace)
            _open_the_link(workspace)
            _have_licenses_checked_again(workspace.index)
            unfinished.touch()
            workspace.write_stamp(stamp.get("workspace_id") or uuid.uuid4().hex)
            log.info("The workspace now has format 2, which earlier versions of visual-explica cannot open.")
        for pattern in _OLD_FILES:
            for path in list(workspace.root.glob(pattern)):
                _delete(path)
        unfinished.unlink(missing_ok=True)


def _stop_merging(workspace: Workspace) -> None:
    """Token merging is gone. The shards that it made are still searched."""
    path = workspace.config_file
    if not path.is_file() or "merged" not in path.read_text(encoding="utf-8-sig", errors="replace"):
        return
    document = parse_settings(path, tomlkit.parse)
    encoder = document.get("encoder")
    if isinstance(encoder, dict) and encoder.get("first_pass") == "merged":
        encoder["first_pass"] = "auto"
        comment = f"# {EncoderConfig.model_fields['first_pass'].description}"
        write_atomically(path, tomlkit.dumps(document).replace(_OLD_FIRST_PASS_COMMENT, comment))
        log.info('encoder.first_pass is now "auto", since "merged" is gone.')


def _is_format_1(workspace: Workspace) -> bool:
    if not workspace.config_file.exists():
        return False
    if workspace.stamp_file.exists():
        return workspace.format_version == 1
    has_old_files = any(any(workspace.root.glob(pattern)) for pattern in _OLD_FILES)
    return has_old_files or (workspace.status.exists() and not workspace.store.exists())


def _write_store(workspace: Workspace, *, is_corrected: bool, accept_loss: bool) -> None:
    root = workspace.root
    pictures = {path.stem: _read(path) for path in sorted(root.glob("images/records/[!.]*.json"))}
    cached = _results(workspace.cache, is_needed=False)
    notes = _notes(workspace, pictures, cached)
    replies = {key: json.loads(value) for key, value in _results(root / "replies.sqlite", is_needed=True).items()}
    drawn_first = _read(root / "annotations/drawn-first.json", [])
    if not accept_loss:
        holdings = {
            "notes": Holding(root / "images/notes", len(notes), "notes", BOUGHT_AGAIN),
            "replies": Holding(root / "replies.sqlite", len(replies), "replies", ASKED_AGAIN),
            "drawn_first": Holding(root / "annotations/drawn-first.json", len(drawn_first), "sentences", BOUGHT_AGAIN),
        }
        require_whole(workspace, holdings)

    tables = {
        "pictures": pictures if is_corrected else _with_seeds_as_sent(pictures, workspace),
        "folder_pictures": _folder_pictures(workspace),
        "given_up": dict.fromkeys(_read(root / "annotations/gone.json", []), True),
        "notes": notes,
        "replies": _without_failures(replies),
        "source_replies": _source_files(root, "replies"),
        "proposals": _source_files(root, "found-*"),
        "drawn_first": dict.fromkeys(drawn_first, True),
    }
    if (workspace.recipe or DEFAULT_RECIPE) == "explica":
        tables |= _explica_tables(workspace, cached)

    temporary = root / ".store.unfinished"
    for leftover in root.glob(f"{temporary.name}*"):
        leftover.unlink()
    with closing(Store(temporary)) as store:
        for name, rows in tables.items():
            store.table(name, _JSON).put_many(rows)
    temporary.replace(workspace.store)

    # The failures that were left out are no loss.
    if workspace.inventory.exists() and not accept_loss:
        held = _read(workspace.inventory) | {"replies": len(tables["replies"])}
        write_atomically(workspace.inventory, json.dumps(held, indent=2))


def _notes(workspace: Workspace, pictures: _Rows, cached: dict[str, bytes]) -> dict[str, str]:
    """At first, the cache alone knew which picture a seed or an address had given, and a generator's revision."""
    revisions = {permanent_key("revision", picture.get("model")).digest for picture in pictures.values()}
    configured = parse_settings(workspace.config_file, tomlkit.parse).get("generation", {}).get("model")
    revisions.add(permanent_key("revision", configured).digest)
    image_ids = {image_id.encode() for image_id in pictures}
    notes = {key: value for key, value in cached.items() if key in revisions or value in image_ids}
    notes |= {path.name: path.read_bytes() for path in sorted(workspace.images.glob("notes/[!.]*"))}
    texts = {key: value.decode(errors="replace") for key, value in notes.items()}
    return texts | {key: texts[key].strip('"') for key in revisions & texts.keys()}


def _with_seeds_as_sent(pictures: _Rows, workspace: Workspace) -> _Rows:
    """Gives each generated picture the seed that was sent for it, and leaves out the replies that were no pictures.

    If a server had refused seeds, none was sent. Nothing that is stored tells that, so such a seed stays.
    """
    from visual_explica.generation.images_api import is_picture
    from visual_explica.generation.request_fields import OPENAIS_MODELS, SEED_LIMIT

    corrected = dict(pictures)
    for image_id, picture in pictures.items():
        seed = picture.get("seed")
        if picture.get("origin") != "generated" or seed is None or picture.get("is_made_here"):
            continue
        if not picture.get("model_revision"):  # Only a local model has a revision.
            seed = None if OPENAIS_MODELS.search(picture.get("model", "")) else seed % SEED_LIMIT
        corrected[image_id] = picture | {"seed": seed, "is_made_here": True}
        source = workspace.images / "sources" / image_id
        if source.exists() and not is_picture(source.read_bytes()):
            del corrected[image_id]
    return corrected


def _without_failures(replies: _Rows) -> _Rows:
    """Failures were stored as answers too. A sound reply is a whole scene, or a verdict with its probability."""
    from visual_explica.evaluation.inquiries import Answer
    from visual_explica.recipes.explica.scenes.writing import has_object

    sound = {}
    for key, reply in replies.items():
        answer = Answer(reply["text"], reply.get("yes"), reply.get("refusal"))
        agrees = answer.verdict == ("yes" if answer.agreement >= 0.5 else "no")
        if reply.get("is_checked") or agrees or has_object(answer):
            sound[key] = asdict(answer)
    return sound


def _folder_pictures(workspace: Workspace) -> _Rows:
    """At first, only the index said which pictures the folders had."""
    from visual_explica.index.listed_shards import is_listed
    from visual_explica.search.shards import ShardFolder, own_listing

    listings = _read(workspace.images / "seen.json")
    if listings is None:
        shards = [shard for model in sorted(workspace.index.glob("*/")) for shard in ShardFolder(model).shards()]
        rows = [row for shard in shards if is_listed(shard) for row in shard.metadata().to_pylist()]
        listings = [asdict(own_listing(row)) for row in rows]
    return {listing["image_id"]: listing for listing in listings}


def _source_files(root: Path, folder: str) -> _Rows:
    """Returns the files in each source's folders of this name, under their keys in the store."""
    rows = {}
    for path in sorted(root.glob(f"sources/*/{folder}/[!.]*.json")):
        source, kind = path.parts[-3:-1]
        settings = [] if kind == "replies" else [kind.removeprefix("found-")]
        rows["/".join([source, *settings, path.stem])] = _read(path)
    return rows


def _explica_tables(workspace: Workspace, cached: dict[str, bytes]) -> dict[str, _Rows]:
    from visual_explica.recipes.explica.picking.decisions import PickLog

    root = workspace.root
    items, images = _latest_release(workspace)
    wordings = _read(root / "annotations/sentences.json", {}) or _wordings_in(items)
    logged = {decision.sentence for decision in PickLog(workspace.decisions).decisions if decision.sentence}

    rejects = {}
    for sentence in sorted({*wordings, *logged}):  # At first, the cache alone had them.
        rejects[sentence] = json.loads(cached.get(permanent_key("objections", sentence).digest, b"[]"))
    rejects |= _read(root / "screening.json", {})

    draft = _read(root / "annotations/draft.json", {}) or _draft_in(items, images)
    return {
        "wordings": wordings,
        # A reject without reasons had only flags, which dropped nothing.
        "rejects": {sentence: [one for one in own if one.get("reasons")] for sentence, own in rejects.items() if own},
        "judgements": _judgements(_read(root / "judgements.json", {})),
        "rankings": _rankings(_read(root / "offers.json", {})),
        "model_picks": {digest(pick["sentence"], pick["image_id"])[:24]: pick for pick in _model_picks(draft)},
    }


def _latest_release(workspace: Workspace) -> tuple[list[_Rows], dict[str, _Rows]]:
    """Returns the rows of its items, and those of its pictures by image id. Both are empty if there is none."""
    from visual_explica.recipes.explica.tables import ITEMS
    from visual_explica.release.files import read_images, read_labels
    from visual_explica.release.listing import list_releases

    releases = list_releases(workspace.releases)
    return (read_labels(releases[-1], ITEMS), read_images(releases[-1])) if releases else ([], {})


def _wordings_in(items: Iterable[_Rows]) -> _Rows:
    """With no record of where the sentences stood, the latest release is the best there is."""
    wordings: _Rows = {}
    for row in items:
        for own, other in (("sentence_a", "sentence_b"), ("sentence_b", "sentence_a")):
            stay = wordings.setdefault(row[own], {"came": 1, "joined": 1, "places": []})
            stay["places"].append((str(row["pair_id"]), row[other]))
    return wordings


def _draft_in(items: Iterable[_Rows], images: dict[str, _Rows]) -> _Rows:
    pictures = {row[f"sentence_{side}"]: images[row[f"image_{side}_id"]] for row in items for side in "ab"}
    picked = {sentence: picture for sentence, picture in pictures.items() if picture["selected_by"] == "model"}
    return {
        "ready": {sentence: picture["image_id"] for sentence, picture in picked.items()},
        "generated": [sentence for sentence, picture in picked.items() if picture["origin"] == "generated"],
    }


def _model_picks(draft: _Rows) -> Iterator[_Rows]:
    """The picks that rulings have cost are the older ones, so they come back when such a ruling is undone."""
    for picks in (*draft.get("lost", {}).values(), draft):
        for sentence, image_id in picks.get("ready", {}).items():
            source = "generated" if sentence in picks.get("generated", ()) else "search"
            yield {"sentence": sentence, "image_id": image_id, "source": source}


def _judgements(old: _Rows) -> _Rows:
    """These have no basis, so the next build takes those that it needs from the stored replies again."""
    judgements: _Rows = {}
    for sentence, candidates in old.items():
        for image_id, candidate in candidates.items():
            judgements.setdefault(sentence, {})[image_id] = {
                "agreement": candidate.get("judged"),
                "score": candidate.get("score"),
                "is_refused": "judge_refused" in candidate.get("reasons", ()),
            }
    return judgements


def _rankings(offers: _Rows) -> _Rows:
    """These have no basis either. They show the lead what a sentence was offered before a ruling."""
    from visual_explica.recipes.explica.findings import Request
    from visual_explica.recipes.explica.picking.decisions import PickOffer

    rankings: _Rows = {}
    for sentence, its_offers in offers.items():
        for past in its_offers:
            offer = PickOffer.model_validate(past["offer"])
            request = Request(sentence, offer.source, offer.searches)
            ranking = rankings.setdefault(request.key, {"request": asdict(request), "candidates": []})
            ranking["candidates"] += [{"image_id": one, "score": past["scores"].get(one)} for one in offer.offered]
    return rankings


def _drop_unchosen_defaults(workspace: Workspace) -> None:
    """Limits a workspace to the columns that it has released, and leaves its name to whose pairs they are.

    A settings file lists every default, so these two were nobody's choice.
    """
    from visual_explica.recipes.explica.tables import ITEMS, VOTE_COLUMN

    document = parse_settings(workspace.config_file, tomlkit.parse)
    pairs = document.setdefault("pairs", {})
    if pairs.get("extra_columns", True) is True:
        items, _ = _latest_release(workspace)
        own = [name for name in (items[0] if items else ()) if name not in ITEMS.columns]
        columns = [name for name in own if not VOTE_COLUMN.fullmatch(name) and not _PICTURE_COLUMN.fullmatch(name)]
        pairs["extra_columns"] = columns
        if columns:
            log.warning(
                "A column of your table is now released only if pairs.extra_columns names it. That setting now names "
                "those which this workspace has already released: %s. Take out any that are private.",
                listed(columns),
            )
    release = document.get("release", {})
    if release.get("name") == "Visual-ExpliCa":
        release["name"] = ""
    write_atomically(workspace.config_file, tomlkit.dumps(document).replace(_OLD_COMMENT, _NEW_COMMENT))


def _open_the_link(workspace: Workspace) -> None:
    """In format 1, `study.link = false` asked in Label Studio. Such a study goes on by the link."""
    document = parse_settings(workspace.config_file, tomlkit.parse)
    if document.get("study", {}).get("link") is False:
        document["study"]["link"] = True
        text = tomlkit.dumps(document).replace(_OLD_LINK_COMMENT, f"# {StudyConfig.model_fields['link'].description}")
        write_atomically(workspace.config_file, text)


def _have_licenses_checked_again(index: Path) -> None:
    """Has the next build read the licenses of the rows that are indexed, which earlier rules may have let in."""
    for outcomes in list(index.glob("*/outcomes/*/")):
        pages = [page for batch in outcomes.glob("listing/[!.]*.json") for page in _read(batch)["pages"]]
        if pages and not any("categories" in page for page in pages):
            # A wiki names some licenses only in categories, so it must be listed again. The rename is whole or nothing.
            outcomes.rename(outcomes.parents[1] / f".outdated-{outcomes.name}")
            continue
        for refusals in list(outcomes.glob("refusals-v*.npz")):  # Under this name, they stand in until then.
            refusals.replace(refusals.with_name(refusals.name.replace("refusals-", "refusals-earlier-")))
    for outdated in list(index.glob("*/.outdated-*")):
        _delete(outdated)


def _read(path: Path, default: object = None) -> Any:
    return read_record(path, _JSON, "Restore it from a backup, or delete it.") if path.exists() else default


def _results(path: Path, *, is_needed: bool) -> dict[str, bytes]:
    """Returns the rows of a SQLite file of results. Unless it `is_needed`, a damaged one counts as empty."""
    if not path.exists():
        return {}
    try:
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT key, value FROM results")
            # Of a cache, only short notes and lists of rejects are wanted. The rest can be computed again.
            return {key: bytes(value) for key, value in rows if is_needed or len(value) < 100 or value[:2] == b"[{"}
    except sqlite3.DatabaseError as error:
        if is_needed:
            raise InputError(f"{path} is damaged. Restore it from a backup, or delete it.") from error
        return {}


def _delete(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
