"""Results kept under a hash of everything that they depend on."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.cache_keys import Computation, Key
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import file_sha256, write_if_changed

T = TypeVar("T")

_TEXT = TypeAdapter(str)
_FILE_HASHES = Computation("file hash", version=1, settings=None)


class Cache:
    """A SQLite file of results, which threads and processes may share."""

    def __init__(self, path: Path | None, *, deleting: str = "costs only time") -> None:
        """Without a path, results last as long as the process. `deleting` says what deleting the file would cost."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._deleting = deleting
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
                    f"The cache {self._path} failed: {error}. Free some space, or delete it, which {self._deleting}."
                ) from error

    def close(self) -> None:
        self._database.close()

    def get(self, key: Key) -> bytes | None:
        """Returns the stored result, or None."""
        with self._alone():
            row = self._database.execute("SELECT value FROM results WHERE key = ?", (key.digest,)).fetchone()
        return None if row is None else bytes(row[0])

    def put(self, key: Key, value: bytes) -> None:
        """Stores a result, in place of any with the same key."""
        self.put_many([(key, value)])

    def put_many(self, entries: Iterable[tuple[Key, bytes]]) -> None:
        """Stores results in one transaction, since each transaction waits for the disk."""
        rows = [(key.digest, value) for key, value in entries]
        with self._alone(), self._database:
            self._database.execute("BEGIN")
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    def remember(self, key: Key, kind: TypeAdapter[T], compute: Callable[[], T]) -> T:
        """Returns the stored result, or else computes and stores it."""
        stored = self.get(key)
        if stored is not None:
            with suppress(ValidationError):
                return kind.validate_json(stored)
        value = compute()
        self.put(key, kind.dump_json(value))
        return value

    def file_sha256(self, path: Path) -> str:
        """Returns the file's hash. The file is read again only if it has been touched."""
        return self.remember(_file_key(path), _TEXT, lambda: file_sha256(path))

    def file_sha256s(self, paths: Iterable[Path]) -> dict[Path, str]:
        """Returns the hashes of those files that can be read. It stores the new ones in one transaction."""
        hashes = {}
        new = []
        for path in paths:
            with suppress(OSError):
                key = _file_key(path)
                stored = self.get(key)
                hashes[path] = _TEXT.validate_json(stored) if stored else file_sha256(path)
                if not stored:
                    new.append((key, _TEXT.dump_json(hashes[path])))
        if new:
            self.put_many(new)
        return hashes


def _file_key(path: Path) -> Key:
    stat = path.stat()
    return _FILE_HASHES.key(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


class Notes:
    """Small facts that could not be computed again, such as the picture that a seed gave. Each is a file."""

    def __init__(self, folder: Path, cache: Cache) -> None:
        self._folder = folder
        self._cache = cache

    def load(self, key: Key) -> str | None:
        """Returns the note, or None.

        A workspace of format 1 may hold a note in its cache alone. Such a note is copied to its file here.
        """
        path = self._folder / key.digest
        if path.exists():
            return path.read_bytes().decode(errors="replace")
        cached = self._cache.get(key)
        if cached is None:
            return None
        write_if_changed(path, cached)
        return cached.decode(errors="replace")

    def save(self, key: Key, text: str) -> None:
        """Writes the note, in place of any with the same key."""
        write_if_changed(self._folder / key.digest, text.encode())
