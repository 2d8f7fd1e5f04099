"""Refuses corpora that are wrong, and embeddings that do not come from the model that the user declared."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown, write_if_changed
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.corpus import Corpus, EmbeddedCorpus
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.sources import open_sources
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import Part
from visual_explica.workspace.store import Store

log = logging.getLogger(__name__)

_PICTURES_PER_SHARD = 3
_MAX_SHARDS = 30
_MAX_WARNINGS = 10
# The same model gives 0.9 or more even after img2dataset's padding, and another model about 0.
_MIN_COSINE = 0.7


def check_corpora(config: IndexConfig, opened: Sequence[Corpus] | None = None) -> None:
    """Raises `InputError` if there is no corpus, if one is plainly wrong, or if its embeddings need another model.

    This takes a second, so it can come before any setting is saved, any server started or any model loaded.
    A build gives the corpora that it has `opened`, so that they are listed only once.
    """
    if not config.corpus.paths and not config.service:
        raise InputError(
            "The workspace has no corpus. Give a folder of pictures or a table of URLs with --corpus PATH, "
            "or search Wikimedia Commons with --corpus commons:"
        )
    with closing(Cache(None)) as cache:
        corpora = open_corpora(config.corpus, cache) if opened is None else opened
        for corpus in corpora:
            corpus.check()
        for source in open_sources(config, Path(), Store(None), cache):
            source.check()

    embedded_by_others = [corpus.address for corpus in corpora if isinstance(corpus, EmbeddedCorpus)]
    if config.service:
        embedded_by_others.insert(0, config.service)
    if embedded_by_others and config.corpus.embeddings_model != config.encoder.model:
        raise InputError(
            f"clip-retrieval records no model, and queries must come from the one behind {embedded_by_others[0]}. "
            "Set both encoder.model and corpus.embeddings_model to it."
        )


def check_others_shards(rows: SearchableRows, pictures: PictureAccess, embedder: Embedder) -> None:
    """Raises `InputError` if a shard that others wrote does not come from the configured model.

    It embeds a few pictures again from each such shard, or from an even sample of the shards if there are many.
    """
    parts = [part for part in rows.parts if part.shard.identity is None]
    step = len(parts) // _MAX_SHARDS + 1
    has_compared_any = False
    for part in parts[::step]:
        cosines = _cosines_when_embedded_again(part, rows, pictures, embedder)
        if not cosines:
            continue
        has_compared_any = True
        if max(cosines) < _MIN_COSINE:
            cause = f"does not come from {embedder.name}: embedded again, its pictures match by {max(cosines):.2f}"
            raise part.shard.refusal(cause)
    if parts and not has_compared_any:
        log.warning("None of clip-retrieval's pictures could be had, so its model is taken on trust.")


def _cosines_when_embedded_again(
    part: Part, rows: SearchableRows, pictures: PictureAccess, embedder: Embedder
) -> list[float]:
    """Compares our vectors of a shard's first few pictures with its own. Those that cannot be had are skipped."""
    sampled_rows = np.flatnonzero(part.admitted)[:_PICTURES_PER_SHARD].tolist()
    their_vectors = part.shard.vectors()
    image_ids = pictures.fetch([rows.listing(part.shard, row) for row in sampled_rows])
    our_vectors = embedder.embed_pictures(image_ids, pictures.read)

    cosines = []
    for row, image_id in zip(sampled_rows, image_ids, strict=True):
        if image_id in our_vectors:
            ours = our_vectors[image_id]
            theirs = their_vectors[row]
            cosines.append(float(ours @ theirs) if len(ours) == len(theirs) else 0.0)
    return cosines


def report_left_out(rows: SearchableRows, path: Path) -> None:
    """Warns of the first few rows that are left out of the index, and writes them all to `path`."""
    for line in rows.left_out[:_MAX_WARNINGS]:
        log.warning("%s", line)
    if len(rows.left_out) > _MAX_WARNINGS:
        log.warning("%d more are left out. %s names them all.", len(rows.left_out) - _MAX_WARNINGS, shown(path))
    if rows.left_out:
        text = "".join(f"{line}\n" for line in rows.left_out)
        write_if_changed(path, text.encode(errors="backslashreplace"))
    else:
        path.unlink(missing_ok=True)
    if Reason.PRIVATE_ADDRESS in rows.counts.dropped:
        log.warning("Some URLs lead to private addresses. If they are your own, set download.allow_private=true.")
