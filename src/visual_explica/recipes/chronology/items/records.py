"""An item, the pictures that it is drawn from, and the answer that their dates give."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import combinations

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.dates.spans import Span


class Kind(StrEnum):
    """The names of the tasks, and of their configs."""

    ERA = auto()
    SORT = auto()
    EARLIER = auto()
    YEAR = auto()
    EVENT = auto()


# Pictures in an item. A sort across categories has one more.
SIZES = {Kind.ERA: 1, Kind.SORT: 4, Kind.EARLIER: 2, Kind.YEAR: 1, Kind.EVENT: 4}


@dataclass(frozen=True, slots=True)
class Dated:
    """A kept picture. `is_exact` means one year that is not called approximate."""

    image_id: str
    span: Span
    category: str
    era: str | None = None
    is_exact: bool = False
    is_color: bool = True


@dataclass(frozen=True)
class Event:
    """`category` says what happened, where the text is only a name."""

    text: str
    year: int
    category: str | None = None
    license: str | None = None
    source_url: str | None = None


@dataclass(frozen=True)
class Item:
    """`image_ids` and `options` are in the order shown."""

    kind: Kind
    image_ids: tuple[str, ...]
    answer: str
    options: tuple[str, ...] = ()
    event: Event | None = None

    @property
    def item_id(self) -> str:
        """The same for the same question in any order. An event is asked once, whatever the pictures."""
        subject = [self.event.text, self.event.category] if self.event else sorted(self.image_ids)
        return digest(self.kind, subject)[:16]


def work_out(item: Item, pictures: Sequence[Dated], min_gap: int = 1) -> str | None:
    """The answer that the dates give. None if they give no certain one, or the pictures do not suit the task."""
    is_mixed = len({each.category for each in pictures}) > 1
    if len(pictures) != SIZES[item.kind] + (item.kind is Kind.SORT and is_mixed):
        return None
    if any(one.span.gap(other.span) < min_gap for one, other in combinations(pictures, 2)):
        return None
    order = [str(place) for place, _ in sorted(enumerate(pictures, 1), key=lambda each: each[1].span.first)]
    match item.kind:
        case Kind.ERA:
            return pictures[0].era if item.options.count(pictures[0].era or "") == 1 < len(item.options) else None
        case Kind.SORT:
            return ",".join(order)
        case Kind.EARLIER:
            return order[0] if all(each.is_color for each in pictures) and not is_mixed else None
        case Kind.YEAR:
            return str(pictures[0].span.first) if pictures[0].is_exact else None
        case Kind.EVENT:
            years = [each.span.first if each.is_exact else None for each in pictures]
            return str(years.index(item.event.year) + 1) if item.event and item.event.year in years else None
