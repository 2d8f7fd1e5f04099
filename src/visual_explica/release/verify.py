"""Checks that a release is whole and agrees with itself."""

import json
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.files import file_sha256, sha256
from visual_explica.core.pairs import Connective, Item, Pair
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.release import layout
from visual_explica.release.layout import CONFIGS, EXCLUSIONS, IMAGES, SIDES, Manifest, Row
from visual_explica.release.rows import shortcut_rows
from visual_explica.release.variants import is_gray, to_gray

# Two JPEG encodings of the same luma differ by under 2 levels of 255 on average, even at the lowest quality allowed.
_MAX_GRAY_ERROR = 3


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str


def verify_release(release: Path) -> list[Problem]:
    """Each group of checks runs only if the one before it passed, because it relies on it."""
    manifest = layout.read_manifest(release)
    return (
        list(_check_hashes(release, manifest))
        or list(_check_schemas(release))
        or [*_check_labels(release), *_check_pictures(release)]
    )


def _check_hashes(release: Path, manifest: Manifest) -> Iterator[Problem]:
    present = {path.relative_to(release).as_posix() for path in release.rglob("*") if path.is_file()}
    for name, expected in manifest.files.items():
        if name not in present:
            yield Problem(name, "is missing")
        elif file_sha256(release / name) != expected:
            yield Problem(name, "differs from its SHA-256 in the manifest")
    for name in sorted(present - manifest.files.keys()):
        if name.endswith((".parquet", ".tar")):
            yield Problem(name, "is not in the manifest")


def _check_schemas(release: Path) -> Iterator[Problem]:
    def accepted(kind: pa.DataType) -> dict[Path, pa.Schema]:
        schemas = {release / IMAGES: layout.IMAGES_SCHEMA, release / EXCLUSIONS: layout.exclusions_schema(kind)}
        return schemas | {path: layout.items_schema(c, kind) for c in CONFIGS for path in layout.data_files(release, c)}

    for config in CONFIGS:
        if not 0 < len(layout.data_files(release, config)) == len(layout.shard_files(release, config)):
            yield Problem(f"data/{config}", "needs one or more Parquet files, and a shard for each")
    numeric, textual = accepted(pa.int64()), accepted(pa.string())
    for path in numeric:
        try:
            found = pq.read_schema(path)
        except (OSError, ValueError):
            yield Problem(path.relative_to(release).as_posix(), "is not a Parquet file")
            continue
        wrong = min(
            ([field.name for field in each[path] if field not in found] for each in (numeric, textual)), key=len
        )
        if wrong:
            yield Problem(path.relative_to(release).as_posix(), f"lacks, or has the wrong type for: {', '.join(wrong)}")


def _check_labels(release: Path) -> Iterator[Problem]:
    items, by_pair = layout.read_labels(release, "default"), defaultdict(list)
    for row in items:
        by_pair[row["pair_id"]].append(row)
    for pair_id, rows in by_pair.items():
        if cause := _pair_fault(rows):
            yield Problem("data/default", f"pair {pair_id} {cause}")
    if layout.read_labels(release, "shortcut") != shortcut_rows(items):
        yield Problem("data/shortcut", "does not hold each item in the three conditions")
    for pair_id in pq.read_table(release / EXCLUSIONS)["pair_id"].to_pylist():
        if pair_id in by_pair:
            yield Problem(EXCLUSIONS, f"pair {pair_id} is both excluded and released")


