"""Wires up the parts that a run's steps share. Steps are handed the parts that they use, and never this."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from visual_explica.core.cache import Cache, Notes
from visual_explica.core.settings import IndexConfig
from visual_explica.core.workspace import Workspace
from visual_explica.corpus.catalog import Catalog, read_seen
from visual_explica.corpus.corpus import Corpus
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.kinds import open_corpora
from visual_explica.index.corpus_shards import CorpusShards, corpus_shards, listed_rows
from visual_explica.index.evidence import Evidence
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.registry import recipe_named
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder


class Build:
    """Each part is made when first needed, so that a command pays only for what it uses."""

    def __init__(
        self, workspace: Workspace, config: IndexConfig, cache: Cache, fetcher: Fetcher, given_up: GivenUpPictures
    ) -> None:
        self.given_up = given_up
        self.workspace = workspace
        self.config = config
        self.cache = cache
        self.store = ImageStore(workspace.images)
        self.notes = Notes(workspace.notes, cache)
        self.pictures = PictureAccess(self.store, lambda: self.catalog, lambda: self.rows, fetcher, self.notes, cache)
        self.inspector = Inspector(self.pictures.read, cache)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.config.encoder, self.workspace.index, self.cache)

    @cached_property
    def shards(self) -> list[CorpusShards]:
        return corpus_shards(self._corpora, self.catalog, self.given_up, self.embedder.folder, self.config, self.cache)

    @cached_property
    def rows(self) -> SearchableRows:
        """As they are when first asked for, so index before that."""
        return self.read_rows()

    def read_rows(self) -> SearchableRows:
        return SearchableRows(self.shards, self.workspace.row_masks, self.cache)

    def search(self, rows: SearchableRows) -> PictureSearch:
        return PictureSearch(rows, self.pictures, self.embedder, self.config, self.cache)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.rows, self.embedder, self.store.read, self.config.corpus.paths)

    @cached_property
    def _corpora(self) -> list[Corpus]:
        return open_corpora(self.config.corpus, self.cache)

    @cached_property
    def catalog(self) -> Catalog:
        """In a workspace of format 1, only the index says which pictures there were."""
        seen = self.workspace.seen
        listings = read_seen(seen) if seen.exists() else listed_rows(self.workspace.index)
        return Catalog(self._corpora, listings, self.config.corpus)


@contextmanager
def open_build(root: Path, *, give_up: bool = False) -> Iterator[Build]:
    """Holds the workspace's lock."""
    workspace = Workspace.open(root)
    with workspace.lock(), read_build(workspace, give_up=give_up) as build:
        yield build


@contextmanager
def read_build(workspace: Workspace, *, give_up: bool = False) -> Iterator[Build]:
    """For commands that only look, or only add to the log and the store, and so may run beside a build."""
    config = workspace.config(recipe_named(workspace.recipe).config).index
    with closing(Cache(workspace.cache)) as cache, closing(Fetcher(config.download, workspace.index)) as fetcher:
        yield Build(workspace, config, cache, fetcher, GivenUpPictures(workspace.given_up, giving_up=give_up))
