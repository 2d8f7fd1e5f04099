"""Reads the pictures that a table of pairs gives for its sentences, in its columns image_a and image_b."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from visual_explica.core.cache import Cache, Notes
from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.models import model_name
from visual_explica.core.reasons import explain
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.kinds.folder import Folder
from visual_explica.corpus.licenses import UNKNOWN, license_objection, merge_listings, parse_license, states_license
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import GENERATED_LICENSE, Candidate, Listing, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.screening import screening_rules, without_encoder
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener

_CREDIT_COLUMNS = ("license", "licence", "license_url", "author", "source_url", "model", "prompt")
# These columns are not released as text when they name files. A name such as before.jpg gives the answer away, and
# images.parquet has the credits.
OWN_COLUMNS = (
    "extra_image_a",
    "extra_image_b",
    *(name + side for name in _CREDIT_COLUMNS for side in ("", "_a", "_b")),
)


@dataclass(frozen=True)
class OwnPictures:
    """`image_ids` are by sentence. `refused` says, by sentence, why screening drops the picture that it was given."""

    image_ids: Mapping[str, str] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Given:
    """One cell that names a picture, with the rest of its row."""

    sentence: str
    path: Path
    side: str
    cells: Mapping[str, str]

    def cell(self, name: str) -> str:
        """Returns the cell for this side, as in license_a, or else the one for both sides."""
        return self.cells.get(f"{name}_{self.side}") or self.cells.get(name, "")


def covers_every_sentence(selection: Selection, config: ExplicaConfig) -> bool:
    """Says whether the table seems to give every sentence a picture, so that no corpus is needed."""
    given = list(_given(selection, config))
    return {each.sentence for each in given} == set(selection.sentences) and all(each.path.suffix for each in given)


def read_own_pictures(
    selection: Selection, *, store: ImageStore, notes: Notes, inspector: Inspector, config: ExplicaConfig
) -> OwnPictures:
    """Stores and screens the table's own pictures. If no cell names a file, the columns are only text.

    A file that has gone missing since an earlier build is taken from the store.
    """

    def stored_id(given: _Given) -> str | None:
        image_id = notes.load(permanent_key("own picture", given.cell("image")))
        return image_id if image_id and image_id in store else None

    all_given = list(_given(selection, config))
    has_corpus = config.corpus.paths or config.search.service
    if has_corpus and not any(_is_file(given.path) or stored_id(given) for given in all_given):
        return OwnPictures()

    listed_in = cache(lambda folder: _listed_in(folder, config.corpus))
    image_ids: dict[str, str] = {}
    for given in all_given:
        image_id = None if _is_file(given.path) else stored_id(given)
        if not image_id:
            data = _read(given)
            image_id = sha256(data)
            listings = [
                listing for folder in given.path.parents[:3] for listing in listed_in(folder).get(given.path, ())
            ]
            picture = _describe(given, image_id, listings, config.corpus)
            if image_id in store:
                store.describe(picture)
            else:
                store.add(picture, data)
            notes.save(permanent_key("own picture", given.cell("image")), image_id)
        if image_ids.setdefault(given.sentence, image_id) != image_id:
            raise InputError(f"The table gives {given.sentence!r} two pictures, and one is {given.path}. Keep one.")

    screener = Screener(inspector, lambda _: {})
    inspector.read_ahead(image_ids.values())
    refused = {}
    for sentence, image_id in image_ids.items():
        [judged] = screener.judge([Candidate(image_id)], screening_rules(without_encoder(config.screening), sentence))
        if judged.reasons:
            refused[sentence] = "; ".join(map(explain, judged.reasons))
    return OwnPictures(image_ids, refused)


def _given(selection: Selection, config: ExplicaConfig) -> Iterator[_Given]:
    folder = Path(config.pairs.file or "").parent
    for pair in selection.pairs:
        for item in pair.items:
            for side, sentence in (("a", item.sentence_a), ("b", item.sentence_b)):
                name = item.cells.get(f"image_{side}")
                if name:
                    yield _Given(sentence, Path(os.path.normpath(folder / name.replace("\\", "/"))), side, item.cells)


def _is_file(path: Path) -> bool:
    """A cell of prose may be too long to be a path at all, which `Path.is_file` takes for an error."""
    return os.path.isfile(path)  # noqa: PTH113


def _read(given: _Given) -> bytes:
    if not _is_file(given.path):
        raise InputError(
            f"The picture for {given.sentence!r} is missing: {given.path}. Paths start at the table's folder."
        )
    try:
        data = read_image_file(given.path)
        decode(data)
    except UnusableImageError as error:
        raise InputError(f"{given.path} cannot be used: {explain(error.reason)}.") from None
    return data


def _listed_in(folder: Path, config: CorpusConfig) -> dict[Path, list[Listing]]:
    """Returns the rows of the folder's metadata.csv that state a license, by their pictures' paths."""
    listed: dict[Path, list[Listing]] = {}
    if any(folder.glob("[Mm]etadata.*")) and Folder.recognises(str(folder)):
        lenient = config.model_copy(update={"allow_unknown_licenses": True})
        for listing in filter(states_license, Folder(str(folder), lenient, Cache(None)).listings()):
            listed.setdefault(Path(listing.location), []).append(listing)
    return listed


def _describe(given: _Given, image_id: str, listings: list[Listing], config: CorpusConfig) -> Picture:
    """Returns the picture's provenance, from its row and from what its folder lists."""
    model = given.cell("model")
    if model:
        if not given.cell("prompt"):
            raise InputError(
                f"{given.path} has the model {model!r} and no prompt. Give its prompt if it was generated, "
                "and rename the model column if it was not."
            )
        return Picture(
            image_id=image_id,
            origin="generated",
            license=GENERATED_LICENSE,
            model=model_name(model),
            prompt=given.cell("prompt"),
        )
    stated = parse_license(given.cell("license") or given.cell("licence"), given.cell("license_url"))
    in_row = Listing(
        stated.code,
        stated.url,
        path=str(given.path),
        source_url=given.cell("source_url") or None,
        author=given.cell("author") or None,
        license_note=stated.note,
        place="the table of pairs",
    )
    listing = merge_listings([in_row, *listings])
    objection = license_objection(listing.license, config)
    if objection:
        said = f" ({listing.license_note})" if listing.license_note else ""
        fix = "Give it a license column, or a row in metadata.csv." if listing.license == UNKNOWN else "Correct that."
        raise InputError(f"{given.path} cannot be used: {explain(objection)}{said}. {fix}")
    return listing.picture(image_id).model_copy(update={"origin": "supplied"})
