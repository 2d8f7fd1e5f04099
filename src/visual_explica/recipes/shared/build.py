"""Wires up the parts that a run's steps share. Steps are handed the parts that they use, and never all of them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

from visual_explica.core.cache import Cache, Notes
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.catalog import Catalog, read_seen
from visual_explica.corpus.corpus import Corpus
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.sources import open_sources
from visual_explica.corpus.sources.source import Source
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.index.corpus_shards import CorpusShards, corpus_shards, listed_rows
from visual_explica.index.evidence import Evidence
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.store import ImageStore
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder
from visual_explica.workspace.folder import Workspace


class Build:
    """The parts of one run. Each costly one is made when first needed, so a command pays only for what it uses."""

    def __init__(
        self, workspace: Workspace, config: IndexConfig, cache: Cache, fetcher: Fetcher, *, give_up: bool
    ) -> None:
        self.workspace = workspace
        self.config = config
        self.cache = cache
        self.resources = ExitStack()
        self._give_up = give_up
        self.given_up = GivenUpPictures(workspace.given_up, giving_up=give_up)
        self.store = ImageStore(workspace.images)
        self.notes = Notes(workspace.notes, cache)
        self.pictures = PictureAccess(
            self.store,
            catalog=lambda: self.catalog,
            rows=lambda: self.rows,
            sources=lambda: self.sources,
            fetcher=fetcher,
            notes=self.notes,
            cache=cache,
        )
        self.inspector = Inspector(self.pictures.read, cache)

    @cached_property
    def embedder(self) -> Embedder:
        """The configured encoder."""
        return Embedder(self.config.encoder, self.workspace.index, self.cache)

    @cached_property
    def shards(self) -> list[CorpusShards]:
        """Each corpus's part of the index."""
        return corpus_shards(
            self.corpora,
            catalog=self.catalog,
            given_up=self.given_up,
            folder=self.embedder.folder,
            config=self.config,
            cache=self.cache,
        )

    @cached_property
    def rows(self) -> SearchableRows:
        """The rows of the index, as they were last read."""
        return SearchableRows(self.shards, self.workspace.row_masks, self.cache)

    def reread_rows(self) -> SearchableRows:
        """Brings `rows` up to date with the shards on disk, and returns them."""
        self.rows = SearchableRows(self.shards, self.workspace.row_masks, self.cache)
        return self.rows

    def search(self, rows: SearchableRows, *, dry_run: bool = False) -> PictureSearch:
        """Returns a search over these rows, the sources that propose rows, and the search service."""
        return PictureSearch(
            rows,
            self.sources,
            pictures=self.pictures,
            embedder=self.embedder,
            config=self.config,
            cache=self.cache,
            dry_run=dry_run,
            give_up=self._give_up,
        )

    def asked_model(self, name: str | None, setting: str, *, dry_run: bool) -> AskedModel | None:
        """Returns the model that a setting names, if it names one. Its replies are kept outside the cache."""
        if not name:
            return None
        replies = Cache(self.workspace.replies, deleting="has every scene and judgement asked for again")
        self.resources.enter_context(closing(replies))
        return AskedModel(name, setting, replies, self.store.shrunk, dry_run=dry_run)

    @cached_property
    def sources(self) -> list[Source]:
        """The sources that propose rows for each query."""
        return open_sources(self.config, self.workspace.sources, self.cache)

    @property
    def evidence(self) -> Evidence:
        """What a release's checks need to know about its pictures."""
        return Evidence(self.rows, self.embedder, self.store.read, self.config.corpus.paths)

    @cached_property
    def catalog(self) -> Catalog:
        """The pictures of the corpora that are listed at every build, such as folders."""
        if self.workspace.seen.exists():
            listed_before = read_seen(self.workspace.seen)
            return Catalog(self.corpora, listed_before, self.config.corpus)
        # In a workspace of format 1, only the index says which pictures there were.
        return Catalog(self.corpora, listed_rows(self.workspace.index), self.config.corpus)

    @cached_property
    def corpora(self) -> list[Corpus]:
        """The corpora that are indexed, as opposed to the sources."""
        return open_corpora(self.config.corpus, self.cache)


@contextmanager
def assemble_build(workspace: Workspace, config: IndexConfig, *, give_up: bool = False) -> Iterator[Build]:
    """Yields a workspace's parts, and closes its cache and connections afterwards."""
    with closing(Cache(workspace.cache)) as cache, closing(Fetcher(config.download, workspace.index)) as fetcher:
        build = Build(workspace, config, cache, fetcher, give_up=give_up)
        with build.resources:
            yield build
