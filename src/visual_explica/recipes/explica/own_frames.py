"""Takes frames from the videos that a table names, so that a pair's two can never be the same moment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path

from pydantic import BaseModel

from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.progress import track
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import encode_jpeg
from visual_explica.recipes.explica.given_pictures import Credits, Given
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.shared.build import Build
from visual_explica.video.files import UnusableVideoError, open_video
from visual_explica.video.frames import frame_at, good_frames, scene_box

_JPEG_QUALITY = 92


class _Taken(BaseModel):
    """Notes the `frames` that a cell gave, each with its time, when its video had the SHA-256 `video`.

    Another version of FFmpeg may decode other bytes, and people's picks know the frames by these ids.
    """

    video: str
    frames: dict[str, float]


class FrameReader:
    """`notices` name the videos that could not be read."""

    def __init__(self, build: Build, credits: Credits) -> None:
        self.notices: list[str] = []
        self._build = build
        self._credits = credits

    def read(self, cells: Sequence[Given]) -> dict[str, tuple[str, ...]]:
        """Stores the frames of each cell, and returns their ids by sentence, in the order of time."""
        by_video = defaultdict(list)
        for given in cells:
            by_video[given.file.path].append(given)
        frames: dict[str, tuple[str, ...]] = {}
        for path, its_cells in by_video.items():
            for given in its_cells:
                self._credits.describe(given, "")  # A license is refused before minutes go into decoding.
            try:
                self._take_missing(path, its_cells)
            except UnusableVideoError as error:
                self.notices.append(f"Steps of the video {path.name} have no frames: {error}.")
            frames |= {given.sentence: self._described(given) for given in its_cells}
        return frames

    def _take_missing(self, path: Path, cells: Sequence[Given]) -> None:
        missing = [given for given in cells if not self._taken(given)]
        if not missing:
            return
        if not missing[0].file.exists:
            raise InputError(f"{missing[0].name} is in a video that is missing.")
        video_hash = self._build.cache.file_sha256(path)
        with open_video(path) as video:
            box = scene_box(video)
            for given in track(sorted(missing, key=lambda given: given.file.start or 0), f"Reading {path.name}"):
                start = given.file.start or 0
                end = given.file.end
                frames = frame_at(video, start, box) if end is None else good_frames(video, start, end, box)
                files = {encode_jpeg(frame.image, _JPEG_QUALITY): frame.seconds for frame in frames}
                with self._build.findings.all_at_once():
                    for data in files:
                        self._build.store.add(self._credits.describe(given, sha256(data)), data)
                    taken = _Taken(video=video_hash, frames={sha256(data): time for data, time in files.items()})
                    self._build.notes.save(_key(given), taken.model_dump_json())

    def _taken(self, given: Given) -> _Taken | None:
        """Returns what an earlier build took, unless the video has changed since. It may have gone."""
        note = self._build.notes.load(_key(given))
        taken = _Taken.model_validate_json(note) if note else None
        if not taken or not all(image_id in self._build.store for image_id in taken.frames):
            return None
        return taken if not given.file.exists or taken.video == self._build.cache.file_sha256(given.file.path) else None

    def _described(self, given: Given) -> tuple[str, ...]:
        """Returns the ids of the cell's frames, after bringing their credits up to date."""
        taken = self._taken(given)
        frames = taken.frames if taken else {}
        describe = self._credits.describe
        pictures = [describe(given, one).model_copy(update={"seconds": time}) for one, time in frames.items()]
        self._build.store.describe(*pictures)
        return tuple(frames)


def _key(given: Given) -> Key:
    return permanent_key("own frames", given.cell("image"))


def visibly_apart(
    frames: Mapping[str, tuple[str, ...]], pairs: Sequence[Pair], cells: Mapping[str, Given], build: Build
) -> dict[str, tuple[str, ...]]:
    """Returns the frames without those that clash with a partner's, so that any two that are picked make a pair.

    Two frames clash if they show no change, or if their stretches overlap and they are in the wrong order.
    """
    kept = {sentence: list(its_frames) for sentence, its_frames in frames.items()}
    pairs = [pair for pair in pairs if all(sentence in frames for sentence in pair.sentences)]
    pictures = build.store.records.all() if pairs else {}
    for pair in track(pairs, "Comparing neighbouring frames"):
        earlier = pair.items[0].earlier_sentence
        [later] = set(pair.sentences) - {earlier}
        overlap = cells[earlier].file.overlaps(cells[later].file)
        combined = list(product(kept[earlier], kept[later]))
        changes = in_parallel(lambda two: build.inspector.shows_change(*two), combined)
        clashes = set()
        for (first, second), shows_change in zip(combined, changes, strict=True):
            is_reversed = overlap and (pictures[first].seconds or 0) >= (pictures[second].seconds or 0)
            if is_reversed or not shows_change:
                clashes.add((first, second))
        if clashes:
            kept[earlier], kept[later] = _without_clashes(kept[earlier], kept[later], clashes)
    return {sentence: tuple(its_frames) for sentence, its_frames in kept.items()}


def _without_clashes(
    firsts: list[str], seconds: list[str], clashes: set[tuple[str, str]]
) -> tuple[list[str], list[str]]:
    """Returns the frames of each side that leave the most choice. If all clash, the earlier step keeps its own."""
    options = []
    for count in range(len(firsts), 0, -1):
        for some in combinations(firsts, count):
            free = [second for second in seconds if clashes.isdisjoint(product(some, [second]))]
            options.append((list(some), free))
    return max(options, key=lambda option: len(option[0]) * len(option[1]))
