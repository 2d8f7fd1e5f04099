"""Refuses corpora that are wrong, and embeddings that do not come from the model that the user declared."""

import logging
from contextlib import closing
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown, write_if_changed
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.corpus import EmbeddedCorpus
from visual_explica.corpus.kinds import open_corpora
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Part

log = logging.getLogger(__name__)

_PICTURES_PER_SHARD = 3
_MAX_SHARDS = 30
_MAX_WARNINGS = 10
# The same model gives 0.9 or more even after img2dataset's padding, and another model about 0.
_MIN_COSINE = 0.7


def check_corpora(config: IndexConfig) -> None:
    """Takes a second, so it can come before any setting is saved, any server started or any model loaded."""
    if not config.corpus.paths and not config.service:
        raise InputError(
            "The workspace has no corpus. Give a folder of pictures or a table of URLs with --corpus PATH."
        )
    with closing(Cache(None)) as cache:
        corpora = open_corpora(config.corpus, cache)
        for corpus in corpora:
            corpus.check()
    others = config.service or next((each.address for each in corpora if isinstance(each, EmbeddedCorpus)), None)
    if others and config.corpus.embeddings_model != config.encoder.model:
        raise InputError(
            f"clip-retrieval records no model, and queries must come from the one behind {others}. "
            "Set both encoder.model and corpus.embeddings_model to it."
        )


def check_others_shards(rows: SearchableRows, pictures: PictureAccess, embedder: Embedder) -> None:
    """Embeds a few pictures again from each shard, or from an even sample of the shards if there are many."""
    parts = [part for part in rows.parts if part.shard.identity is None]
    checked = [_check(part, rows, pictures, embedder) for part in parts[:: len(parts) // _MAX_SHARDS + 1]]
    if parts and not any(checked):
        log.warning("None of clip-retrieval's pictures could be had, so its model is taken on trust.")


def _check(part: Part, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder) -> bool:
    sample, stored = np.flatnonzero(part.admitted)[:_PICTURES_PER_SHARD].tolist(), part.shard.vectors()
    image_ids = pictures.fetch([rows.listing(part.shard, row) for row in sample])
    ours = embedder.embed_pictures(image_ids, pictures.read)
    both = [(ours[image_id], stored[row]) for row, image_id in zip(sample, image_ids, strict=True) if image_id in ours]
    cosines = [float(one @ other) if len(one) == len(other) else 0.0 for one, other in both]
    if cosines and max(cosines) < _MIN_COSINE:
        cause = f"does not come from {embedder.name}: embedded again, its pictures match by {max(cosines):.2f}"
        raise part.shard.refusal(cause)
    return bool(cosines)


def report_left_out(rows: SearchableRows, path: Path) -> None:
    """Warns of the first few, and writes them all to `path`."""
    for line in rows.left_out[:_MAX_WARNINGS]:
        log.warning("%s", line)
    if len(rows.left_out) > _MAX_WARNINGS:
        log.warning("%d more are left out. %s names them all.", len(rows.left_out) - _MAX_WARNINGS, shown(path))
    if rows.left_out:
        write_if_changed(path, "".join(f"{line}\n" for line in rows.left_out).encode(errors="backslashreplace"))
    else:
        path.unlink(missing_ok=True)
    if Reason.PRIVATE_ADDRESS in rows.counts.dropped:
        log.warning("Some URLs lead to private addresses. If they are your own, set download.allow_private=true.")
