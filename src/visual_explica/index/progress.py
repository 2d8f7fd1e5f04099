"""Follows indexing as shards finish, says how it is going, and knows when its goal is reached."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.index.backlog import Backlog
from visual_explica.index.goal import Goal
from visual_explica.index.picture_search import PictureSearch
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.index.shard_jobs import ShardResult
from visual_explica.pictures.records import Vectors
from visual_explica.search.embedder import Embedder

log = logging.getLogger(__name__)

_REPORT_SECONDS = 60


@dataclass(frozen=True)
class Searches:
    """The texts that a workspace is going to search for, and the score from which a hit counts as good."""

    texts: Sequence[str]
    good_score: float


class GoodHits:
    """Counts the searches that have a good hit so far, which helps the user to decide when to stop indexing."""

    def __init__(self, searches: Searches, embedder: Embedder, search: PictureSearch) -> None:
        self._good_score = searches.good_score
        self._queries = embedder.embed_texts(searches.texts)
        self._best_scores = search.best_scores(self._queries)

    def add(self, vectors: Vectors) -> None:
        """Takes in the vectors of a new shard."""
        scores = self._queries @ vectors.T
        self._best_scores = np.fmax(self._best_scores, scores.max(axis=1))

    def describe(self) -> str:
        """Returns the count as a sentence."""
        good = np.count_nonzero(self._best_scores >= self._good_score)
        return f"{good:,} of {len(self._best_scores):,} sentences have a good hit."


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
        if self._good_hits and len(vectors):
            self._good_hits.add(vectors.astype(np.float32))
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
