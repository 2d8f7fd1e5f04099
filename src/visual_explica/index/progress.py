"""Follows indexing as shards finish, says how it is going, and knows when its goal is reached."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from visual_explica.index.backlog import Backlog
from visual_explica.index.goal import Goal
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.shard_jobs import ShardResult
from visual_explica.search.embedder import Embedder
from visual_explica.search.shards import Pass, Shard

log = logging.getLogger(__name__)

_REPORT_SECONDS = 60


@dataclass(frozen=True)
class Searches:
    """The texts that a workspace is going to search for.

    A hit is good from `good_score` on, or from `good_clip_score` if only CLIP's first pass has seen it.
    """

    texts: Sequence[str]
    good_score: float
    good_clip_score: float

    def good_from(self, first_pass: Pass) -> float:
        return self.good_clip_score if first_pass is Pass.CLIP else self.good_score


class GoodHits:
    """Counts the searches that have a good hit so far, which helps the user to decide when to stop indexing."""

    def __init__(self, searches: Searches, embedder: Embedder, search: PictureSearch) -> None:
        self._searches = searches
        self._queries = cache(lambda first_pass: embedder.for_pass(first_pass).embed_texts(searches.texts))
        self._has_good_hit = np.zeros(len(searches.texts), bool)
        for first_pass in Pass:
            self._has_good_hit |= search.best_scores(searches.texts, first_pass) >= searches.good_from(first_pass)

    def add(self, shard: Shard) -> None:
        """Takes in a new shard."""
        scores = self._queries(shard.first_pass) @ shard.vectors().astype(np.float32).T
        self._has_good_hit |= scores.max(axis=1) >= self._searches.good_from(shard.first_pass)

    def describe(self) -> str:
        """Returns the count as a sentence."""
        return f"{self._has_good_hit.sum():,} of {len(self._has_good_hit):,} sentences have a good hit."


class IndexProgress:
    """The progress through one backlog. `rows` are the index as it was before."""

    def __init__(self, backlog: Backlog, rows: SearchableRows, goal: Goal, good_hits: GoodHits | None) -> None:
        self._goal = goal
        self._good_hits = good_hits
        self._indexed = rows.counts.indexed
        self._listed_left = backlog.listed
        self._rows_left = max(rows.untried, backlog.rows - backlog.listed)
        self._rows_done = 0
        self._gained = 0
        self._shards_done = 0
        self._started = time.monotonic()
        self._reported = -math.inf
        goal.start_clock()

    def is_enough(self) -> bool:
        """Says whether to begin no more shards. A folder's pictures are always indexed, whatever the goal."""
        return not self._listed_left and bool(self._goal.reached(self._indexed))

    def needs_more_than(self, shards: int) -> bool:
        """Says whether more than this many shards of a table are still to be made, as far as can be told by now."""
        if self._listed_left or not self._goal.is_set:
            return not self._listed_left
        if not self._shards_done:
            return False
        seconds = time.monotonic() - self._started
        return self._seconds_left(seconds) > shards * seconds / self._shards_done

    def add(self, result: ShardResult) -> None:
        """Counts a finished shard, and logs the progress about once a minute."""
        vectors = result.shard.vectors() if result.shard else np.empty(0)
        self._indexed += len(vectors)
        if self._good_hits and result.shard:
            self._good_hits.add(result.shard)
        if not result.is_streamed:
            # A folder's shards come first, and their time does not count as fetching.
            self._listed_left -= result.rows
            self._started = time.monotonic()
            self._goal.start_clock()
            return
        self._shards_done += 1
        self._rows_done += result.rows
        self._rows_left -= result.rows
        self._gained += len(vectors)
        self._goal.charge()
        if time.monotonic() > self._reported + _REPORT_SECONDS or not self._rows_left:
            self._reported = time.monotonic()
            log.info("%s", self._describe())

    def _describe(self) -> str:
        seconds = time.monotonic() - self._started
        line = f"{self._indexed:,} usable pictures, {3600 * self._gained / seconds:,.0f} an hour"
        seconds_left = self._seconds_left(seconds)
        line += f", about {_duration(seconds_left)} left." if seconds_left else "."
        if self._good_hits:
            line += f" {self._good_hits.describe()}"
        return line

    def _seconds_left(self, seconds_so_far: float) -> float:
        """Estimates the time until the table ends or the goal is reached, whichever comes first."""
        estimates = [seconds_so_far * self._rows_left / self._rows_done, self._goal.seconds_left]
        if self._gained:
            estimates.append(seconds_so_far * self._goal.pictures_left(self._indexed) / self._gained)
        return min(estimates)


def _duration(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
