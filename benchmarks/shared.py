"""Where the benchmarks find their data and keep their work, and how they print."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.config import EncoderConfig
from visual_explica.core.decoder import decode
from visual_explica.core.environment import user_cache
from visual_explica.core.progress import track
from visual_explica.search.embedder import Embedder

DATA = Path(os.environ.get("VISUAL_EXPLICA_TEST_DATA", "../shared/data")).resolve()
SCRATCH = user_cache() / "benchmarks"


def figure(name: str, value: str, *details: str) -> None:
    print(f"{name}: {value}", *details, sep="\n    ", flush=True)


def photo_embeddings(files: Sequence[Path], cache: Cache) -> tuple[Embedder, np.ndarray]:
    """The default encoder, and its vector for each file."""
    embedder = Embedder(EncoderConfig(), SCRATCH / "index", cache)
    keys = {file: ("photo", embedder.identity.model_dump(), cache.file_sha256(file)) for file in files}
    for file in track([file for file in files if cache.get(keys[file]) is None], "Embedding pictures"):
        cache.put(keys[file], embedder.embed_images([decode(file.read_bytes())])[0].tobytes())
    return embedder, np.stack([np.frombuffer(cache.get(keys[file]), np.float32) for file in files])
