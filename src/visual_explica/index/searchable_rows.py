"""Which rows of which shards a search may find, and the counts of those that it may not."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.core.status import CorpusCounts
from visual_explica.index.corpus_shards import CorpusShards
from visual_explica.pictures.records import Listing
from visual_explica.search.nearest import Part
from visual_explica.search.shards import Shard

log = logging.getLogger(__name__)


class SearchableRows:
    """The index as it is, finished or not."""

    def __init__(self, corpora: Sequence[CorpusShards]) -> None:
        stocks = [corpus.stock() for corpus in corpora]
        self._rows = {each.shard: each for stock in stocks for each in stock.shards}
        self._metadata = lru_cache(maxsize=512)(Shard.metadata)
        dropped = sum((stock.dropped for stock in stocks), Counter({Reason.DUPLICATE: self._mask_copies()}))
        self.parts = [Part(each.shard, each.admitted) for each in self._rows.values()]
        indexed = sum(int(part.admitted.sum()) for part in self.parts)
        self.counts = CorpusCounts(
            rows=indexed + dropped.total(),
            indexed=indexed,
            dropped=dict(sorted((+dropped).items())),
            retryable=sum(dropped[reason] for reason in PASSING_FAILURES),
            beyond_limit=sum(stock.beyond_limit for stock in stocks),
        )
        if dropped[Reason.PRIVATE_ADDRESS]:
            log.warning("Some URLs lead to private addresses. If they are your own, set download.allow_private=true.")

    def listing(self, shard: Shard, row: int) -> Listing:
        [record] = self._metadata(shard).slice(row, 1).to_pylist()
        return self._rows[shard].listing(record)

    def _mask_copies(self) -> int:
        """Of identical pictures the first stays. Returns how many do not."""
        known = [(each.admitted, each.id_prefixes) for each in self._rows.values() if each.id_prefixes is not None]
        prefixes = [ids[admitted] for admitted, ids in known]
        every = np.concatenate([np.empty(0, np.uint64), *prefixes])
        is_first = np.zeros(len(every), bool)
        is_first[np.unique(every, return_index=True)[1]] = True
        for (admitted, _), first in zip(known, np.split(is_first, np.cumsum(list(map(len, prefixes)))), strict=False):
            admitted[admitted.copy()] = first
        return int((~is_first).sum())
