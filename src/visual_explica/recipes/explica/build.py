"""One run on a workspace: its settings, and the parts that its steps share, each made when first needed."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.workspace import Workspace
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.sources import Sources, sort_sources
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.library import Library
from visual_explica.recipes.explica.pair_table import PairTable, fetch_table, read_pairs
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.selection import Selection, select_pairs
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.duplicates import group_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder
from visual_explica.search.shards import Vectors


class Build:
    def __init__(self, workspace: Workspace, config: ExplicaConfig, cache: Cache) -> None:
        self.workspace = workspace
        self.config = config
        self.cache = cache
        self.store = ImageStore(workspace.images)
        self.fetcher = Fetcher(config.download)
        self.library = Library(self.store, lambda: self.catalog, self.fetcher, cache)
        self.inspector = Inspector(self.library.read, cache)

    @cached_property
    def table(self) -> PairTable:
        return read_pair_table(self.config)

    @cached_property
    def selection(self) -> Selection:
        return select_pairs(self.table.pairs, self.config.pairs.ids)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.sources.folders, self.config.corpus, self.cache)

    @cached_property
    def sources(self) -> Sources:
        return sort_sources(self.config.corpus, self.cache)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.config.encoder, self.workspace.index, self.cache)

    @cached_property
    def log(self) -> PickLog:
        return PickLog(self.workspace.decisions)

    @property
    def is_automatic(self) -> bool:
        return self.config.review.mode == "auto"

    @property
    def min_score(self) -> float:
        """People may pick any candidate, and automatic review only those that reach its threshold."""
        return threshold_for(self.embedder.name, self.config.review) if self.is_automatic else -math.inf

    def embedding(self, image_id: str) -> Vectors:
        """For a picture that no shard of ours holds."""
        key = ("image embedding", self.embedder.identity.model_dump(), image_id)
        if (stored := self.cache.get(key)) is None:
            stored = self.embedder.embed_images([decode(self.library.read(image_id))])[0].tobytes()
            self.cache.put(key, stored)
        return np.frombuffer(stored, np.float32)

    def copies(self, image_ids: Iterable[str]) -> dict[str, str]:
        """Maps each image id to one id for it and all its near duplicates."""
        distinct = sorted(set(image_ids))
        return {image_id: image_id for image_id in distinct} | group_copies(self.inspector.fingerprints(distinct))


@contextmanager
def open_build(root: Path) -> Iterator[Build]:
    """Holds the workspace's lock."""
    workspace = Workspace.open(root)
    with workspace.lock(), read_build(workspace) as build:
        yield build


@contextmanager
def read_build(workspace: Workspace) -> Iterator[Build]:
    """For commands that write nothing but the cache, and so may run beside a build."""
    with closing(Cache(workspace.cache)) as cache:
        build = Build(workspace, workspace.config(ExplicaConfig), cache)
        with closing(build.fetcher):
            yield build


def read_pair_table(config: ExplicaConfig) -> PairTable:
    if config.pairs.file is None:
        raise InputError("The workspace has no pairs. Give a table with --pairs FILE.")
    is_remote = "://" in config.pairs.file
    return read_pairs(fetch_table(config.pairs.file, config.pairs.sha256) if is_remote else Path(config.pairs.file))
