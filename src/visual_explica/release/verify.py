"""Checks that a release is whole and agrees with itself."""

import json
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from visual_explica.core.files import file_sha256, sha256, visible_files
from visual_explica.core.packed_tables import read_parquet
from visual_explica.core.templates import web_link
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.release.credits import LINKS
from visual_explica.release.files import (
    Manifest,
    arrow_schema,
    data_files,
    images_schema,
    read_images,
    read_labels,
    read_manifest,
    read_rows,
    shard_files,
    table_schema,
    wrong_columns,
)
from visual_explica.release.tables import EXCLUSIONS, IMAGES, Layout, Problem, Row, Shown
from visual_explica.release.variants import to_gray

# Two JPEG encodings of the same luma differ by under 2 levels of 255 on average, even at the lowest quality allowed.
_MAX_GRAY_ERROR = 3


def verify_release(layout: Layout, release: Path) -> list[Problem]:
    """Each group of checks runs only if the one before it passed, because it relies on it."""
    manifest = read_manifest(release)
    layout = layout.within(manifest.files)
    return (
        list(check_hashes(release, manifest))
        or list(_check_schemas(layout, release))
        or [*_check_labels(layout, release), *_check_pictures(layout, release)]
    )


def check_hashes(release: Path, manifest: Manifest) -> Iterator[Problem]:
    present = {path.relative_to(release).as_posix() for path in visible_files(release)}
    for name, expected in manifest.files.items():
        if name not in present:
            yield Problem(name, "is missing")
        elif file_sha256(release / name) != expected:
            yield Problem(name, "differs from its SHA-256 in the manifest")
    for name in sorted(present - manifest.files.keys()):
        if name.endswith((".parquet", ".tar")):
            yield Problem(name, "is not in the manifest")


def _check_schemas(layout: Layout, release: Path) -> Iterator[Problem]:
    schemas: dict[Path, Callable[[pa.DataType], pa.Schema]] = {
        release / IMAGES: lambda _: images_schema(layout),
        release / EXCLUSIONS: partial(arrow_schema, layout.exclusion_columns),
    }
    for table in layout.tables:
        schemas |= dict.fromkeys(data_files(release, table), partial(table_schema, table))
        if not 0 < len(data_files(release, table)) == len(shard_files(release, table)):
            yield Problem(f"data/{table.name}", "needs one or more Parquet files, and a shard for each")
    for path, schema_for in schemas.items():
        name = path.relative_to(release).as_posix()
        try:
            if wrong := wrong_columns(path, schema_for):
                yield Problem(name, f"lacks, or has the wrong type for: {', '.join(wrong)}")
        except (OSError, ValueError):
            yield Problem(name, "is not a Parquet file")


def _check_labels(layout: Layout, release: Path) -> Iterator[Problem]:
    rows = {table.label: read_labels(release, table) for table in layout.tables}
    return layout.check_labels(rows, read_parquet(release / EXCLUSIONS), read_images(release))


def _check_pictures(layout: Layout, release: Path) -> Iterator[Problem]:
    images = read_images(release)
    for image_id, image in images.items():
        if not image["license"] or image["license"] == "conflict":
            yield Problem(IMAGES, f"picture {image_id} has no license")
        for name in LINKS:
            if image[name] and not web_link(image[name]):
                yield Problem(IMAGES, f"picture {image_id} has a {name} that is no web address")
    for table in layout.tables:
        gray = _GrayCheck(each for row in read_labels(release, table) for each in table.pictures(row))
        for data, shard in zip(data_files(release, table), shard_files(release, table), strict=True):
            data_name, shard_name = (path.relative_to(release).as_posix() for path in (data, shard))
            for row, sample in zip_longest(read_rows(data), _samples(shard)):
                pictures = {each: each.bytes_in(row) for each in table.pictures(row)} if row else {}
                if cause := _picture_fault(row, pictures, images) or gray.fault(pictures):
                    yield Problem(data_name, f"item {row['item_id']} {cause}")
                    break
                if not row or not sample or not _agree(row, pictures, sample):
                    yield Problem(shard_name, f"differs from {data_name}")
                    break


def _picture_fault(row: Row, pictures: Mapping[Shown, bytes], images: Mapping[str, Row]) -> str | None:
    for shown, data in pictures.items():
        if (image := images.get(shown.image_id)) is None:
            return f"has a picture that {IMAGES} does not list"
        if sha256(data) != image["gray_sha256" if shown.is_gray else "sha256"]:
            return f"holds the wrong bytes as {shown.column}"
        if shown.place is not None and len(row[shown.column]) != sum(each.column == shown.column for each in pictures):
            return f"has more {shown.column} than ids"
    return None


class _GrayCheck:
    """Holds a picture that a table shows in gray only until both its forms have come by."""

    def __init__(self, shown: Iterable[Shown]) -> None:
        self._forms: dict[str, dict[bool, bytes]] = {each.image_id: {} for each in shown if each.is_gray}

    def fault(self, pictures: Mapping[Shown, bytes]) -> str | None:
        for shown, data in pictures.items():
            if (forms := self._forms.get(shown.image_id)) is not None:
                forms[shown.is_gray] = data
                if len(forms) == 2 and not _is_gray_of(self._forms.pop(shown.image_id)[True], forms[False]):
                    return f"has an {shown.column} that is not the gray of its color one"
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
    with suppress(tarfile.TarError), tarfile.open(shard) as archive:
        for _, members in groupby(archive, lambda member: member.name.partition(".")[0]):
            yield {each.name: file.read() if (file := archive.extractfile(each)) else b"" for each in members}


def _agree(row: Row, pictures: Mapping[Shown, bytes], sample: Mapping[str, bytes]) -> bool:
    labels = {name: value for name, value in row.items() if name not in {each.column for each in pictures}}
    same_pictures = all(sample.get(f"{row['key']}.{each.member}") == data for each, data in pictures.items())
    try:
        return same_pictures and bool(json.loads(sample.get(f"{row['key']}.json", b"")) == labels)
    except ValueError:
        return False
