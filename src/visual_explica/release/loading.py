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


def load_release(location: str, table: str, layout_of: Callable[[Manifest], Layout]) -> "datasets.Dataset":
    import datasets

    root = location.rstrip("/") if "://" in location else str(Path(location).expanduser().resolve())
    try:
        system, path = fsspec.url_to_fs(f"{root}/{MANIFEST}")
        manifest = parse_manifest(system.cat_file(path), root)
    except FileNotFoundError:
        raise InputError(f"{location} is not a release: it has no {MANIFEST}.") from None
    if table not in (tables := {each.name: each for each in layout_of(manifest).tables}):
        raise InputError(f"There is no config {table!r}. A release has {' and '.join(tables)}.")
    if "://" not in location:
        whole_files(Path(root), f"data/{table}/", partial(table_schema, tables[table]))
    files = [f"{root}/{name}" for name in manifest.files if name.startswith(f"data/{table}/")]
    return datasets.load_dataset("parquet", data_files={"test": files}, split="test")
