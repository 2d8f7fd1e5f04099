"""Reads what a video's subtitles or chapters say, and when."""

import glob
import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.text_files import read_text
from visual_explica.video.files import UnusableVideoError, open_video

_SUFFIXES = (".vtt", ".srt")
_CUE = re.compile(r"^[^\n]*-->.*", re.MULTILINE | re.DOTALL)
_LANGUAGE = re.compile(r"(?:\.[a-z]{2,3}(?:[-_]\w+)?)?", re.IGNORECASE)
# These are markup, sounds such as [Music], and lyrics.
_UNSPOKEN = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|^\s*\([^()]*\)\s*$|\N{EIGHTH NOTE}.*")
_SPEAKER = re.compile(r"^\s*(?:>>+|-(?=\s))?\s*(?:[A-Z][A-Z0-9 .']{1,24}:\s)?")
_SENTENCE_END = re.compile(r"[.!?\N{IDEOGRAPHIC FULL STOP}][\"')\N{RIGHT DOUBLE QUOTATION MARK}]*$")
# A cue that comes later than this after the one before does not go on with its sentence.
_MAX_PAUSE_SECONDS = 1.5


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str


def read_cues(video: Path, language: str) -> list[Cue]:
    """Returns the cues of the video's subtitles in order, or else its chapters. Raises UnusableVideoError."""
    with open_video(video) as opened:
        chapters = [Cue(start, end, title) for start, end, title in opened.chapters()]
    subtitles = _find_subtitles(video, language)
    if not subtitles and not chapters:
        raise UnusableVideoError(f"it has no chapters, and no subtitles such as {video.stem}.vtt or {video.stem}.srt")
    cues = _whole_sentences(list(_spoken(subtitles))) if subtitles else chapters
    usable = [cue for cue in cues if cue.end > cue.start and any(map(str.isalnum, cue.text))]
    if len(usable) < 2:
        raise UnusableVideoError("it has fewer than two cues with words")
    return usable


def _find_subtitles(video: Path, language: str) -> Path | None:
    """Returns clip.vtt if there is one, or else clip.en.vtt for the language en, or else that of any language."""
    found = {}
    for path in sorted(video.parent.glob(f"{glob.escape(video.stem)}.*")):
        middle = path.stem.removeprefix(video.stem).removeprefix(video.suffix)
        if path.suffix.lower() in _SUFFIXES and _LANGUAGE.fullmatch(middle):
            found[path] = (bool(middle), re.split("[-_]", middle)[0].lower() != f".{language}")
    return min(found, key=found.__getitem__, default=None)


def _spoken(path: Path) -> Iterator[Cue]:
    """Yields each cue's new words. Automatic subtitles repeat each line in the cue that follows it at once."""
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(_only_cues(read_text(path)), format_=path.suffix.lower()[1:])
    except (InputError, ValueError, pysubs2.Pysubs2Error) as error:
        raise UnusableVideoError(f"{path.name} cannot be read ({str(error).rstrip('.')})") from error
    before: list[str] = []
    ended = None
    for event in sorted(events):
        cleaned = (_SPEAKER.sub("", html.unescape(_UNSPOKEN.sub("", line))) for line in event.plaintext.splitlines())
        lines = [line.strip() for line in cleaned if line.strip()]
        new = [line for line in lines if line not in before] if ended is not None and event.start <= ended else lines
        if new:
            yield Cue(event.start / 1000, event.end / 1000, " ".join(new))
        before = lines
        ended = event.end


def _only_cues(text: str) -> str:
    """Leaves out comments and the cues' names, which pysubs2 would read as words of the cue before."""
    blocks = "\n".join(text.splitlines()).split("\n\n")
    return "\n\n".join(found[0] for block in blocks if (found := _CUE.search(block)))


def _whole_sentences(cues: Sequence[Cue]) -> list[Cue]:
    """Joins the cues over which a sentence is split. Subtitles with no full stops stay as they are."""
    if not any(_SENTENCE_END.search(cue.text) for cue in cues):
        return list(cues)
    joined: list[Cue] = []
    for cue in cues:
        last = joined[-1] if joined else None
        if last and _goes_on(last, cue):
            joined[-1] = Cue(last.start, cue.end, f"{last.text} {cue.text}")
        else:
            joined.append(cue)
    return joined


def _goes_on(last: Cue, cue: Cue) -> bool:
    is_open = not _SENTENCE_END.search(last.text) and (cue.text[0].islower() or last.text.endswith(","))
    return is_open and cue.start - last.end <= _MAX_PAUSE_SECONDS
