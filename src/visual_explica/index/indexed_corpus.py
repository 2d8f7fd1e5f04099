"""What a corpus has in the index now. A shard's metadata is read once, and what is needed of it is cached."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import methodcaller
from typing import Any

import numpy as np
import numpy.typing as npt

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.claims import Claims, Keys, license_key, url_key
from visual_explica.corpus.licenses import LICENSES_VERSION, UNKNOWN, license_objection
from visual_explica.index.key_table import NO_LICENSE
from visual_explica.pictures.records import Listing
from visual_explica.search.shards import Shard

_SHARD_ROWS = Computation("shard row", version=1, settings=None)


@dataclass(frozen=True)
class KeyColumns:
    """Three columns of a shard's metadata: its image ids and its URLs as keys, and its license codes."""

    ids: Keys
    urls: Keys
    licenses: Sequence[str]


@dataclass(frozen=True)
class ShardKeys:
    """What it takes to decide which of a shard's rows a search may find.

    Rows are never removed from the shards, so those that a search may not find are masked instead.

    Attributes:
        admitted: Whether the corpus allows each row to be found.
        ids: The key of each row's image id, or 0 if it has none.
        urls: The key of each row's URL, or 0 if it has none.
        licenses: The key of the license that each row claims, or one value for all rows.
        objections: The number of rows that are not admitted for their license, by reason.
    """

    admitted: npt.NDArray[np.bool_]
    ids: Keys
    urls: Keys
    licenses: npt.ArrayLike = NO_LICENSE
    objections: Mapping[Reason, int] = field(default_factory=dict)


@dataclass(frozen=True)
class IndexedCorpus:
    """A corpus's shards, the ways to read their rows, and the counts of its rows that are in no shard.

    Attributes:
        shards: The shards that it has now.
        fingerprint: Changes whenever `keys` or `claims` may have changed. Those are costly to call.
        keys: Returns a shard's keys.
        listing: Returns one row of a shard, or None if the corpus no longer lists it.
        listings: Returns all rows of a shard, with None for those that the corpus no longer lists.
        claims: Returns the license claims that no shard holds.
        dropped: The number of rows that were dropped, by reason.
        untried: The number of rows within corpus.limit that have yet to be fetched.
        beyond_limit: The number of rows beyond corpus.limit that have not been fetched.
        left_out: A line for each row that the user may not expect to lose.
        unlicensed: Returns a line for each row whose license is not allowed, unless the corpus is too large for that.
    """

    shards: Sequence[Shard]
    fingerprint: object
    keys: Callable[[Shard], ShardKeys]
    listing: Callable[[Shard, int], Listing | None]
    listings: Callable[[Shard], Iterable[Listing | None]]
    claims: Callable[[], Iterable[Claims]] = tuple
    dropped: Mapping[Reason, int] = field(default_factory=dict)
    untried: int = 0
    beyond_limit: int = 0
    left_out: Sequence[str] = ()
    unlicensed: Callable[[], Sequence[str]] = tuple


def url_keys(urls: Iterable[str | None]) -> Keys:
    """Returns the key of each URL, with 0 where there is none."""
    return np.array([url_key(url) for url in urls], np.uint64)


def model_revision(shard: Shard) -> str | None:
    """Returns the revision of the model behind a shard, or None if others wrote the shard."""
    return shard.identity.revision if shard.identity else None


class StoredRows:
    """Reads the rows of shards whose metadata is all that is known of them.

    `read_columns` reads a shard's key columns, and `read_record` turns one row of its metadata into a listing.
    """

    def __init__(
        self,
        read_columns: Callable[[Shard], KeyColumns],
        read_record: Callable[[dict[str, Any]], Listing],
        config: CorpusConfig,
        cache: Cache,
    ) -> None:
        self._read_columns = read_columns
        self._read_record = read_record
        self._config = config
        self._cache = cache
        self._recent_metadata = lru_cache(maxsize=16)(methodcaller("metadata"))
        self._shard_keys = Computation(
            "shard keys",
            version=LICENSES_VERSION,
            settings=config,
            ignoring=("paths", "limit", "usable", "hours", "fetch_unlikely"),
        )

    def indexed(self, shards: Sequence[Shard], *, also_depends_on: object = None) -> IndexedCorpus:
        """Returns these shards as an indexed corpus, whose fingerprint also changes with `also_depends_on`."""
        versions = [(shard.stamp, model_revision(shard)) for shard in shards]
        fingerprint = self._shard_keys.key(versions, also_depends_on).digest
        return IndexedCorpus(shards, fingerprint, self._keys, self._listing, self._listings)

    def _keys(self, shard: Shard) -> ShardKeys:
        with np.load(io.BytesIO(self._packed_columns(shard))) as saved:
            ids = saved["ids"]
            urls = saved["urls"]
            codes = saved["codes"].tolist()
            code_of_row = saved["numbers"]

        # Each distinct license code is judged once, and the verdicts are then spread over the rows.
        objections = Counter[Reason]()
        is_allowed = []
        claimed = []
        for code, row_count in zip(codes, np.bincount(code_of_row).tolist(), strict=True):
            objection = license_objection(code, self._config)
            if objection:
                objections[objection] += row_count
            is_allowed.append(not objection)
            claimed.append(NO_LICENSE if code == UNKNOWN else license_key(code))
        return ShardKeys(
            admitted=np.array(is_allowed, bool)[code_of_row],
            ids=ids,
            urls=urls,
            licenses=np.array(claimed, np.int32)[code_of_row],
            objections=objections,
        )

    def _packed_columns(self, shard: Shard) -> bytes:
        """Returns a shard's key columns as an .npz file, from the cache if it is there.

        The file has each distinct license once, in `codes`. Each row's index into those is in `numbers`.
        """
        key = self._shard_keys.key(shard.stamp, model_revision(shard))
        packed = self._cache.get(key)
        if packed is None:
            columns = self._read_columns(shard)
            codes, code_of_row = np.unique(np.array(columns.licenses, str), return_inverse=True)
            file = io.BytesIO()
            np.savez(file, ids=columns.ids, urls=columns.urls, codes=codes, numbers=code_of_row.astype(np.uint32))
            packed = file.getvalue()
            self._cache.put(key, packed)
        return packed

    def _listing(self, shard: Shard, row: int) -> Listing:
        key = _SHARD_ROWS.key(shard.stamp, row)
        stored = self._cache.get(key)
        if stored is None:
            [record] = self._recent_metadata(shard).slice(row, 1).to_pylist()
            stored = json.dumps(record, default=str).encode()
            self._cache.put(key, stored)
        return self._read_record(json.loads(stored))

    def _listings(self, shard: Shard) -> Iterable[Listing]:
        return map(self._read_record, shard.metadata().to_pylist())
