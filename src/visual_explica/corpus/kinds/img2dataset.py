"""A corpus that img2dataset has downloaded."""

import tarfile
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row
from visual_explica.corpus.fetcher import tar_member_path


class Img2DatasetOutput(StreamedCorpus):
    """A folder that img2dataset wrote, as files or as tars. It saves licenses only with --save_additional_columns."""

    @staticmethod
    def recognises(address: str) -> bool:
        return bool(_finished_shards(Path(address)))

    @cached_property
    def _tables(self) -> list[Path]:
        return _finished_shards(Path(self.address))

    @cached_property
    def key(self) -> str:
        tables = [self._cache.file_sha256(table) for table in self._tables]
        return digest(self.address, tables, column_settings(self._config))[:12]

    def count_rows(self) -> int:
        return sum(len(_read_shard(table)) for table in self._tables)

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        numbers = count()
        for path in self._tables:
            table = _read_shard(path)
            columns = Columns(table.schema.names, self._config)
            columns.require(str(path), url=False)
            pictures = self._pictures(path)
            for record, number in zip(table.to_pylist(), numbers, strict=False):
                if wanted(number):
                    listing = columns.listing(record, pictures.get(record["key"]))
                    fault = Reason.NOT_DOWNLOADED if record["status"] != "success" else Reason.MISSING_FILE
                    yield number, listing if listing.path else replace(listing, fault=fault)

    @staticmethod
    def _pictures(table: Path) -> dict[str, str]:
        """Each picture's place, by its key."""
        if not (tar := table.with_suffix(".tar")).exists():
            found = [(path, str(path)) for path in table.with_suffix("").glob("*")]
        else:
            try:
                with tarfile.open(tar, "r:") as archive:
                    found = [(Path(each.name), tar_member_path(tar, each.offset_data, each.size)) for each in archive]
            except tarfile.TarError as error:
                raise InputError(f"{tar} is damaged: {error}.") from error
        return {name.stem: place for name, place in found if name.suffix not in (".json", ".txt")}


def _read_shard(path: Path) -> pa.Table:
    try:
        return pq.read_table(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _finished_shards(folder: Path) -> list[Path]:
    """img2dataset writes a shard's statistics last."""
    return sorted(each for each in folder.glob("[!.]*.parquet") if each.with_name(f"{each.stem}_stats.json").exists())
