"""A SQLite file that threads and processes may share."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_WAIT_SECONDS = 60


class Database:
    """Without a `path`, it lasts as long as the process. `explain` makes our own error of SQLite's words.

    It keeps SQLite's rollback journal, because a write-ahead log does not work in a folder on a network.
    """

    def __init__(self, path: Path | None, schema: str, explain: Callable[[str], Exception]) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._explain = explain
        self._lock = threading.RLock()
        with self._alone():
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(schema)

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self._alone():
            return self._connection.execute(query, parameters).fetchall()

    def write(self, *statements: tuple[str, Iterable[Sequence[object]]]) -> None:
        """Runs each statement once for each of its rows of parameters, all in one transaction."""
        with self.transaction(writing=True):
            for statement, rows in statements:
                self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[None]:
        """Nobody else sees a part of what is written meanwhile, or changes what is read. One may hold another."""
        with self._alone():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield

    def version(self) -> tuple[int, int]:
        """Returns a value that changes whenever this connection or another has written something."""
        [(others,)] = self.rows("PRAGMA data_version")
        return others, self._connection.total_changes

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                raise self._explain(str(error)) from error
