"""The one store of what a workspace's builds have found. `schema.sql` describes its tables.

Only commands and the lead's page write to it. A cluster's workers write shards, and nothing else.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.cache_keys import Key
from visual_explica.core.database import Database
from visual_explica.core.errors import ExplainedError

T = TypeVar("T")

_SCHEMA = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
_TEXT = TypeAdapter(str)


class Store:
    """Without a `path`, it lasts as long as the process."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._database = Database(path, f"BEGIN;\n{_SCHEMA}\nCOMMIT;", self._failure)

    def close(self) -> None:
        self._database.close()

    def table(self, name: str, kind: TypeAdapter[T]) -> "Table[T]":
        """Returns one of the schema's tables, whose values are of this kind."""
        return Table(self._database, name, kind, self._failure)

    def at_one_moment(self) -> AbstractContextManager[None]:
        """Lets nobody else write meanwhile, so that several tables are read as they were together."""
        return self._database.transaction(writing=False)

    def all_at_once(self) -> AbstractContextManager[None]:
        """Has all that is written meanwhile happen together, or not at all."""
        return self._database.transaction(writing=True)

    def count(self, table: str) -> int:
        """Returns the number of a table's rows."""
        [(count,)] = self._database.rows(f"SELECT count(*) FROM {table}")
        return int(count)

    def generated_ids(self) -> list[str]:
        """Returns the ids of the generated pictures."""
        query = "SELECT key FROM pictures WHERE json_extract(value, '$.origin') = 'generated'"
        return [image_id for (image_id,) in self._database.rows(query)]

    def forget_sources(self) -> None:
        """Deletes what sources have replied and proposed, so that they are asked again."""
        self._database.write(("DELETE FROM source_replies", [()]), ("DELETE FROM proposals", [()]))

    def _failure(self, cause: str) -> ExplainedError:
        return ExplainedError(f"The store {self._path} failed: {cause}. Free some space, or restore it from a backup.")


class Table(Generic[T]):
    """Maps texts to records. Writing what is there already touches nothing on the disk."""

    def __init__(
        self, database: Database, name: str, kind: TypeAdapter[T], explain: Callable[[str], Exception]
    ) -> None:
        self._database = database
        self._name = name
        self._kind = kind
        self._explain = explain
        self._read_at: object = None
        self._texts: dict[str, str] = {}
        self._records: dict[str, T] = {}

    def __contains__(self, key: str) -> bool:
        return bool(self._database.rows(f"SELECT 1 FROM {self._name} WHERE key = ?", key))

    def get(self, key: str) -> T | None:
        rows = self._database.rows(f"SELECT value FROM {self._name} WHERE key = ?", key)
        return self._parse(rows[0][0]) if rows else None

    def keys(self) -> list[str]:
        return [key for (key,) in self._database.rows(f"SELECT key FROM {self._name} ORDER BY key")]

    def starting_with(self, prefix: str) -> list[T]:
        """Returns the records whose keys start with the prefix, in the order of their keys."""
        query = f"SELECT value FROM {self._name} WHERE substr(key, 1, ?) = ? ORDER BY key"
        return [self._parse(text) for (text,) in self._database.rows(query, len(prefix), prefix)]

    def all(self) -> Mapping[str, T]:
        """Returns every record, oldest first. It is the same object for as long as the table has not changed."""
        version = self._database.version()
        if version == self._read_at:
            return self._records
        texts = dict(self._database.rows(f"SELECT key, value FROM {self._name} ORDER BY rowid"))
        if list(texts.items()) != list(self._texts.items()):
            self._records = {
                key: self._records[key] if self._texts.get(key) == text else self._parse(text)
                for key, text in texts.items()
            }
            self._texts = texts
        self._read_at = version
        return self._records

    def put(self, key: str, record: T) -> None:
        self.put_many({key: record})

    def put_many(self, records: Mapping[str, T]) -> None:
        """Stores the records in one transaction. One whose key is there already keeps its place in the order."""
        upsert = (
            f"INSERT INTO {self._name} VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE value != excluded.value"
        )
        if records:
            self._database.write((upsert, self._rows(records)))

    def replace_all(self, records: Mapping[str, T]) -> None:
        """Makes these the table's only records, in this order."""
        rows = self._rows(records)
        if rows != self._database.rows(f"SELECT key, value FROM {self._name} ORDER BY rowid"):
            self._database.write((f"DELETE FROM {self._name}", [()]), (f"INSERT INTO {self._name} VALUES (?, ?)", rows))

    def _rows(self, records: Mapping[str, T]) -> list[tuple[str, str]]:
        return [(key, self._kind.dump_json(record, exclude_defaults=True).decode()) for key, record in records.items()]

    def _parse(self, text: str) -> T:
        try:
            return self._kind.validate_json(text)
        except ValidationError:
            raise self._explain(f"a row of its table {self._name} is damaged") from None


class Notes:
    """Small facts that could not be computed again, such as the picture that a seed gave."""

    def __init__(self, store: Store) -> None:
        self._table = store.table("notes", _TEXT)

    def load(self, key: Key) -> str | None:
        """Returns the note, or None."""
        return self._table.get(key.digest)

    def save(self, key: Key, text: str) -> None:
        """Writes the note, in place of any with the same key."""
        self._table.put(key.digest, text)
