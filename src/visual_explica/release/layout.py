"""Release format 1: its file names, columns and manifest. Add to them, never change them."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.core.pairs import Connective

RELEASE_FORMAT = 1

MANIFEST = "manifest.json"
IMAGES = "images.parquet"
EXCLUSIONS = "exclusions.parquet"
CONFIGS = ("default", "shortcut")
CONDITIONS = ("color", "earlier_gray", "later_gray")
SIDES = ("a", "b")

Row = dict[str, Any]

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


def items_schema(config: str, pair_id_type: pa.DataType) -> pa.Schema:
    """`pair_id_type` is int64 when all ids are whole numbers, and string otherwise."""
    fields = [
        ("item_id", pa.string()),
        ("key", pa.string()),
        ("pair_id", pair_id_type),
        *([("condition", pa.string())] if config == "shortcut" else []),
        *((f"sentence_{side}", pa.string()) for side in SIDES),
        *((f"image_{side}", _IMAGE) for side in SIDES),
        *((f"image_{side}_id", pa.string()) for side in SIDES),
        *((name, pa.string()) for name in ("connective", "relation", "direction", "earlier")),
        *((f"rating_{connective}", pa.float64()) for connective in Connective),
        *((name, pa.bool_()) for name in ("socially_challenging", "orders_agree", "earlier_agrees")),
    ]
    features = {name: _feature(kind) for name, kind in fields}
    return pa.schema(fields, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def exclusions_schema(pair_id_type: pa.DataType) -> pa.Schema:
    return pa.schema([("pair_id", pair_id_type), ("reason", pa.string())])


def data_files(release: Path, config: str) -> list[Path]:
    return sorted((release / "data" / config).glob("test-*.parquet"))


def shard_files(release: Path, config: str) -> list[Path]:
    return sorted((release / "shards").glob(f"{config}-*.tar"))


def read_labels(release: Path, config: str) -> list[Row]:
    """Every column but the pictures."""
    rows = []
    for path in data_files(release, config):
        columns = [name for name in pq.read_schema(path).names if name not in ("image_a", "image_b")]
        rows += pq.read_table(path, columns=columns).to_pylist()
    return rows


def read_images(release: Path) -> dict[str, Row]:
    return {row["image_id"]: row for row in pq.read_table(release / IMAGES).to_pylist()}


def _feature(kind: pa.DataType) -> dict[str, str]:
    """How Hugging Face `datasets` is to read the column."""
    if kind == _IMAGE:
        return {"_type": "Image"}
    return {"dtype": "float64" if kind == pa.float64() else str(kind), "_type": "Value"}
