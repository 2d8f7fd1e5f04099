"""`index` against `clip-retrieval inference`: whole commands, on the same photos and the same SigLIP weights."""

import os
from contextlib import closing
from uuid import uuid4

import numpy as np

from benchmarks.models import write_open_clip_siglip
from benchmarks.peers import inference, offer_weights
from benchmarks.shared import (
    DATA,
    SCRATCH,
    captioned_photos,
    command,
    figure,
    photo_embeddings,
    recall,
    scratch,
    side_by_side,
)
from visual_explica.core.cache import Cache

BATCH_SIZES = [int(size) for size in os.environ.get("BENCH_BATCH_SIZES", "4,16,64").split(",")]


def main() -> None:
    rows = captioned_photos()
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        for precision in ("auto", "float32"):
            embedder, photos = photo_embeddings([DATA / "photos" / row["file_name"] for row in rows], cache, precision)
            queries = embedder.embed_texts([row["caption_1"] for row in rows])
            figure(f"First captions, precision {precision}", recall(queries, photos, np.arange(len(rows))))

    everything = ["--set", "corpus.allow_no_derivatives=true", "--set", "corpus.allow_unknown_licenses=true"]
    with scratch() as folder:
        model = offer_weights(write_open_clip_siglip(folder / "siglip"))
        side_by_side(
            f"Embedding {len(rows)} photos",
            lambda: command("index", folder / uuid4().hex, "--corpus", DATA / "photos", *everything),
            {
                f"clip-retrieval at batch size {size}": lambda size=size: inference(
                    DATA / "photos/images", folder / uuid4().hex, model, batch_size=size
                )
                for size in BATCH_SIZES
            },
        )
