"""Checks that embeddings made by clip-retrieval come from the model that the user declared."""

import logging
from contextlib import suppress

import numpy as np

from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.holdings import Holdings
from visual_explica.search.nearest import Part

log = logging.getLogger(__name__)

_PICTURES_PER_SHARD = 3
_MAX_SHARDS = 30
# The same model gives 0.9 or more even after img2dataset's padding, and another model about 0.
_MIN_COSINE = 0.7


def check_foreign_shards(build: Build, holdings: Holdings) -> None:
    """Embeds a few pictures again from each shard, or from an even sample of the shards if there are many."""
    parts = [part for part in holdings.parts if part.shard.identity is None]
    checked = [_check(build, holdings, part) for part in parts[:: len(parts) // _MAX_SHARDS + 1]]
    if parts and not any(checked):
        log.warning("None of clip-retrieval's pictures could be had, so its model is taken on trust.")


def _check(build: Build, holdings: Holdings, part: Part) -> bool:
    rows, stored = np.flatnonzero(part.admitted)[:_PICTURES_PER_SHARD].tolist(), part.shard.vectors()
    cosines = []
    for row, image_id in zip(
        rows, build.library.admit([holdings.listing(part.shard, row) for row in rows]), strict=True
    ):
        with suppress(UnusableImageError):
            ours = build.embedding(image_id)
            cosines.append(float(ours @ stored[row]) if len(ours) == stored.shape[1] else 0.0)
    if cosines and max(cosines) < _MIN_COSINE:
        cause = f"does not come from {build.embedder.name}: embedded again, its pictures match by {max(cosines):.2f}"
        raise part.shard.refusal(cause)
    return bool(cosines)
