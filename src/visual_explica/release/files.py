"""Release format 1: the files that every recipe has, and their manifest. Add to them, never change them."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.release.tables import ID, IMAGE, IMAGES, Row, Table

RELEASE_FORMAT = 1

MANIFEST = "manifest.json"


_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

IMAGES_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("image_id", "origin", "selected_by")),
        ("picked_by", pa.list_(pa.string())),
        *((name, pa.string()) for name in ("license", "license_url", "source_url", "webpage_url", "author", "title")),
        ("copyright", pa.string()),
        *((name, pa.string()) for name in ("sha256", "gray_sha256")),
        *((name, pa.int32()) for name in ("width", "height")),
        *((name, pa.string()) for name in ("changes", "ocr_text", "model", "model_revision", "prompt")),
        ("seed", pa.int64()),
    ]
)


class Manifest(BaseModel):
    """`inputs_sha256` covers all that the files were made from, so that an unchanged build can skip making them."""

    format_version: int = RELEASE_FORMAT
    recipe: str | None = Field(None, exclude_if=lambda name: name is None)
    version: str
    draft: bool
    partial: bool
    inputs_sha256: str
    config: dict[str, Any]
    models: list[dict[str, str | None]]
    files: dict[str, str]


def read_manifest(release: Path) -> Manifest:
    path = release / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{release} is not a release: it has no {MANIFEST}. Releases are in WORKSPACE/releases/VERSION."
        )
    return parse_manifest(path.read_bytes(), str(release))


def parse_manifest(data: bytes, release: str) -> Manifest:
    try:
        fields = json.loads(data)
        if (found := fields["format_version"]) > RELEASE_FORMAT:
            raise InputError(
                f"{release} has release format {found}, and this visual-explica reads up to format {RELEASE_FORMAT}. "
                "Upgrade visual-explica."
            )
        return Manifest.model_validate(fields)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise InputError(f"{release}/{MANIFEST} is damaged. Copy the release again.") from None


def arrow_schema(columns: Mapping[str, str], id_type: pa.DataType) -> pa.Schema:
    special = {IMAGE: _IMAGE, ID: id_type}
    return pa.schema(
        (name, special[kind] if kind in special else pa.type_for_alias(kind)) for name, kind in columns.items()
    )


def table_schema(table: Table, id_type: pa.DataType) -> pa.Schema:
    schema = arrow_schema(table.columns, id_type)
    features = {column.name: _feature(column.type) for column in schema}
    return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def data_files(release: Path, table: Table) -> list[Path]:
    return sorted((release / "data" / table.name).glob("test-*.parquet"))


def shard_files(release: Path, table: Table) -> list[Path]:
    return sorted((release / "shards").glob(f"{table.name}-*.tar"))


def read_labels(release: Path, table: Table) -> list[Row]:
    """Every column but the pictures."""
    rows = []
    for path in data_files(release, table):
        columns = [name for name in pq.read_schema(path).names if name not in table.picture_columns]
        rows += pq.read_table(path, columns=columns).to_pylist()
    return rows


def read_rows(path: Path) -> Iterator[Row]:
    """With their pictures, a few at a time."""
    return (row for batch in pq.ParquetFile(path).iter_batches(50) for row in batch.to_pylist())


def read_images(release: Path) -> dict[str, Row]:
    return {row["image_id"]: row for row in pq.read_table(release / IMAGES).to_pylist()}


def _feature(kind: pa.DataType) -> dict[str, str]:
    """How Hugging Face `datasets` is to read the column."""
    if kind == _IMAGE:
        return {"_type": "Image"}
    return {"dtype": "float64" if kind == pa.float64() else str(kind), "_type": "Value"}
