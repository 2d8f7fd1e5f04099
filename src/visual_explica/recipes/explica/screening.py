"""The rules by which a sentence's candidates are screened, in a build or as loose files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.environment import user_cache
from visual_explica.core.files import sha256
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import EncoderConfig
from visual_explica.pictures.decoder import UnusableImageError, read_image_file
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.rules import (
    HAS_TEXT,
    MONOCHROME,
    TIME_CUE,
    Rule,
    mostly_text,
    suspected,
    text_rule,
    too_long,
    too_small,
)
from visual_explica.screening.screener import Screener
from visual_explica.screening.text_cues import fold
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder

_FUNCTION_WORDS = frozenset(
    """a an the and or but of to in on at by for from with into up out off is are was were be been has have had do does
    did not will would his her their its my our your he she it they we you there that this some very""".split()  # noqa: SIM905
)
# One word in common is just the scene: a bus says "bus". Most of the sentence is a caption.
_LEAKED_SHARE = 0.6
_SAME_WORD = 0.8
_BATCH = 16


def screening_rules(config: ScreeningConfig, sentence: str | None) -> list[Rule]:
    rules = [
        (too_small(config.min_side), True),
        (too_long(config.max_aspect_ratio), True),
        (MONOCHROME, config.monochrome),
        (suspected(Reason.NOT_A_PHOTO), config.not_a_photo),
        (suspected(Reason.UNSAFE), config.unsafe),
        (TIME_CUE, config.time_cues),
        (text_rule(Reason.SENTENCE_LEAK, lambda read: spells_out(read.lines, sentence or "")), config.sentence_leak),
        (mostly_text(config.max_text_area), True),
        (HAS_TEXT, config.strict_text),
    ]
    return [rule for rule, is_on in rules if is_on]


def spells_out(lines: Sequence[str], sentence: str) -> bool:
    wanted = set(_words(sentence)) - _FUNCTION_WORDS
    read = _words(" ".join(lines))
    run_together = "".join(read)
    found = [
        word
        for word in wanted
        if (len(word) > 3 and word in run_together)
        or any(SequenceMatcher(None, word, other).ratio() >= _SAME_WORD for other in read)
    ]
    whole = "".join(_words(sentence))
    return (len(found) > 1 and len(found) >= _LEAKED_SHARE * len(wanted)) or (bool(whole) and whole in run_together)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"'s\b", "", fold(text)))


@dataclass(frozen=True)
class Verdict:
    file: Path
    reasons: tuple[Reason, ...]
    text: str = ""
    width: int | None = None
    height: int | None = None


def screen_files(
    files: Sequence[Path], sentence: str | None, config: ScreeningConfig, encoder: EncoderConfig, cache: Cache
) -> Iterator[Verdict]:
    """Each file is judged on its own, so none is rejected as a duplicate."""
    paths: dict[str, Path] = {}

    def read(image_id: str) -> bytes:
        return read_image_file(paths[image_id])

    def identify(file: Path) -> Candidate:
        try:
            image_id = sha256(read_image_file(file))
        except UnusableImageError:  # The screener will meet the same error, and give its reason.
            image_id = str(file)
        paths[image_id] = file
        return Candidate(image_id)

    def verdict(file: Path, judged: Candidate) -> Verdict:
        try:
            size, text = inspector.appearance(judged.image_id), inspector.ocr_text(judged.image_id).text
        except UnusableImageError:
            return Verdict(file, judged.reasons)
        return Verdict(file, judged.reasons, text, size.width, size.height)

    embedder, inspector = Embedder(encoder, user_cache(), cache).for_model(config.model), Inspector(read, cache)
    zero_shot, rules = ZeroShot(embedder.embed_texts), screening_rules(config, sentence)
    screener = Screener(inspector, lambda ids: zero_shot.suspect_all(embedder.embed_pictures(ids, read)))
    with bar("Screening pictures", len(files)) as advance:
        for batch in (files[start : start + _BATCH] for start in range(0, len(files), _BATCH)):
            yield from map(verdict, batch, screener.judge(map(identify, batch), rules, thorough=True))
            advance(len(batch))
