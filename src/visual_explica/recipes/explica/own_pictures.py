"""Reads the pictures that a table of pairs gives for its sentences, in its columns image_a and image_b."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.models import model_name
from visual_explica.core.printable import clipped
from visual_explica.core.reasons import explain
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.kinds.folder import Folder
from visual_explica.corpus.licenses import UNKNOWN, license_objection, merge_listings, parse_license, states_license
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import GENERATED_LICENSE, Candidate, Listing, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.screening import screening_rules, without_encoder
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.workspace.store import Notes

# These columns could as well be about a row's sentences, and what they hold would be released as a picture's credit.
_AMBIGUOUS_CREDITS = ("author", "source_url", "model", "prompt")
_WHAT_A_CELL_TAKES = "image_a and image_b name files, from the table's folder. Rename a column that holds other text."


@dataclass(frozen=True)
class OwnPictures:
    """`image_ids` are by sentence. `refused` says, by sentence, why screening drops the picture that it was given."""

    image_ids: Mapping[str, str] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Given:
    """One cell that gives a picture, with the rest of its row. It names the file `path`, or holds the file `data`."""

    sentence: str
    path: Path
    data: bytes | None
    side: str
    cells: Mapping[str, str]

    def cell(self, name: str) -> str:
        """Returns the cell for this side, as in license_a, or else the one for both sides."""
        return self.cells.get(f"{name}_{self.side}") or self.cells.get(name, "")

    @property
    def name(self) -> str:
        """Names it in a message."""
        file = "" if self.data else f" ({clipped(str(self.path), 200)})"
        return f"The picture for {clipped(self.sentence)!r}{file}"


def covers_every_sentence(selection: Selection, config: ExplicaConfig) -> bool:
    """Says whether the table gives every sentence a picture, so that no corpus is needed."""
    return {given.sentence for given in _given(selection.pairs, config)} == set(selection.sentences)


def refuse_ambiguous_credits(selection: Selection, config: ExplicaConfig) -> None:
    """Raises InputError if a column would credit a picture, but is also filled in for a pair that has none."""
    all_given = list(_given(selection.table.pairs, config))
    pairs_without = [pair for pair in selection.table.pairs if not any(_given([pair], config))]
    for column in _AMBIGUOUS_CREDITS:
        is_used = any(column in given.cells and f"{column}_{given.side}" not in given.cells for given in all_given)
        strays = [item for pair in pairs_without for item in pair.items if column in item.cells]
        if is_used and strays:
            raise InputError(
                f"The column {column} is ambiguous. Beside image_a and image_b it is released as a picture's {column}, "
                f"but it is also filled in a row with no picture: {clipped(strays[0].sentence_a)!r}. "
                f"If it is about the sentences, rename it, as to sentence_{column}. "
                "If it is about the pictures, empty it in the rows that have none."
            )


def read_own_pictures(
    selection: Selection, *, store: ImageStore, notes: Notes, inspector: Inspector, config: ExplicaConfig
) -> OwnPictures:
    """Stores and screens the table's own pictures, and raises InputError at one that cannot be used.

    A file that has gone missing since an earlier build is taken from the store.
    """

    def stored_id(given: _Given) -> str | None:
        image_id = notes.load(permanent_key("own picture", given.cell("image")))
        return image_id if image_id and image_id in store else None

    listed_in = cache(lambda folder: _listed_in(folder, config.corpus))
    image_ids: dict[str, str] = {}
    for given in _given(selection.pairs, config):
        image_id = None if given.data or _is_file(given.path) else stored_id(given)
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
            raise InputError(f"{given.name} is its second: the table gives it two pictures. Keep one.")

    screener = Screener(inspector, lambda _: {})
    inspector.read_ahead(image_ids.values())
    refused = {}
    for sentence, image_id in image_ids.items():
        [judged] = screener.judge([Candidate(image_id)], screening_rules(without_encoder(config.screening), sentence))
        if judged.reasons:
            refused[sentence] = "; ".join(map(explain, judged.reasons))
    return OwnPictures(image_ids, refused)


def _given(pairs: Iterable[Pair], config: ExplicaConfig) -> Iterator[_Given]:
    folder = Path(config.pairs.file or "").parent
    for pair in pairs:
        for item in pair.items:
            for side, sentence in (("a", item.sentence_a), ("b", item.sentence_b)):
                name = item.cells.get(f"image_{side}")
                if name:
                    path = Path(os.path.normpath(folder / os.path.expanduser(name.replace("\\", "/"))))  # noqa: PTH111
                    yield _Given(sentence, path, item.files.get(f"image_{side}"), side, item.cells)


def _is_file(path: Path) -> bool:
    """A cell of prose may be too long to be a path at all, which `Path.is_file` takes for an error."""
    return os.path.isfile(path)  # noqa: PTH113


def _read(given: _Given) -> bytes:
    if not given.data and not _is_file(given.path):
        cell = given.cell("image")
        raise InputError(
            f"The picture for {clipped(given.sentence)!r} is missing: {clipped(cell, 200)}. {_why_missing(cell)}"
        )
    try:
        data = given.data or read_image_file(given.path)
        decode(data)
    except UnusableImageError as error:
        raise InputError(f"{given.name} cannot be used: {explain(error.reason)}.") from None
    return data


def _why_missing(cell: str) -> str:
    if "://" in cell:
        return "An address is not fetched. Download the picture, and name its file."
    if PureWindowsPath(cell).drive:
        return "That is a path on Windows. Put the pictures beside the table, and name them from there."
    if Path(cell).is_absolute():
        return "Is its drive mounted?"
    return _WHAT_A_CELL_TAKES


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
                f"{given.name} has the model {clipped(model)!r} and no prompt. Give its prompt if it was generated, "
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
        said = f" ({clipped(listing.license_note, 200)})" if listing.license_note else ""
        fix = "Give it a license column, or a row in metadata.csv." if listing.license == UNKNOWN else "Correct that."
        raise InputError(f"{given.name} cannot be used: {explain(objection)}{said}. {fix}")
    return listing.picture(image_id).model_copy(update={"origin": "supplied"})
