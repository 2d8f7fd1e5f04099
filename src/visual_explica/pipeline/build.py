"""One run on a workspace: its settings, and the parts that its steps share, each made when first needed."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.config import Config
from visual_explica.core.errors import InputError
from visual_explica.core.store import ImageStore
from visual_explica.core.workspace import Workspace
from visual_explica.corpus.catalog import Catalog
from visual_explica.pipeline.library import Library
from visual_explica.review.decisions import DecisionLog
from visual_explica.screening.duplicates import group_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder
from visual_explica.text.pair_table import PairTable, read_pairs
from visual_explica.text.selection import Selection, select_pairs


class Build:
    def __init__(self, workspace: Workspace, config: Config, cache: Cache) -> None:
        self.workspace = workspace
        self.config = config
        self.cache = cache
        self.store = ImageStore(workspace.images)
        self.library = Library(self.store, lambda: self.catalog)
        self.inspector = Inspector(self.library.read, cache)

    @cached_property
    def table(self) -> PairTable:
        return read_pair_table(self.config)

    @cached_property
    def selection(self) -> Selection:
        return select_pairs(self.table.pairs, self.config.pairs.ids)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.config.corpus, self.cache)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.config.encoder, self.workspace.index, self.cache)

    @cached_property
    def log(self) -> DecisionLog:
        return DecisionLog(self.workspace.decisions)

    @property
    def is_automatic(self) -> bool:
        return self.config.review.mode == "auto"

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
        yield Build(workspace, workspace.config(), cache)


def read_pair_table(config: Config) -> PairTable:
    if config.pairs.file is None:
        raise InputError("The workspace has no pairs. Give a table with --pairs FILE.")
    return read_pairs(Path(config.pairs.file))
