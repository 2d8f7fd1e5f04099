"""What a corpus has in the index now. A shard's metadata is read once, and what is needed of it is remembered."""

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
from visual_explica.corpus.claims import Claims, Keys, license_key
from visual_explica.corpus.fetch_outcomes import LICENSES_VERSION
from visual_explica.corpus.licenses import UNKNOWN, license_objection
from visual_explica.index.key_table import NONE
from visual_explica.pictures.records import Listing
from visual_explica.search.shards import Shard

Columns = tuple[Keys, Keys, Sequence[str]]
"""A shard's image ids, URLs and licenses."""

_SHARD_ROWS = Computation("shard row", version=1, settings=None)


@dataclass(frozen=True)
class ShardKeys:
    """Shards only grow, so the rows that a search may not find are masked instead. A key that a row lacks is 0."""

    admitted: npt.NDArray[np.bool_]
    ids: Keys
    urls: Keys
    licenses: npt.ArrayLike = NONE
    objections: Mapping[Reason, int] = field(default_factory=dict)


@dataclass(frozen=True)
class IndexedCorpus:
    """`fingerprint` changes when the `keys` or `claims` may have, which are costly. `claims` are those of no shard.

    `listing` gives one of a shard's rows and `listings` all, or None where the corpus no longer lists it.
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


class StoredRows:
    """For shards whose metadata is all that is known of their rows."""

    def __init__(
        self,
        read_columns: Callable[[Shard], Columns],
        read_record: Callable[[dict[str, Any]], Listing],
        config: CorpusConfig,
        cache: Cache,
    ) -> None:
        self._read_columns = read_columns
        self._read_record = read_record
        self._config = config
        self._cache = cache
        self._metadata = lru_cache(maxsize=16)(methodcaller("metadata"))
        self._shard_keys = Computation(
            "shard keys",
            version=LICENSES_VERSION,
            settings=config,
            ignoring=("paths", "limit", "usable", "hours", "fetch_unlikely"),
        )

    def indexed(self, shards: Sequence[Shard], more_fingerprint: object = None, **others: Any) -> IndexedCorpus:
        fingerprint = [(shard.stamp, shard.identity and shard.identity.revision) for shard in shards]
        fingerprints = self._shard_keys.key(fingerprint, more_fingerprint).digest
        return IndexedCorpus(shards, fingerprints, self._keys, self._listing, self._listings, **others)

    def _keys(self, shard: Shard) -> ShardKeys:
        key = self._shard_keys.key(shard.stamp, shard.identity and shard.identity.revision)
        if (stored := self._cache.get(key)) is None:
            (ids, urls, licenses), data = self._read_columns(shard), io.BytesIO()
            codes, numbers = np.unique(np.array(licenses, str), return_inverse=True)
            np.savez(data, ids=ids, urls=urls, codes=codes, numbers=numbers.astype(np.uint32))
            self._cache.put(key, stored := data.getvalue())
        with np.load(io.BytesIO(stored)) as saved:
            ids, urls, codes, numbers = saved["ids"], saved["urls"], saved["codes"].tolist(), saved["numbers"]
        reasons, objections = [license_objection(code, self._config) for code in codes], Counter[Reason]()
        for reason, count in zip(reasons, np.bincount(numbers).tolist(), strict=True):
            objections.update({reason: count} if reason else {})
        claimed = np.array([NONE if code == UNKNOWN else license_key(code) for code in codes], np.int32)
        return ShardKeys(
            np.array([not each for each in reasons], bool)[numbers], ids, urls, claimed[numbers], objections
        )

    def _listing(self, shard: Shard, row: int) -> Listing:
        if (stored := self._cache.get(key := _SHARD_ROWS.key(shard.stamp, row))) is None:
            [record] = self._metadata(shard).slice(row, 1).to_pylist()
            self._cache.put(key, stored := json.dumps(record, default=str).encode())
        return self._read_record(json.loads(stored))

    def _listings(self, shard: Shard) -> Iterable[Listing]:
        return map(self._read_record, shard.metadata().to_pylist())
