"""Opens a release as a Hugging Face dataset, wherever it lies."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fsspec

from visual_explica.core.errors import InputError
from visual_explica.release.files import MANIFEST, Manifest, parse_manifest, table_schema, whole_files
from visual_explica.release.tables import Layout

if TYPE_CHECKING:
    import datasets


def load_release(location: str, config: str, split: str, layout_of: Callable[[Manifest], Layout]) -> "datasets.Dataset":
    import datasets

    root = location.rstrip("/") if "://" in location else str(Path(location).expanduser().resolve())
    try:
        system, path = fsspec.url_to_fs(f"{root}/{MANIFEST}")
        manifest = parse_manifest(system.cat_file(path), root)
    except FileNotFoundError:
        raise InputError(f"{location} is not a release: it has no {MANIFEST}.") from None
    tables = layout_of(manifest).within(manifest.files).tables
    if not (named := {each.split: each for each in tables if each.name == config}):
        names = dict.fromkeys(each.name for each in tables)
        raise InputError(f"There is no config {config!r}. This release has {' and '.join(names)}.")
    if (table := named.get(split)) is None:
        raise InputError(f"The config {config!r} has no split {split!r}. It has {' and '.join(named)}.")
    if "://" not in location:
        whole_files(Path(root), table.prefix, partial(table_schema, table))
    files = [f"{root}/{name}" for name in manifest.files if name.startswith(table.prefix)]
    return datasets.load_dataset("parquet", data_files={split: files}, split=split)
