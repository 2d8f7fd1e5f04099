"""Screens pictures that belong to no corpus, by the same rules as a build's candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.environment import user_cache
from visual_explica.core.files import sha256
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder

_BATCH = 16


@dataclass(frozen=True)
class Verdict:
    file: Path
    reasons: tuple[Reason, ...]
    flags: tuple[Reason, ...] = ()
    text: str = ""
    width: int | None = None
    height: int | None = None


def screen_files(files: Sequence[Path], sentence: str | None, config: ExplicaConfig, cache: Cache) -> Iterator[Verdict]:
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
            size, text = inspector.appearance(judged.image_id), inspector.reading(judged.image_id).text
        except UnusableImageError:
            return Verdict(file, judged.reasons)
        return Verdict(file, judged.reasons, judged.flags, text, size.width, size.height)

    embedder, inspector = Embedder(config.encoder, user_cache(), cache), Inspector(read, cache)
    screener = Screener(
        config.screening,
        inspector,
        lambda image_id: embedder.embed_images([decode(read(image_id))])[0],
        lambda: ZeroShot(embedder.name, embedder.embed_texts),
    )
    with bar("Screening pictures", len(files)) as advance:
        for batch in (files[start : start + _BATCH] for start in range(0, len(files), _BATCH)):
            yield from map(verdict, batch, screener.judge(map(identify, batch), sentence, thorough=True))
            advance(len(batch))
