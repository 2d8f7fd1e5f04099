"""Writes a table's rows as Parquet and as WebDataset shards. The same rows always give the same bytes."""

import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.progress import track
from visual_explica.release.files import table_schema
from visual_explica.release.tables import Row, Shown, Table
from visual_explica.release.variants import Rendering

ROWS_PER_FILE = 1000
# The Hugging Face viewer reads whole row groups, and wants them under 100 rows and 100 MB.
_ROWS_PER_GROUP = 50


def write_data_files(
    release: Path, table: Table, rows: Sequence[Row], renderings: Mapping[str, Rendering], id_type: pa.DataType
) -> None:
    schema = table_schema(table, id_type)
    parts = [rows[start : start + ROWS_PER_FILE] for start in range(0, len(rows), ROWS_PER_FILE)]
    for folder in (release / "data" / table.name, release / "shards"):
        folder.mkdir(parents=True, exist_ok=True)
    for number, part in track(list(enumerate(parts)), f"Writing {table.label}"):
        parquet_file = release / f"{table.prefix}{number:05}-of-{len(parts):05}.parquet"
        shard_file = release / "shards" / f"{table.label}-{number:06}.tar"
        with pq.ParquetWriter(parquet_file, schema) as parquet, tarfile.open(shard_file, "w") as shard:
            for start in range(0, len(part), _ROWS_PER_GROUP):
                group = [(row, _pictures(table, row, renderings)) for row in part[start : start + _ROWS_PER_GROUP]]
                parquet.write_table(pa.Table.from_pylist([row | _cells(pictures) for row, pictures in group], schema))
                for row, pictures in group:
                    _add_sample(shard, row, pictures)


def _pictures(table: Table, row: Row, renderings: Mapping[str, Rendering]) -> dict[Shown, Row]:
    paths = {each: renderings[each.image_id].file(is_gray=each.is_gray) for each in table.pictures(row)}
    return {each: {"bytes": path.read_bytes(), "path": path.name} for each, path in paths.items()}


def _cells(pictures: Mapping[Shown, Row]) -> Row:
    cells: Row = {}
    for each, cell in pictures.items():
        cells[each.column] = cell if each.place is None else [*cells.get(each.column, ()), cell]
    return cells


def _add_sample(shard: tarfile.TarFile, row: Row, pictures: Mapping[Shown, Row]) -> None:
    members = {each.member: cell["bytes"] for each, cell in pictures.items()}
    members["json"] = json.dumps(row, ensure_ascii=False, sort_keys=True).encode()
    for suffix, data in members.items():
        member = tarfile.TarInfo(f"{row['key']}.{suffix}")  # Its time and owner are zero.
        member.size = len(data)
        shard.addfile(member, io.BytesIO(data))
