"""Opens a release as a Hugging Face dataset, wherever it lies."""

from pathlib import Path
from typing import TYPE_CHECKING

import fsspec

from visual_explica.core.errors import InputError
from visual_explica.release.layout import CONFIGS, MANIFEST, parse_manifest

if TYPE_CHECKING:
    import datasets


def load_release(location: str, config: str) -> "datasets.Dataset":
    import datasets

    if config not in CONFIGS:
        raise InputError(f"There is no config {config!r}. A release has {' and '.join(CONFIGS)}.")
    root = location.rstrip("/") if "://" in location else str(Path(location).expanduser().resolve())
    try:
        system, path = fsspec.url_to_fs(f"{root}/{MANIFEST}")
        manifest = parse_manifest(system.cat_file(path), root)
    except FileNotFoundError:
        raise InputError(f"{location} is not a release: it has no {MANIFEST}.") from None
    files = [f"{root}/{name}" for name in manifest.files if name.startswith(f"data/{config}/")]
    return datasets.load_dataset("parquet", data_files={"test": files}, split="test")
