"""`index` against `clip-retrieval inference`: whole commands, on the same photos and the same SigLIP weights."""

import shutil
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.models import write_open_clip_siglip
from benchmarks.peers import inference, offer_weights, run_peer
from benchmarks.shared import (
    DATA,
    SCRATCH,
    captioned_photos,
    command,
    figure,
    photo_embeddings,
    recall,
    scratch,
    seconds,
    side_by_side,
)
from visual_explica.core.cache import Cache
from visual_explica.core.settings import EncoderConfig

BATCH_SIZES = (1, 4, 16, 64)
PHOTOS = ["--corpus", DATA / "photos"]
PHOTOS += ["--set", "corpus.allow_no_derivatives=true", "--set", "corpus.allow_unknown_licenses=true"]


def best_batch_size(folder: Path, model: str) -> int:
    """From a trial on 192 photos."""
    (trial := folder / "trial").mkdir()
    for file in sorted((DATA / "photos/images").iterdir())[:192]:
        shutil.copy(file, trial)
    run_peer("python", "-c", "import clip_retrieval, open_clip")  # So that the first trial reads no cold files.
    times = {
        size: seconds(lambda size=size: inference(trial, folder / f"trial-{size}", model, batch_size=size))
        for size in BATCH_SIZES
    }
    figure("clip-retrieval's trial, by batch size", ", ".join(f"{size}: {took:.1f} s" for size, took in times.items()))
    return min(times, key=times.get)


def main() -> None:
    rows = captioned_photos()
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        for precision in ("auto", "float32"):
            files = [DATA / "photos" / row["file_name"] for row in rows]
            embedder, photos = photo_embeddings(files, cache, EncoderConfig(precision=precision))
            queries = embedder.embed_texts([row["caption_1"] for row in rows])
            figure(f"First captions, precision {precision}", recall(queries, photos, np.arange(len(rows))))

    with scratch() as folder:
        model = offer_weights(write_open_clip_siglip(folder / "siglip"))
        size = best_batch_size(folder, model)
        side_by_side(
            {"Embedding the photos": lambda: command("index", folder / uuid4().hex, *PHOTOS)},
            f"clip-retrieval at batch size {size}",
            lambda: inference(DATA / "photos/images", folder / uuid4().hex, model, batch_size=size),
        )
