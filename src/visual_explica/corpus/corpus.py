"""What every kind of corpus offers: its rows. The three subclasses are the ways in which one can be indexed."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from visual_explica.core.cache import Cache
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.pictures.records import Listing

log = logging.getLogger(__name__)

_MAX_WARNINGS = 10

NumberedRows = Iterator[tuple[int, Listing | Reason]]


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
        """The wanted rows by their numbers from 0, each a picture or the reason why it gives none."""


class ListedCorpus(Corpus):
    """Short enough to list at every build. Its listings have image ids, so its rows may be edited and moved."""


class StreamedCorpus(Corpus):
    """Too long for that. Each row is fetched once, and is known by its number."""

    @property
    @abstractmethod
    def key(self) -> str:
        """Names its content, and the way in which its columns are read."""

    @abstractmethod
    def count_rows(self) -> int: ...


class EmbeddedCorpus(Corpus):
    """Its address is a folder of shards that others have embedded."""

    @abstractmethod
    def licenses(self, metadata: pa.Table, origin: Path) -> list[str]:
        """Each row's, far quicker than through its listing."""

    @abstractmethod
    def listing(self, record: Mapping[str, object]) -> Listing: ...


class LeftOut:
    """Warns of the first few pictures that are left out."""

    def __init__(self) -> None:
        self._count = 0

    def warn(self, what: str, reason: Reason) -> Reason:
        self._count += 1
        if self._count <= _MAX_WARNINGS:
            log.warning("%s is left out (%s).", what, reason)
        elif self._count == _MAX_WARNINGS + 1:
            log.warning("More files are left out; `status` counts them.")
        return reason
