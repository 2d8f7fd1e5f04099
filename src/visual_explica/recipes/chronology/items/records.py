"""An item, the pictures that it is drawn from, and the answer that their dates give."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import combinations

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.dates.spans import Span


class Kind(StrEnum):
    """A kind is one of the five tasks. Its value is the name of the task, and of its config in a release."""

    ERA = auto()
    SORT = auto()
    EARLIER = auto()
    YEAR = auto()
    EVENT = auto()


# The number of pictures in an item. A sort across categories has one more.
SIZES = {Kind.ERA: 1, Kind.SORT: 4, Kind.EARLIER: 2, Kind.YEAR: 1, Kind.EVENT: 4}


@dataclass(frozen=True, slots=True)
class Dated:
    """This is a kept picture, as sampling sees it. `is_exact` means one year that is not called approximate."""

    image_id: str
    span: Span
    category: str
    era: str | None = None
    is_exact: bool = False
    is_color: bool = True


@dataclass(frozen=True)
class Event:
    """An event is something that happened in one year. `category` says what happened, where the text is only a name."""

    text: str
    year: int
    category: str | None = None
    license: str | None = None
    source_url: str | None = None


@dataclass(frozen=True)
class Item:
    """An item is one question with its answer. `image_ids` and `options` are in the order shown."""

    kind: Kind
    image_ids: tuple[str, ...]
    answer: str
    options: tuple[str, ...] = ()
    event: Event | None = None

    @property
    def item_id(self) -> str:
        """Returns an id that is the same for the same question, in whatever order it shows its pictures.

        An event is asked about once, so its item's id does not depend on the pictures at all.
        """
        subject = [self.event.text, self.event.category] if self.event else sorted(self.image_ids)
        return digest(self.kind, subject)[:16]


def work_out(item: Item, pictures: Sequence[Dated], min_gap: int = 1) -> str | None:
    """Returns the answer that the dates of the item's pictures give.

    It is None if they give no certain one, or if the pictures do not suit the task.
    """
    is_mixed = len({picture.category for picture in pictures}) > 1
    size = SIZES[item.kind]
    if item.kind is Kind.SORT and is_mixed:
        size += 1
    if len(pictures) != size:
        return None
    if any(one.span.gap(other.span) < min_gap for one, other in combinations(pictures, 2)):
        return None

    match item.kind:
        case Kind.ERA:
            era = pictures[0].era
            is_offered_once = item.options.count(era or "") == 1
            return era if is_offered_once and len(item.options) > 1 else None
        case Kind.SORT:
            return ",".join(_places_from_oldest(pictures))
        case Kind.EARLIER:
            if is_mixed or not all(picture.is_color for picture in pictures):
                return None
            return _places_from_oldest(pictures)[0]
        case Kind.YEAR:
            return str(pictures[0].span.first) if pictures[0].is_exact else None
        case Kind.EVENT:
            return _place_of_year(pictures, item.event.year) if item.event else None


def _places_from_oldest(pictures: Sequence[Dated]) -> list[str]:
    """Returns the pictures' places, counted from 1, from that of the oldest to that of the newest."""
    first_years = {str(place): picture.span.first for place, picture in enumerate(pictures, 1)}
    return sorted(first_years, key=lambda place: first_years[place])


def _place_of_year(pictures: Sequence[Dated], year: int) -> str | None:
    """Returns the place, counted from 1, of the picture that is from exactly this year."""
    for place, picture in enumerate(pictures, 1):
        if picture.is_exact and picture.span.first == year:
            return str(place)
    return None
