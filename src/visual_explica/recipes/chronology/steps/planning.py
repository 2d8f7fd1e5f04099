"""The plan, as one function of the findings, the decision log, the latest release and the settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from visual_explica.recipes.chronology.checking.checks import PictureCheck, State, check_pictures
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.collection import drop_copies, overrule
from visual_explica.recipes.chronology.eras import Eras, choose_eras
from visual_explica.recipes.chronology.events import Events
from visual_explica.recipes.chronology.findings import Findings
from visual_explica.recipes.chronology.items.records import Dated, Item, Kind
from visual_explica.recipes.chronology.items.sampling import sample_items
from visual_explica.recipes.chronology.items.splits import split_of, split_pictures
from visual_explica.recipes.chronology.settings import ChronologyConfig, ItemsConfig
from visual_explica.recipes.chronology.steps.inputs import Inputs, Released
from visual_explica.release.tables import TEST, TRAIN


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


@dataclass(frozen=True)
class Plan:
    """Each picture's check, and the items of those kept. The `due` pictures have yet to be screened or compared."""

    checks: Sequence[PictureCheck]
    sample: Sample
    events: Events
    due: Collection[str]


def make_plan(findings: Findings, log: CheckLog, config: ChronologyConfig) -> Plan:
    """Checks each picture, and draws items from those that are kept. It asks no model and no server."""
    facts = findings.facts
    settled = log.settled()
    pictures = drop_copies(
        overrule(findings.pictures, settled),
        facts.copies,
        decided=log.decided(),
        first_released=facts.first_released,
        banned=log.banned(),
    )
    checks = check_pictures(pictures, log, set(facts.awaited), config.review, config.dates.circa_years)
    sample = draw_sample(checks, facts.inputs, findings.released, config.items)
    due = [picture.image_id for picture in findings.pictures if picture.fault and picture.image_id in settled]
    return Plan(checks, sample, facts.inputs.events, due)


def draw_sample(checks: Sequence[PictureCheck], inputs: Inputs, released: Released, config: ItemsConfig) -> Sample:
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
            pictures[picture.image_id] = Dated(
                picture.image_id, span, picture.category, eras.of(span), picture.dating.is_exact, picture.is_color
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
