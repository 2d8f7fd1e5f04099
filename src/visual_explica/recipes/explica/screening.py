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
from visual_explica.recipes.explica.pairs import sentence_of
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.rules import (
    CAPTION,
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
# The share of a sentence's content words that makes a picture's text a caption. One word in common is just part of the
# scene, as when a bus says "bus".
_LEAKED_SHARE = 0.6
# Two words that are at least this similar count as the same, since OCR misreads letters.
_SAME_WORD_SIMILARITY = 0.8
_BATCH_SIZE = 16


def screening_rules(config: ScreeningConfig, sentence: str | None) -> list[Rule]:
    """Returns the rules that `config` turns on, for the candidates of `sentence`."""
    rules = [too_small(config.min_side), too_long(config.max_aspect_ratio)]
    if config.monochrome:
        rules.append(MONOCHROME)
    if config.not_a_photo:
        rules.append(suspected(Reason.NOT_A_PHOTO))
    if config.unsafe:
        rules.append(suspected(Reason.UNSAFE))
    if config.time_cues:
        rules.append(TIME_CUE)
    if config.sentence_leak:
        words = sentence_of(sentence or "")
        rules.append(text_rule(Reason.SENTENCE_LEAK, lambda ocr_text: spells_out(ocr_text.lines, words)))
    if config.captions:
        rules.append(CAPTION)
    rules.append(mostly_text(config.max_text_area))
    if config.strict_text:
        rules.append(HAS_TEXT)
    return rules


def spells_out(lines: Sequence[str], sentence: str) -> bool:
    """Returns whether the `lines` that OCR read in a picture hold the whole sentence, or most of its content words."""
    ocr_words = _words(" ".join(lines))
    sentence_words = _words(sentence)
    if sentence_words and "".join(sentence_words) in "".join(ocr_words):
        return True
    content_words = set(sentence_words) - _FUNCTION_WORDS
    found = [word for word in content_words if _was_read(word, ocr_words)]
    return len(found) > 1 and len(found) >= _LEAKED_SHARE * len(content_words)


def _was_read(word: str, ocr_words: Sequence[str]) -> bool:
    """Returns whether OCR read `word`, even if it got the spaces or a letter wrong."""
    if len(word) > 3 and word in "".join(ocr_words):
        return True
    return any(SequenceMatcher(None, word, ocr_word).ratio() >= _SAME_WORD_SIMILARITY for ocr_word in ocr_words)


def _words(text: str) -> list[str]:
    without_possessives = re.sub(r"'s\b", "", fold(text))
    return re.findall(r"\w+", without_possessives)


@dataclass(frozen=True)
class Verdict:
    """Says what screening found in one file, which passes if there are no `reasons`. `text` is what OCR read."""

    file: Path
    reasons: tuple[Reason, ...]
    text: str = ""
    width: int | None = None
    height: int | None = None


def screen_files(
    files: Sequence[Path], sentence: str | None, config: ScreeningConfig, encoder: EncoderConfig, cache: Cache
) -> Iterator[Verdict]:
    """Yields a verdict for each file. Each is judged on its own, so none is rejected as a duplicate."""
    file_of_id: dict[str, Path] = {}

    def read(image_id: str) -> bytes:
        return read_image_file(file_of_id[image_id])

    embedder = Embedder(encoder, user_cache(), cache).for_model(config.model)
    inspector = Inspector(read, cache)
    zero_shot = ZeroShot(embedder.embed_texts)
    rules = screening_rules(config, sentence)
    screener = Screener(inspector, lambda image_ids: zero_shot.suspect_all(embedder.embed_pictures(image_ids, read)))
    with bar("Screening pictures", len(files)) as advance:
        for start in range(0, len(files), _BATCH_SIZE):
            batch = files[start : start + _BATCH_SIZE]
            image_ids = [_image_id(file) for file in batch]
            file_of_id.update(zip(image_ids, batch, strict=True))
            judged = screener.judge([Candidate(image_id) for image_id in image_ids], rules, thorough=True)
            for file, candidate in zip(batch, judged, strict=True):
                yield _verdict(file, candidate, inspector)
            advance(len(batch))


def _image_id(file: Path) -> str:
    try:
        return sha256(read_image_file(file))
    except UnusableImageError:  # The screener will meet the same error, and give its reason.
        return str(file)


def _verdict(file: Path, judged: Candidate, inspector: Inspector) -> Verdict:
    try:
        appearance = inspector.appearance(judged.image_id)
        text = inspector.ocr_text(judged.image_id).text
    except UnusableImageError:
        return Verdict(file, judged.reasons)
    return Verdict(file, judged.reasons, text, appearance.width, appearance.height)


def without_encoder(config: ScreeningConfig) -> ScreeningConfig:
    """Returns the settings for a user's own picture. The user can see what is a photo, so no encoder is loaded."""
    return config.model_copy(update={"not_a_photo": False, "unsafe": False})


def for_a_sequence(config: ScreeningConfig) -> ScreeningConfig:
    """Returns the settings for a picture that nothing can replace. It may be a drawing, and it may be gray."""
    return config.model_copy(update={"not_a_photo": False, "monochrome": False})
