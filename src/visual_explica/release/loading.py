"""Opens a release as a Hugging Face dataset, wherever it lies."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import fsspec

from visual_explica.core.errors import InputError
from visual_explica.release.files import MANIFEST, Manifest, parse_manifest, read_manifest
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
    if "://" not in location:
        read_manifest(Path(root))  # It looks at the links too.
    if table not in (names := [each.name for each in layout_of(manifest).tables]):
        raise InputError(f"There is no config {table!r}. A release has {' and '.join(names)}.")
    files = [f"{root}/{name}" for name in manifest.files if name.startswith(f"data/{table}/")]
    return datasets.load_dataset("parquet", data_files={"test": files}, split="test")
