"""Opens a release, or its edition with hidden answers, wherever it lies."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fsspec

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, write_atomically
from visual_explica.core.progress import track
from visual_explica.release.files import (
    MANIFEST,
    QUESTIONS,
    Manifest,
    QuestionsListing,
    parse_manifest,
    parse_questions_listing,
    read_questions_listing,
    table_schema,
    whole_files,
)
from visual_explica.release.tables import LABELLED, TEST, Layout

if TYPE_CHECKING:
    import datasets


def load_release(location: str, config: str, split: str, layout_of: Callable[[Manifest], Layout]) -> "datasets.Dataset":
    """Returns one split of a config as a Hugging Face dataset."""
    is_local = "://" not in location
    root = str(Path(location).expanduser().resolve()) if is_local else location.rstrip("/")
    data = _read(root, MANIFEST)
    if data is None:
        listed = _read(root, QUESTIONS)
        if listed is None:
            raise InputError(f"{location} is not a release: it has no {MANIFEST}.")
        listing = read_questions_listing(Path(root)) if is_local else parse_questions_listing(listed, root)
        return _load_questions(root, listing, config, split)

    manifest = parse_manifest(data, root)
    tables = layout_of(manifest).within(manifest.files).tables
    by_split = {table.split: table for table in tables if table.name == config}
    if not by_split:
        names = dict.fromkeys(table.name for table in tables)
        raise InputError(f"There is no config {config!r}. This release has {' and '.join(names)}.")
    if split not in by_split:
        raise InputError(f"The config {config!r} has no split {split!r}. It has {' and '.join(by_split)}.")
    table = by_split[split]
    if is_local:
        whole_files(Path(root), table.prefix, partial(table_schema, table))
    return _dataset(root, [name for name in manifest.files if name.startswith(table.prefix)], split)


def _load_questions(root: str, listing: QuestionsListing, config: str, split: str) -> "datasets.Dataset":
    """Each task is a config. The default one has the questions of all, with their `task`."""
    import datasets

    if config != "default" and config not in listing.tasks:
        raise InputError(f"There is no config {config!r}. This edition has {' and '.join(listing.tasks)}.")
    tasks = [task for task in listing.tasks if config in ("default", task) and listing.files_of(task, split)]
    if not tasks:
        raise InputError(f"This edition has no questions in {split!r}. Its splits are {TEST}, and perhaps {LABELLED}.")
    parts = {task: _dataset(root, listing.files_of(task, split), split) for task in tasks}
    if config != "default":
        return parts[config]
    return datasets.concatenate_datasets([part.add_column("task", [task] * len(part)) for task, part in parts.items()])


def _dataset(root: str, names: list[str], split: str) -> "datasets.Dataset":
    import datasets

    return datasets.load_dataset("parquet", data_files={split: [f"{root}/{name}" for name in names]}, split=split)


def _read(root: str, name: str) -> bytes | None:
    """Returns a file of the release, or None if it has no such file."""
    try:
        system, path = fsspec.url_to_fs(f"{root}/{name}")
        return bytes(system.cat_file(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def fetch_release(address: str) -> Path:
    """Returns a copy of a release without its shards, which is made in the user's cache unless it is there."""
    root = address.rstrip("/")
    folder = user_cache() / "releases" / digest(root)[:16]
    if (folder / MANIFEST).exists():
        return folder
    listed = _fetch(root, MANIFEST)
    names = [name for name in parse_manifest(listed, root).files if not name.startswith("shards/")]
    for name in track(names, "Fetching the release"):
        write_atomically(folder / name, _fetch(root, name))
    write_atomically(folder / MANIFEST, listed)  # It comes last, so a copy that has it is whole.
    return folder


def _fetch(root: str, name: str) -> bytes:
    try:
        data = _read(root, name)
    except Exception as error:  # Each kind of store has errors of its own.
        cause = str(error).partition("\n")[0]
        raise ServiceError(f"Could not fetch {root}/{name}: {cause}. Try again, or give a copy's folder.") from error
    if data is None:
        raise InputError(f"{root} is not a whole release, or cannot be reached: it gives no {name}.")
    return data
