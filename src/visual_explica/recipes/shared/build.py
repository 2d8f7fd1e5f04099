"""Wires up the parts that a run's steps share. Steps are handed the parts that they use, and never all of them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from visual_explica.annotation.log import DecisionLog
from visual_explica.core.cache import Cache
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.catalog import Catalog, read_seen
from visual_explica.corpus.corpus import Corpus
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.sources import open_sources
from visual_explica.corpus.sources.source import Source
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.index.corpus_shards import CorpusShards, corpus_shards
from visual_explica.index.evidence import Evidence
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.store import ImageStore
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.inventory import guarded_against_loss
from visual_explica.workspace.store import Notes, Store


class Build:
    """The parts of one run. Each costly one is made when first needed, so a command pays only for what it uses."""

    def __init__(
        self,
        workspace: Workspace,
        config: IndexConfig,
        findings: Store,
        cache: Cache,
        fetcher: Fetcher,
        *,
        give_up: bool,
    ) -> None:
        self.workspace = workspace
        self.findings = findings
        self.config = config
        self.cache = cache
        self._give_up = give_up
        self.given_up = GivenUpPictures(findings, giving_up=give_up)
        self.store = ImageStore(workspace.images, findings)
        self.notes = Notes(findings)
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

    def is_overtaken(self, log: DecisionLog[Any, Any]) -> bool:
        """Says whether decisions have come in under `serve` since the log was read, so that another build follows."""
        return log.is_behind() and self.workspace.is_served()

    def forget_corpora(self) -> None:
        """Has the corpora and the index read again when they are next needed, as after another process's build."""
        for name in ("corpora", "catalog", "shards", "rows", "sources"):
            self.__dict__.pop(name, None)

    def asked_model(self, name: str | None, setting: str, *, dry_run: bool) -> AskedModel | None:
        """Returns the model that a setting names, if it names one."""
        return AskedModel(name, setting, self.findings, self.store.shrunk, dry_run=dry_run) if name else None

    @cached_property
    def sources(self) -> list[Source]:
        """The sources that propose rows for each query."""
        return open_sources(self.config, self.workspace.sources, self.findings, self.cache)

    @property
    def evidence(self) -> Evidence:
        """What a release's checks need to know about its pictures."""
        return Evidence(self.rows, self.embedder, self.store.read, self.config.corpus.paths)

    @cached_property
    def catalog(self) -> Catalog:
        """The pictures of the corpora that are listed at every build, such as folders."""
        return Catalog(self.corpora, read_seen(self.findings), self.config.corpus)

    @cached_property
    def corpora(self) -> list[Corpus]:
        """The corpora that are indexed, as opposed to the sources."""
        return open_corpora(self.config.corpus, self.cache)


@contextmanager
def assemble_build(workspace: Workspace, config: IndexConfig, *, give_up: bool = False) -> Iterator[Build]:
    """Yields a workspace's parts, unless it has lost something. It closes its files and connections afterwards."""
    with (
        closing(Store(workspace.store)) as findings,
        guarded_against_loss(workspace, findings),
        closing(Cache(workspace.cache)) as cache,
        closing(Fetcher(config.download, workspace.index)) as fetcher,
    ):
        yield Build(workspace, config, findings, cache, fetcher, give_up=give_up)
