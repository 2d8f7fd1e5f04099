"""Writes a config's rows as Parquet and as WebDataset shards. The same rows always give the same bytes."""

import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.progress import track
from visual_explica.release.layout import SIDES, Row, items_schema
from visual_explica.release.variants import Rendering, is_gray

ROWS_PER_FILE = 1000
# The Hugging Face viewer reads whole row groups, and wants them under 100 rows and 100 MB.
_ROWS_PER_GROUP = 50


def write_config(
    release: Path, config: str, rows: Sequence[Row], renderings: Mapping[str, Rendering], pair_id_type: pa.DataType
) -> None:
    schema = items_schema(config, pair_id_type)
    parts = [rows[start : start + ROWS_PER_FILE] for start in range(0, len(rows), ROWS_PER_FILE)]
    for folder in (release / "data" / config, release / "shards"):
        folder.mkdir(parents=True, exist_ok=True)
    for number, part in track(list(enumerate(parts)), f"Writing {config} files"):
        parquet_file = release / "data" / config / f"test-{number:05}-of-{len(parts):05}.parquet"
        shard_file = release / "shards" / f"{config}-{number:06}.tar"
        with pq.ParquetWriter(parquet_file, schema) as parquet, tarfile.open(shard_file, "w") as shard:
            for start in range(0, len(part), _ROWS_PER_GROUP):
                group = [(row, _pictures(row, renderings)) for row in part[start : start + _ROWS_PER_GROUP]]
                parquet.write_table(pa.Table.from_pylist([row | pictures for row, pictures in group], schema))
                for row, pictures in group:
                    _add_sample(shard, row, pictures)


def write_table(path: Path, rows: Sequence[Row], schema: pa.Schema) -> None:
    pq.write_table(pa.Table.from_pylist(rows, schema), path)


def _pictures(row: Row, renderings: Mapping[str, Rendering]) -> Row:
    pictures = {}
    for side in SIDES:
        rendering = renderings[row[f"image_{side}_id"]]
        path = rendering.gray if is_gray(row, side) else rendering.color
        pictures[f"image_{side}"] = {"bytes": path.read_bytes(), "path": path.name}
    return pictures


def _add_sample(shard: tarfile.TarFile, row: Row, pictures: Row) -> None:
    members = {f"{side}.jpg": pictures[f"image_{side}"]["bytes"] for side in SIDES}
    members["json"] = json.dumps(row, ensure_ascii=False, sort_keys=True).encode()
    for suffix, data in members.items():
        member = tarfile.TarInfo(f"{row['key']}.{suffix}")  # Its time and owner are zero.
        member.size = len(data)
        shard.addfile(member, io.BytesIO(data))
