"""Reads a build's inputs and its latest release, and chooses the items."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.settings import split_source
from visual_explica.corpus.corpus import Corpus
from visual_explica.index.checks import check_corpora
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.eras import Eras, choose_eras, read_eras
from visual_explica.recipes.chronology.events import Events, read_events
from visual_explica.recipes.chronology.items.records import Dated, Item, Kind
from visual_explica.recipes.chronology.items.sampling import sample_items
from visual_explica.recipes.chronology.items.splits import split_of, split_pictures
from visual_explica.recipes.chronology.settings import ChronologyConfig, ItemsConfig
from visual_explica.recipes.chronology.tables import LAYOUT, item_of
from visual_explica.release.allowlist import public_settings
from visual_explica.release.files import read_images, read_labels, read_manifest
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import TEST, TRAIN
from visual_explica.screening.inspector import Inspector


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


@dataclass(frozen=True)
class Sample:
    """The items that were drawn, by split and task. `pictures` are all the kept ones, whether or not in an item."""

    pictures: Mapping[str, Dated]
    splits: Mapping[str, str]
    eras: Eras
    items: Mapping[str, Mapping[Kind, Sequence[Item]]]

    def counts(self, split: str) -> dict[str, int]:
        """Returns the number of items of each task that has any."""
        return {kind.value: len(items) for kind, items in self.items[split].items() if items}

    def used_image_ids(self) -> set[str]:
        """Returns the pictures that are in some item."""
        all_items = [item for by_task in self.items.values() for items in by_task.values() for item in items]
        return {image_id for item in all_items for image_id in item.image_ids}


def draw_sample(
    checks: Sequence[PictureCheck], inputs: Inputs, released: Released, inspector: Inspector, config: ItemsConfig
) -> Sample:
    """Draws items from the kept pictures. The latest release's items and eras stay, as far as they still hold."""
    splits = split_pictures((check.picture for check in checks), released.splits, config)
    kept = [
        (check.picture, check.picture.dating.span)
        for check in checks
        if check.state is State.KEPT and check.picture.dating.span
    ]

    def draw(released_eras: Collection[str]) -> Sample:
        eras = inputs.eras or choose_eras([span for _, span in kept], released_eras)
        pictures = {}
        for picture, span in kept:
            is_color = not inspector.appearance(picture.image_id).color.is_monochrome
            pictures[picture.image_id] = Dated(
                picture.image_id, span, picture.category, eras.of(span), picture.dating.is_exact, is_color
            )
        items = {}
        for split in (TEST, TRAIN):
            its_pictures = [picture for picture in pictures.values() if splits[picture.image_id] == split]
            its_events = [event for event in inputs.events.usable if split_of(event.text.casefold(), config) == split]
            # An era that has left the user's table cannot stay an option.
            previous = [item for item in released.items.get(split, ()) if set(item.options) <= eras.spans.keys()]
            items[split] = sample_items(its_pictures, its_events, previous, config)
        return Sample(pictures, splits, eras, items)

    released_eras = {item.answer for items in released.items.values() for item in items if item.options}
    sample = draw(released_eras)
    has_era_items = any(by_task[Kind.ERA] for by_task in sample.items.values())
    if released_eras and not has_era_items:
        # The released eras no longer give any item, so others may be chosen.
        return draw(())
    return sample
