"""Remembers the offers that no person has answered, which the decision log therefore lacks.

Once the lead has ruled on a sentence, builds offer it nothing or something else. The report still shows what there was.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.recipes.explica.picking.decisions import PickOffer
from visual_explica.recipes.explica.picking.plan import Ask


@dataclass(frozen=True)
class PastOffer:
    """An offer, with its pictures' scores where they have one. `is_current` if the latest build made it."""

    offer: PickOffer
    scores: Mapping[str, float]
    is_current: bool = True


_SAVED = TypeAdapter(dict[str, list[PastOffer]])


def record_offers(
    path: Path, asks: Mapping[str, Sequence[Ask]], ruled_on: Collection[str]
) -> dict[str, list[PastOffer]]:
    """Saves this build's `asks`, which has an entry for every sentence, and returns all that each has been offered.

    A sentence's new offers take the place of its old ones, unless the lead has `ruled_on` it.
    """
    saved = read_record(path, _SAVED, "Delete it. Only the report uses it.") if path.exists() else {}
    offers = {}
    for sentence, its_asks in asks.items():
        current = [PastOffer(ask.offer, _scores(ask)) for ask in its_asks]
        earlier = saved.get(sentence, []) if sentence in ruled_on or not current else []
        offers[sentence] = [*_besides(earlier, current), *current]
    write_if_changed(path, _SAVED.dump_json(offers, exclude_defaults=True))
    return offers


def _scores(ask: Ask) -> dict[str, float]:
    return {each.image_id: round(each.score, 4) for each in ask.candidates if each.score is not None}


def _besides(earlier: Sequence[PastOffer], current: Sequence[PastOffer]) -> list[PastOffer]:
    """Returns the earlier offers without the pictures that are on offer now."""
    on_offer = {image_id for each in current for image_id in each.offer.offered}
    left = []
    for past in earlier:
        offered = tuple(image_id for image_id in past.offer.offered if image_id not in on_offer)
        if offered:
            left.append(replace(past, offer=past.offer.model_copy(update={"offered": offered}), is_current=False))
    return left
