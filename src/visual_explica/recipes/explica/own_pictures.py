"""Stores and screens the pictures that a table gives for its sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.printable import clipped
from visual_explica.core.progress import track
from visual_explica.core.reasons import explain
from visual_explica.corpus.software_licenses import NOTICE_BY_LINK
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.given_pictures import Credits, Given, given_in
from visual_explica.recipes.explica.own_frames import FrameReader, visibly_apart
from visual_explica.recipes.explica.screening import for_a_sequence, screening_rules, without_encoder
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.sequences import PICTURE_CELLS
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.shared.build import Build
from visual_explica.screening.screener import Screener
from visual_explica.video.files import VIDEO_SUFFIXES

_WHAT_A_CELL_TAKES = "image_a and image_b name files, from the table's folder. Rename a column that holds other text."
# Each write to the store waits for the disk, and keeps the lead waiting.
_AT_ONCE = 20
_NO_CHANGE = "it shows no change from its neighbour"


@dataclass(frozen=True)
class OwnPictures:
    """Holds what the table gives, by sentence.

    Attributes:
        image_ids: The picture of each sentence that is given one.
        refused: Why screening drops such a picture.
        frames: The frames to pick from, for each sentence that is given a stretch of a video.
        notices: What the lead should know.
    """

    image_ids: Mapping[str, str] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    frames: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notices: Sequence[str] = ()


def read_own_pictures(selection: Selection, build: Build, config: ExplicaConfig) -> OwnPictures:
    """Stores and screens the table's own pictures, and raises InputError at one that cannot be used.

    A file that has gone missing since an earlier build is taken from the store.
    """
    by_sentence: dict[str, Given] = {}
    # Rows may say different things of one picture, and each is checked.
    statements: dict[tuple[str, ...], Given] = {}
    for given in given_in(selection.pairs, config):
        by_sentence.setdefault(given.sentence, given)
        statements[given.sentence, *map(given.cell, PICTURE_CELLS)] = given
    credits = Credits(config)
    files = [given for given in statements.values() if not given.is_in_video]
    image_ids: dict[str, str] = {}
    for start in track(range(0, len(files), _AT_ONCE), "Reading your pictures"):
        with build.findings.all_at_once():
            image_ids |= {given.sentence: _store(given, credits, build) for given in files[start : start + _AT_ONCE]}

    reader = FrameReader(build, credits)
    all_frames = reader.read([given for given in statements.values() if given.is_in_video])
    frames = visibly_apart(all_frames, selection.pairs, by_sentence, build)
    refused = {}
    for sentence, its_frames in all_frames.items():
        if its_frames and by_sentence[sentence].file.end is None:
            image_ids[sentence] = its_frames[0]
            if not frames.pop(sentence):
                refused[sentence] = _NO_CHANGE

    steps = selection.steps
    screener = Screener(build.inspector, lambda _: {})
    build.inspector.read_ahead(image_ids.values())
    for sentence, image_id in track(image_ids.items(), "Screening your pictures"):
        screening = without_encoder(config.screening)
        if sentence in steps or by_sentence[sentence].is_in_video:
            screening = for_a_sequence(screening)
        [judged] = screener.judge([Candidate(image_id)], screening_rules(screening, sentence))
        if judged.reasons:
            refused[sentence] = "; ".join(map(explain, judged.reasons))
    in_use = {*image_ids.values(), *(image_id for its_frames in frames.values() for image_id in its_frames)}
    notices = [*reader.notices, *_missing_notices(in_use, build)]
    return OwnPictures(_store_inherited(selection, build) | image_ids, refused, frames, notices)


def _store_inherited(selection: Selection, build: Build) -> dict[str, str]:
    """Stores the parent release's pictures, and returns their ids by sentence. They have been screened there."""
    parent = selection.table.parent
    if parent:
        missing = {image_id for image_id in selection.inherited.values() if image_id not in build.store}
        with build.findings.all_at_once():
            for image_id, path in track(parent.files(missing).items(), "Reading the release's pictures"):
                build.store.add_stand_in(parent.choice(image_id).picture, path.read_bytes())
    return selection.inherited


def _store(given: Given, credits: Credits, build: Build) -> str:
    """Returns the picture's id."""
    key = permanent_key("own picture", given.cell("image"))
    stored_id = build.notes.load(key)
    if stored_id and stored_id in build.store and not (given.data or given.file.exists):
        return stored_id
    data = _read(given, stored_id)
    image_id = sha256(data)
    picture = credits.describe(given, image_id)
    if image_id in build.store:
        build.store.describe(picture)
    else:
        build.store.add(picture, data)
    build.notes.save(key, image_id)
    return image_id


def _read(given: Given, stored_id: str | None) -> bytes:
    cell = given.cell("image")
    if not given.data and not given.file.exists:
        raise InputError(
            f"The picture for {clipped(given.sentence)!r} is missing: {clipped(cell, 200)}. {_why_missing(cell)}"
        )
    if given.file.path.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError(f"{given.name} is a video. Name a frame, as in {cell}#t=12.5, or a stretch: {cell}#t=10,14.")
    try:
        data = given.data or read_image_file(given.file.path)
        if sha256(data) != stored_id:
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


def _missing_notices(image_ids: set[str], build: Build) -> Iterator[str]:
    pictures = build.store.records.all() if image_ids else {}
    if any(NOTICE_BY_LINK in (pictures[image_id].notice or "") for image_id in image_ids):
        yield (
            "Some of your pictures have a license that demands its notice, and the release can only link to one. "
            "Put the license's file beside the pictures or videos, or name it in a column called notice."
        )
