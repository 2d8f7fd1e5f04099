"""Results kept under a hash of everything that they depend on."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.cache_keys import Computation, Key
from visual_explica.core.database import Database
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import file_sha256

T = TypeVar("T")

_SCHEMA = "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
_FREE = "costs only time"
_TEXT = TypeAdapter(str)
_FILE_HASHES = Computation("file hash", version=1, settings=None)


class Cache:
    """A SQLite file of results, which threads and processes may share."""

    def __init__(self, path: Path | None, *, deleting: str = _FREE) -> None:
        """Without a path, results last as long as the process. `deleting` says what deleting the file would cost."""

        def explain(cause: str) -> ExplainedError:
            return ExplainedError(f"The cache {path} failed: {cause}. Free some space, or delete it, which {deleting}.")

        # Waiting for the disk takes longer than most results do, and guards only against a cut in the power.
        self._database = Database(
            path, f"PRAGMA synchronous = OFF; {_SCHEMA}" if deleting == _FREE else _SCHEMA, explain
        )

    def close(self) -> None:
        self._database.close()

    def get(self, key: Key) -> bytes | None:
        """Returns the stored result, or None."""
        rows = self._database.rows("SELECT value FROM results WHERE key = ?", key.digest)
        return bytes(rows[0][0]) if rows else None

    def put(self, key: Key, value: bytes) -> None:
        """Stores a result, in place of any with the same key."""
        self.put_many([(key, value)])

    def put_many(self, entries: Iterable[tuple[Key, bytes]]) -> None:
        """Stores results in one transaction, since each transaction waits for the disk."""
        rows = [(key.digest, value) for key, value in entries]
        self._database.write(("INSERT OR REPLACE INTO results VALUES (?, ?)", rows))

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
