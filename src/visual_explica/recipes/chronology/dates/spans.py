"""A range of years that surely holds a date."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Span:
    """Both ends count, and years before the common era are negative.

    `realm` says whether the date was given by a Chinese dynasty, or by a state that ruled beside one.
    """

    first: int
    last: int
    realm: Literal["china", "other"] | None = field(default=None, compare=False)

    def __str__(self) -> str:
        first, last = (f"{-year} BCE" if year < 0 else str(year) for year in (self.first, self.last))
        return first if first == last else f"{first} to {last}"

    @property
    def as_date(self) -> str:
        """Text that is read as this span again."""
        ends = (f"{abs(year)}{' BCE' if year < 0 else ' CE' * (self.first < 1000)}" for year in (self.first, self.last))
        return " to ".join(dict.fromkeys(ends))

    def holds(self, other: "Span") -> bool:
        return self.first <= other.first and other.last <= self.last

    def gap(self, other: "Span") -> int:
        """The fewest years that can lie between them. Not positive if they overlap."""
        return max(other.first - self.last, self.first - other.last)

    def contradicts(self, other: "Span") -> bool:
        """Two ranges that share only a boundary, as neighbouring centuries do, are not one date."""
        return self.gap(other) > 0 or (self.gap(other) == 0 and self.first < self.last and other.first < other.last)


class DateError(ValueError):
    """`bounds` is what the text does say, if it is open at one end."""

    def __init__(self, problem: str, bounds: Span | None = None) -> None:
        super().__init__(problem)
        self.bounds = bounds


def hull(spans: Iterable[Span]) -> Span:
    every = list(spans)
    realms = {each.realm for each in every}
    realm: Literal["china", "other"] | None = "other" if "other" in realms else "china" if "china" in realms else None
    return Span(min(each.first for each in every), max(each.last for each in every), realm)


def between(start: Span, end: Span) -> Span:
    if start.first > end.last or (start.first == end.last and start.last > end.last > end.first):
        raise DateError("it runs backwards")
    return hull([start, end])


def roughly(span: Span) -> Span:
    """Museums give "ca." up to ten years either way in recent centuries, and more the older an object is."""

    def margin(year: int) -> int:
        return 10 if year >= 1000 else 25 if year > -1000 else 100

    return Span(span.first - margin(span.first) or -1, span.last + margin(span.last) or 1, span.realm)


class FileDateError(DateError):
    def __init__(self) -> None:
        super().__init__("it is the date of an upload or a scan")
