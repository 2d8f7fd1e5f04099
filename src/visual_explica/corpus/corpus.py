"""What every kind of corpus offers: its rows. The three subclasses are the ways in which one can be indexed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.settings import CorpusConfig, DownloadConfig
from visual_explica.corpus.columns import Columns
from visual_explica.corpus.sampling import Wanted, rank_stride
from visual_explica.pictures.records import Listing

NumberedRows = Iterator[tuple[int, Listing]]


def every_row(_number: int) -> bool:
    return True


class Corpus(ABC):
    def __init__(self, address: str, config: CorpusConfig, cache: Cache) -> None:
        self.address = address
        self._config = config
        self._cache = cache

    @staticmethod
    @abstractmethod
    def recognises(address: str) -> bool: ...

    def check(self) -> None:
        """Refuses what is plainly wrong with it, quickly and without the network."""
        return

    @abstractmethod
    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        """The wanted rows by their numbers from 0."""


class ListedCorpus(Corpus):
    """Short enough to list at every build. Its listings have image ids, so its rows may be edited and moved."""


class StreamedCorpus(Corpus):
    """Too long for that. Each row is fetched once, and is known by its number."""

    # Whether its URLs are as a crawler met them on web pages, icons and thumbnails included.
    IS_CRAWLED = False

    @property
    @abstractmethod
    def key(self) -> str:
        """Names its content, and the way in which its columns are read."""

    def prepare(self, folder: Path, download: DownloadConfig) -> None:
        """Comes before its rows are read. It may keep in `folder` what it needs to give the same rows again."""
        return

    @abstractmethod
    def count_rows(self) -> int: ...

    def has_copy(self) -> bool:
        """Whether `by_rank` needs only what `prepare`'s folder holds."""
        return False

    def by_rank(self, wanted: Wanted) -> NumberedRows:
        """The wanted rows by their ranks, in any order."""
        total, stride = len(wanted), rank_stride(len(wanted))
        rows = self.rows(lambda number: number < total and bool(wanted[number * stride % total]))
        return ((number * stride % total, row) for number, row in rows)


class EmbeddedCorpus(Corpus):
    """Its address is a folder of shards that others have embedded."""

    @abstractmethod
    def columns(self, names: Sequence[str], origin: Path) -> Columns:
        """Of a shard's metadata."""

    @abstractmethod
    def listing(self, record: Mapping[str, object]) -> Listing: ...
