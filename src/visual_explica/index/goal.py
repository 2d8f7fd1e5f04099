"""Where fetching ends, if it is before a table does: at a number of pictures, or of hours."""

import json
import math
import time
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.settings import IndexConfig

# Preparing rows that are never fetched is cheap, and starting a cluster again is not.
_FIRST_SHARDS, _GROWTH = 40, 4


class Goal:
    """`folder` keeps the time that fetching has taken in all runs."""

    def __init__(self, config: IndexConfig, folder: Path) -> None:
        self._config = config
        self._file = folder / "seconds.json"
        fix = "Delete it, and the hours count from zero."
        self._spent = read_record(self._file, TypeAdapter(float), fix) if self._file.exists() else 0.0
        self._since = time.monotonic()

    @property
    def is_set(self) -> bool:
        return bool(self._config.corpus.usable or self._config.corpus.hours)

    @property
    def hours(self) -> float:
        return self._spent / 3600

    def start_clock(self) -> None:
        self._since = time.monotonic()

    def charge(self) -> None:
        """For the time since the last charge, or the clock's start."""
        self._spent += time.monotonic() - self._since
        self.start_clock()
        write_atomically(self._file, json.dumps(self._spent))

    def pictures_left(self, indexed: int) -> float:
        return max(0, (self._config.corpus.usable or math.inf) - indexed)

    @property
    def seconds_left(self) -> float:
        return max(0, 3600 * (self._config.corpus.hours or math.inf) - self._spent)

    def reached(self, indexed: int) -> str | None:
        """The setting that is."""
        return "corpus.usable" if not self.pictures_left(indexed) else None if self.seconds_left else "corpus.hours"

    def rows_to_prepare(self, indexed: int, rows_so_far: int) -> int:
        first = _FIRST_SHARDS * self._config.compute.shard_rows
        return 0 if self.reached(indexed) else max(first, _GROWTH * rows_so_far)
