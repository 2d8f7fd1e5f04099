"""Ends fetching before a table ends: at a number of usable pictures, or after a number of hours."""

import json
import math
import time
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.settings import IndexConfig

# The first backlog has this many shards, and a later one this many times the rows so far. Both are generous, because
# preparing rows that are never fetched is cheap, and starting a cluster again is not.
_FIRST_SHARDS = 40
_GROWTH = 4


class Goal:
    """The limits that corpus.usable and corpus.hours set, and a clock for the second.

    The time that fetching has taken in all runs is kept in a file in `folder`.
    """

    def __init__(self, config: IndexConfig, folder: Path) -> None:
        self._config = config
        self._file = folder / "seconds.json"
        self._seconds_spent = 0.0
        if self._file.exists():
            fix = "Delete it, and the hours count from zero."
            self._seconds_spent = read_record(self._file, TypeAdapter(float), fix)
        self._clock_started = time.monotonic()

    @property
    def is_set(self) -> bool:
        """Says whether the user has set either limit."""
        return bool(self._config.corpus.usable or self._config.corpus.hours)

    @property
    def hours(self) -> float:
        """Returns the hours that fetching has taken in all runs."""
        return self._seconds_spent / 3600

    def start_clock(self) -> None:
        """Restarts the clock, so that the time until now is not charged."""
        self._clock_started = time.monotonic()

    def charge(self) -> None:
        """Adds the time on the clock to the time spent, saves the sum, and restarts the clock."""
        self._seconds_spent += time.monotonic() - self._clock_started
        self.start_clock()
        write_atomically(self._file, json.dumps(self._seconds_spent))

    def pictures_left(self, indexed: int) -> float:
        """Returns how many more pictures corpus.usable asks for, or infinity if it is not set."""
        wanted = self._config.corpus.usable or math.inf
        return max(0, wanted - indexed)

    @property
    def seconds_left(self) -> float:
        """Returns how many more seconds corpus.hours allows, or infinity if it is not set."""
        allowed_hours = self._config.corpus.hours or math.inf
        return max(0, 3600 * allowed_hours - self._seconds_spent)

    def reached(self, indexed: int) -> str | None:
        """Returns the name of the setting that ends indexing, or None while it may go on."""
        if self.pictures_left(indexed) == 0:
            return "corpus.usable"
        if self.seconds_left == 0:
            return "corpus.hours"
        return None

    def rows_to_prepare(self, indexed: int, rows_so_far: int) -> int:
        """Returns how many rows the next backlog should have, which is 0 once the goal is reached."""
        if self.reached(indexed):
            return 0
        first_backlog = _FIRST_SHARDS * self._config.compute.shard_rows
        return max(first_backlog, _GROWTH * rows_so_far)
