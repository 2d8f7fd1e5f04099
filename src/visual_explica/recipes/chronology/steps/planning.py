"""Reads a build's inputs and its latest release, and chooses the items."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.settings_file import public_config
from visual_explica.index.checks import check_corpora
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.eras import Eras, choose_eras, read_eras
from visual_explica.recipes.chronology.events import Events, read_events
from visual_explica.recipes.chronology.items.records import Dated, Item, Kind
from visual_explica.recipes.chronology.items.sampling import sample_items
from visual_explica.recipes.chronology.items.splits import split_of, split_pictures
from visual_explica.recipes.chronology.settings import ChronologyConfig, ItemsConfig
from visual_explica.recipes.chronology.tables import LAYOUT, item_of
from visual_explica.release.files import read_images, read_labels, read_manifest
from visual_explica.release.tables import TEST, TRAIN
from visual_explica.release.versions import list_releases
from visual_explica.screening.inspector import Inspector


@dataclass(frozen=True)
class Inputs:
    """`eras` is None if the pictures are to decide."""

    events: Events
    eras: Eras | None


def read_inputs(config: ChronologyConfig) -> Inputs:
    """Takes a second, so it can come before any setting is saved, any server started or any model loaded."""
    events = read_events(Path(config.events.file)) if config.events.file else Events()
    check_corpora(config.index)
    return Inputs(events, read_eras(config.items.eras))


@dataclass(frozen=True)
class Released:
    """The latest release's items by their split, and its pictures' splits."""

    items: Mapping[str, Sequence[Item]] = field(default_factory=dict)
    splits: Mapping[str, str] = field(default_factory=dict)


def read_released(releases: Path, config: ChronologyConfig) -> Released:
    """Nothing, if it was drawn with other settings."""
    for latest in list_releases(releases)[-1:]:
        then, now = read_manifest(latest).config.get("items", {}), public_config(config)["items"]
        if all(then[name] == now[name] for name in now if name in then and name != "max_items"):
            items: dict[str, list[Item]] = {TEST: [], TRAIN: []}
            for table in LAYOUT.tables:
                items[table.split] += dict.fromkeys(
                    item_of(Kind(table.name), row) for row in read_labels(latest, table)
                )
            return Released(items, {image_id: row["split"] for image_id, row in read_images(latest).items()})
    return Released()


@dataclass(frozen=True)
class Sample:
    """`pictures` are all the kept ones. `items` are by split and task."""

    pictures: Mapping[str, Dated]
    splits: Mapping[str, str]
    eras: Eras
    items: Mapping[str, Mapping[Kind, Sequence[Item]]]

    def counts(self, split: str) -> dict[str, int]:
        return {kind.value: len(items) for kind, items in self.items[split].items() if items}


def draw_sample(
    standings: Sequence[PictureCheck], inputs: Inputs, released: Released, inspector: Inspector, config: ItemsConfig
) -> Sample:
    kept = [(each.entry, span) for each in standings if each.state is State.KEPT and (span := each.entry.dating.span)]
    splits = split_pictures((each.entry for each in standings), released.splits, config)
    gray = {entry.image_id for entry, _ in kept if inspector.appearance(entry.image_id).color.is_monochrome}

    def draw(asked: Collection[str]) -> Sample:
        eras, items = inputs.eras or choose_eras([span for _, span in kept], asked), {}
        pictures = [
            Dated(e.image_id, span, e.category, eras.of(span), e.dating.is_exact, e.image_id not in gray)
            for e, span in kept
        ]
        for split in (TEST, TRAIN):
            own = (each for each in pictures if splits[each.image_id] == split)
            events = (each for each in inputs.events.usable if split_of(each.text.casefold(), config) == split)
            # An era that has left the user's table cannot stay an option.
            previous = (item for item in released.items.get(split, ()) if set(item.options) <= eras.spans.keys())
            items[split] = sample_items(own, events, previous, config)
        return Sample({each.image_id: each for each in pictures}, splits, eras, items)

    asked = {item.answer for items in released.items.values() for item in items if item.options}
    sample = draw(asked)
    # Eras that no longer give any item bind nothing.
    return draw(()) if asked and not any(tasks[Kind.ERA] for tasks in sample.items.values()) else sample
