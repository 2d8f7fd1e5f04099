"""Results kept under a hash of everything that they depend on."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import digest, file_sha256, write_if_changed

T = TypeVar("T")

TEXT = TypeAdapter(str)


class Cache:
    """A key must hold the inputs, the settings and the model, and a version to raise when the computation changes."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, results last as long as the process."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._lock = threading.Lock()
        with self._alone():
            self._database = sqlite3.connect(
                path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )
            self._database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB NOT NULL)")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                raise ExplainedError(
                    f"The cache {self._path} failed: {error}. Free some space, or delete it, which costs only time."
                ) from error

    def close(self) -> None:
        self._database.close()

    def get(self, key: object) -> bytes | None:
        with self._alone():
            row = self._database.execute("SELECT value FROM results WHERE key = ?", (digest(key),)).fetchone()
        return None if row is None else bytes(row[0])

    def put(self, key: object, value: bytes) -> None:
        self.put_many([(key, value)])

    def put_many(self, entries: Iterable[tuple[object, bytes]]) -> None:
        """In one transaction, since each waits for the disk."""
        rows = [(digest(key), value) for key, value in entries]
        with self._alone(), self._database:
            self._database.execute("BEGIN")
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    def remember(self, key: object, kind: TypeAdapter[T], compute: Callable[[], T]) -> T:
        if (stored := self.get(key)) is not None:
            with suppress(ValidationError):
                return kind.validate_json(stored)
        value = compute()
        self.put(key, kind.dump_json(value))
        return value

    def file_sha256(self, path: Path) -> str:
        """Reads the file again only if it has been touched."""
        stat = path.stat()
        key = ("file", str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return self.remember(key, TEXT, lambda: file_sha256(path))


class Notes:
    """Small facts that could not be computed again, such as the picture that a seed gave. Each is a file.

    A workspace of format 1 may hold them in its cache alone, so that is asked too. Put back what you get.
    """

    def __init__(self, folder: Path, cache: Cache) -> None:
        self._folder = folder
        self._cache = cache

    def get(self, key: object) -> str | None:
        path = self._folder / digest(key)
        stored = path.read_bytes() if path.exists() else self._cache.get(key)
        return None if stored is None else stored.decode(errors="replace")

    def put(self, key: object, text: str) -> None:
        write_if_changed(self._folder / digest(key), text.encode())
