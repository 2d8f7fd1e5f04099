"""Lists the corpora and embeds the pictures that no shard holds yet."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from visual_explica.core.decoder import UnusableImageError, decode, shrink
from visual_explica.core.progress import track
from visual_explica.core.status import CorpusCounts, Status
from visual_explica.corpus.catalog import Catalog
from visual_explica.pipeline.build import Build
from visual_explica.search.embedder import Embedder
from visual_explica.search.index import Index
from visual_explica.search.shards import Vectors

# An interruption loses at most one shard: about a minute's work on two cores.
SHARD_ROWS = 256
# Keeps a batch of camera originals small in memory, and is far above any encoder's input size.
_MAX_SIDE = 1536


def index_corpus(build: Build) -> CorpusCounts:
    _embed_new_pictures(build.catalog, build.embedder)
    indexed, dropped = len(build.catalog.usable), build.catalog.dropped
    counts = CorpusCounts(rows=indexed + dropped.total(), indexed=indexed, dropped=dict(sorted(dropped.items())))
    Status.read(build.workspace.status).model_copy(update={"corpus": counts}).write(build.workspace.status)
    return counts


def _embed_new_pictures(catalog: Catalog, embedder: Embedder) -> None:
    """Pictures that cannot be decoded are dropped from the catalog."""
    embedded = set(Index(embedder.folder, embedder.identity).image_ids)
    new = [image_id for image_id in catalog.usable if image_id not in embedded]
    image_ids: list[str] = []
    vectors: list[Vectors] = []

    def write_shard() -> None:
        embedder.folder.append(embedder.identity, np.vstack(vectors), [_row(catalog, each) for each in image_ids])
        image_ids.clear()
        vectors.clear()

    for batch in _decoded_batches(new, catalog, embedder.config.batch_size):
        image_ids.extend(batch)
        vectors.append(embedder.embed_images(list(batch.values())))
        if len(image_ids) >= SHARD_ROWS:
            write_shard()
    if image_ids:
        write_shard()


def _decoded_batches(image_ids: Sequence[str], catalog: Catalog, size: int) -> Iterator[dict[str, Image.Image]]:
    batch: dict[str, Image.Image] = {}
    for image_id in track(image_ids, "Embedding pictures"):
        try:
            batch[image_id] = shrink(decode(catalog.read(image_id)), _MAX_SIDE)
        except UnusableImageError as error:
            catalog.drop(image_id, error.reason)
        if len(batch) == size:
            yield batch
            batch = {}
    if batch:
        yield batch


def _row(catalog: Catalog, image_id: str) -> dict[str, str | None]:
    picture = catalog.pictures[image_id]
    path = str(catalog.usable[image_id])
    return {"image_id": image_id, "image_path": path, "url": picture.source_url, "caption": picture.title}
