"""Screens pictures that belong to no corpus, by the same rules as a build's candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.config import Config
from visual_explica.core.decoder import UnusableImageError, decode, read_image_file
from visual_explica.core.environment import user_cache
from visual_explica.core.files import sha256
from visual_explica.core.pictures import Candidate
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder


@dataclass(frozen=True)
class Verdict:
    file: Path
    reasons: tuple[Reason, ...]
    flags: tuple[Reason, ...] = ()
    text: str = ""
    width: int | None = None
    height: int | None = None


def screen_files(files: Sequence[Path], sentence: str | None, config: Config, cache: Cache) -> Iterator[Verdict]:
    """Each file is judged on its own, so none is rejected as a duplicate."""
    current: dict[str, bytes] = {}
    embedder, inspector = Embedder(config.encoder, user_cache(), cache), Inspector(current.__getitem__, cache)
    screener = Screener(
        config.screening,
        inspector,
        lambda image_id: embedder.embed_images([decode(current[image_id])])[0],
        lambda: ZeroShot(embedder.name, embedder.embed_texts),
    )
    for file in track(files, "Screening pictures"):
        try:
            data = read_image_file(file)
            current.clear()
            current[image_id := sha256(data)] = data
            appearance = inspector.appearance(image_id)
        except UnusableImageError as error:
            yield Verdict(file, (error.reason,))
            continue
        judged = screener.judge(Candidate(image_id), sentence, thorough=True)
        text = inspector.reading(image_id).text
        yield Verdict(file, judged.reasons, judged.flags, text, appearance.width, appearance.height)
