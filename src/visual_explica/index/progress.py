"""How indexing is going and where it will end, for the user to decide on stopping, and for us on a first pass."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from visual_explica.core.settings import IndexConfig
from visual_explica.index.backlog import Backlog
from visual_explica.index.goal import Goal
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.second_pass import second_pass_depth
from visual_explica.index.shard_jobs import ShardResult
from visual_explica.pictures.records import Vectors
from visual_explica.search.embedder import Embedder

log = logging.getLogger(__name__)

_REPORT_SECONDS = 60
# Until a shard has said otherwise, these are taken from Fondant's sample and from two cores.
_USABLE_SHARE, _PICTURES_A_SECOND = 0.06, 10
# In exact embeddings: what merging saves on each picture, and what one costs in the second pass, with its request.
_SAVED, _SECOND_PASS_COST = 0.45, 1.2


@dataclass(frozen=True)
class Searches:
    """Those that the index is for, each `depth` deep. `texts` may take a model to write, and may be unknown as yet."""

    count: int
    depth: int
    texts: Callable[[], Sequence[str]] = tuple
    good_score: float | None = None


def merging_pays(pictures: float, searches: Searches) -> bool:
    """It takes queries to share hits only by chance, and so errs toward exact."""
    hits = searches.count * max(searches.depth, second_pass_depth(pictures))
    share_embedded_again = 1 - math.exp(-hits / max(pictures, 1))
    return _SECOND_PASS_COST * share_embedded_again < _SAVED


class IndexProgress:
    """For one backlog. `rows` and `search` are the index before it. A recipe without `searches` uses every picture."""

    def __init__(
        self,
        backlog: Backlog,
        rows: SearchableRows,
        search: PictureSearch,
        embedder: Embedder,
        goal: Goal,
        searches: Searches | None,
        config: IndexConfig,
    ) -> None:
        self._embedder = embedder
        self._goal = goal
        self._searches = searches
        self._encoder = config.encoder
        self._indexed = rows.counts.indexed
        self._is_merging = bool(rows.counts.merged)
        self._listed_left = backlog.listed
        self._rows_left = max(rows.untried, backlog.rows - backlog.listed)
        self._rows_done = self._gained = 0
        self._best: Vectors | None = None
        if self._rows_left and searches and searches.good_score is not None and len(self._queries):
            self._best = search.best_scores(self._queries)
        self._started, self._reported = time.monotonic(), -math.inf
        goal.start_clock()

    def is_enough(self) -> bool:
        """Whether to begin no more shards. Listed corpora are always finished."""
        return not self._listed_left and bool(self._goal.reached(self._indexed))

    def wants_first_pass(self) -> bool:
        """Once there is a second pass to pay for, merging more costs little."""
        if self._encoder.first_pass != "auto":
            return self._encoder.first_pass == "merged"
        if self._searches and self._encoder.precision == "auto":
            self._is_merging |= merging_pays(self._listed_left + self._pictures_to_fetch(), self._searches)
            return self._is_merging
        return False

    def add(self, result: ShardResult) -> None:
        vectors = result.shard.vectors() if result.shard else np.empty(0)
        self._indexed += len(vectors)
        if self._best is not None and len(vectors):
            self._best = np.fmax(self._best, (self._queries @ vectors.astype(np.float32).T).max(axis=1))
        if not result.is_streamed:
            self._listed_left -= result.rows
            self._started = time.monotonic()
            self._goal.start_clock()
            return
        self._rows_done += result.rows
        self._rows_left -= result.rows
        self._gained += len(vectors)
        self._goal.charge()
        if time.monotonic() > self._reported + _REPORT_SECONDS or not self._rows_left:
            self._reported = time.monotonic()
            log.info("%s", self._describe())

    def _describe(self) -> str:
        seconds = time.monotonic() - self._started
        to_goal = self._goal.pictures_left(self._indexed) / self._gained if self._gained else math.inf
        left = min(seconds * self._rows_left / self._rows_done, seconds * to_goal, self._goal.seconds_left)
        hours, minutes = divmod(math.ceil(left / 60), 60)
        line = f"{self._indexed:,} usable pictures, {3600 * self._gained / seconds:,.0f} an hour"
        line += f", about {f'{hours} h ' if hours else ''}{minutes} min left." if left else "."
        if self._best is not None and self._searches:
            good = np.count_nonzero(self._best >= (self._searches.good_score or 0))
            line += f" {good:,} of {len(self._best):,} sentences have a good hit."
        return line

    def _pictures_to_fetch(self) -> float:
        share = self._gained / self._rows_done if self._rows_done else _USABLE_SHARE
        rate = self._gained / (time.monotonic() - self._started) if self._gained else _PICTURES_A_SECOND
        return min(share * self._rows_left, self._goal.pictures_left(self._indexed), rate * self._goal.seconds_left)

    @cached_property
    def _queries(self) -> Vectors:
        texts = self._searches.texts() if self._searches else ()
        return self._embedder.embed_texts(texts) if texts else np.empty(0, np.float32)
