"""Reads a folder of videos as a table of steps. A video is a sequence, and each cue or chapter a step."""

from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import visible_files
from visual_explica.core.tables import FREE_TEXT, read_table
from visual_explica.recipes.explica.pair_table import PairTable
from visual_explica.recipes.explica.pairs import normalize_sentence
from visual_explica.recipes.explica.sequences import SequenceStep, pair_up
from visual_explica.recipes.explica.table_cells import MAX_SENTENCE_LENGTH
from visual_explica.video.cues import read_cues
from visual_explica.video.files import VIDEO_SUFFIXES, UnusableVideoError

_CREDITS = {
    "file_name": ("file", "filename", "path", "video"),
    "license": ("licence",),
    "license_url": (),
    "notice": (),
    "author": ("creator",),
    "source_url": ("url",),
}


def read_videos(folder: Path, max_gap: int, language: str) -> PairTable:
    """A video that cannot be used is named in the table's notices. Subtitles in the `language` go before others."""
    sequences = {}
    notices = []
    for path in sorted(visible_files(folder)):
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            continue
        name = path.relative_to(folder).as_posix()
        try:
            cues = [cue for cue in read_cues(path, language) if len(cue.text) <= MAX_SENTENCE_LENGTH]
        except UnusableVideoError as error:
            notices.append(f"The video {name} is left out: {error}.")
            continue
        sequences[name] = [
            SequenceStep(normalize_sentence(cue.text), cells={"image": f"{name}#t={cue.start:.3f},{cue.end:.3f}"})
            for cue in cues
        ]
    pairs = pair_up(sequences, max_gap)
    if not pairs:
        need = f"{folder} gives no pair. It needs a video with two cues or more in its subtitles, or two chapters."
        raise InputError(" ".join([need, *notices[:10]]))
    return PairTable(pairs, is_explica=False, notices=tuple(notices))


def video_credits(folder: Path) -> dict[Path, dict[str, str]]:
    """Returns what the folder's metadata.csv says of each file, by its path."""
    table = folder / "metadata.csv"
    rows = read_table(table, _CREDITS, ["file_name"], FREE_TEXT) if table.is_file() else []
    return {
        folder / row["file_name"].replace("\\", "/"): {name: row[name] for name in _CREDITS if row[name]}
        for row in rows
    }