def _pair_fault(rows: list[Row]) -> str | None:
    if any(row["connective"] not in list(Connective) for row in rows):
        return "has an unknown connective"
    items = tuple(Item(row["sentence_a"], row["sentence_b"], Connective(row["connective"])) for row in rows)
    pair = Pair(rows[0]["pair_id"], items)
    pictures = {(row[f"sentence_{side}"], row[f"image_{side}_id"]) for row in rows for side in SIDES}
    if len(pictures) != 2 or len({image_id for _, image_id in pictures}) != 2:
        return "does not have two sentences with a different picture each"
    if len({item.sentence_a for item in items}) != len(items):
        return "has the same order twice"
    for row, item in zip(rows, items, strict=True):
        implied = {name: getattr(item.connective, name) for name in ("relation", "direction", "earlier")}
        implied |= {"orders_agree": pair.orders_agree, "earlier_agrees": pair.earlier_agrees}
        if wrong := [name for name, value in implied.items() if row[name] != value]:
            return f"has connectives that contradict its {', '.join(wrong)}"
    return None


def _check_pictures(release: Path) -> Iterator[Problem]:
    images = layout.read_images(release)
    for image_id, image in images.items():
        if not image["license"]:
            yield Problem(IMAGES, f"picture {image_id} has no license")
    gray = _GrayCheck()
    for config in CONFIGS:
        for table, shard in zip(layout.data_files(release, config), layout.shard_files(release, config), strict=True):
            rows = (row for batch in pq.ParquetFile(table).iter_batches(50) for row in batch.to_pylist())
            table_name, shard_name = (path.relative_to(release).as_posix() for path in (table, shard))
            for row, sample in zip_longest(rows, _samples(shard)):
                if row and (cause := _row_fault(row, images) or gray.fault(row)):
                    yield Problem(table_name, f"item {row['item_id']} {cause}")
                    break
                if not row or not sample or not _agree(row, sample):
                    yield Problem(shard_name, f"differs from {table_name}")
                    break


def _row_fault(row: Row, images: Mapping[str, Row]) -> str | None:
    for side in SIDES:
        if (image := images.get(row[f"image_{side}_id"])) is None:
            return f"has a picture that {IMAGES} does not list"
        if sha256(row[f"image_{side}"]["bytes"]) != image["gray_sha256" if is_gray(row, side) else "sha256"]:
            return f"holds the wrong bytes as picture {side}"
    return None


class _GrayCheck:
    """An item's color row comes just before its gray ones, so only that one need be held."""

    def __init__(self) -> None:
        self._color: Row = {}
        self._passed: set[str] = set()

    def fault(self, row: Row) -> str | None:
        if row.get("condition") == "color":
            self._color = row
        for side in SIDES:
            if is_gray(row, side) and row[f"image_{side}_id"] not in self._passed and self._color:
                if not _is_gray_of(row[f"image_{side}"]["bytes"], self._color[f"image_{side}"]["bytes"]):
                    return f"has a picture {side} that is not the gray of its color one"
                self._passed.add(row[f"image_{side}_id"])
        return None


def _is_gray_of(gray_bytes: bytes, color_bytes: bytes) -> bool:
    try:
        gray, expected = np.asarray(decode(gray_bytes), int), np.asarray(to_gray(decode(color_bytes)), int)
    except UnusableImageError:
        return False
    neutral = not np.ptp(gray, axis=2).any()
    return neutral and gray.shape == expected.shape and bool(np.abs(gray - expected).mean() <= _MAX_GRAY_ERROR)


def _samples(shard: Path) -> Iterator[dict[str, bytes]]:
    """Each sample's members by name. It stops early at a damaged one."""
    sample: dict[str, bytes] = {}
    try:
        with tarfile.open(shard) as archive:
            for member in archive:
                sample[member.name] = file.read() if (file := archive.extractfile(member)) else b""
                if len(sample) == len(SIDES) + 1:
                    yield sample
                    sample = {}
    except tarfile.TarError:
        return


def _agree(row: Row, sample: Mapping[str, bytes]) -> bool:
    labels = {name: value for name, value in row.items() if name not in ("image_a", "image_b")}
    same_pictures = all(sample.get(f"{row['key']}.{side}.jpg") == row[f"image_{side}"]["bytes"] for side in SIDES)
    try:
        return same_pictures and bool(json.loads(sample.get(f"{row['key']}.json", b"")) == labels)
    except ValueError:
        return False
