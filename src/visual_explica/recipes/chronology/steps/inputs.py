"""Reads a build's inputs and its latest release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.settings import split_source
from visual_explica.corpus.corpus import Corpus
from visual_explica.index.checks import check_corpora
from visual_explica.recipes.chronology.eras import Eras, read_eras
from visual_explica.recipes.chronology.events import Events, read_events
from visual_explica.recipes.chronology.items.records import Item, Kind
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.tables import LAYOUT, item_of
from visual_explica.release.allowlist import public_settings
from visual_explica.release.files import read_images, read_labels, read_manifest
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import TEST, TRAIN


@dataclass(frozen=True)
class Inputs:
    """The user's events and eras. `eras` is None if they are to be chosen to suit the pictures."""

    events: Events
    eras: Eras | None


def read_inputs(config: ChronologyConfig, corpora: Sequence[Corpus] | None = None) -> Inputs:
    """Reads the events and the eras, and checks the corpora.

    That takes a second, so it can come before any setting is saved, any server started or any model loaded.
    """
    events = read_events(Path(config.events.file)) if config.events.file else Events()
    for address in config.corpus.paths:
        if split_source(address)[0]:
            raise InputError(
                f"{address} is searched by sentences, and chronology has none. Give a table or a category."
            )
    check_corpora(config.index, corpora)
    return Inputs(events, read_eras(config.items.eras))


@dataclass(frozen=True)
class Released:
    """The latest release's items by their split, and its pictures' splits."""

    items: Mapping[str, Sequence[Item]] = field(default_factory=dict)
    splits: Mapping[str, str] = field(default_factory=dict)


def read_released(releases: Path, config: ChronologyConfig) -> Released:
    """Returns the latest release's items, which stay in the next. There are none if the item settings have changed."""
    existing = list_releases(releases)
    if not existing:
        return Released()
    latest = existing[-1]
    then = read_manifest(latest).config.get("items", {})
    now = public_settings(config)["items"]
    compared = (then.keys() & now.keys()) - {"max_items"}
    if any(then[name] != now[name] for name in compared):
        return Released()
    items: dict[str, list[Item]] = {TEST: [], TRAIN: []}
    for table in LAYOUT.tables:
        # An item may have a row for each grayscale condition, and is taken once.
        items[table.split] += dict.fromkeys(item_of(Kind(table.name), row) for row in read_labels(latest, table))
    splits = {image_id: row["split"] for image_id, row in read_images(latest).items()}
    return Released(items, splits)
