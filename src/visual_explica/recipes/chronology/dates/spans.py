"""A range of years that surely holds a date, and the errors with which a date is refused."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

Realm = Literal["china", "other"]

DEFAULT_CIRCA_YEARS = 10
# How many years "ca." means either way. `read_date` sets it for the length of one call.
circa_years: ContextVar[int] = ContextVar("circa_years", default=DEFAULT_CIRCA_YEARS)


@dataclass(frozen=True)
class Span:
    """A span is a range of years. Both ends count, and years before the common era are negative.

    `realm` is "china" if the date was given by a Chinese dynasty, and "other" if it was given by a state that ruled
    beside one. It plays no part in comparisons.
    """

    first: int
    last: int
    realm: Realm | None = field(default=None, compare=False)

    def __str__(self) -> str:
        if self.first == self.last:
            return _year_text(self.first)
        return f"{_year_text(self.first)} to {_year_text(self.last)}"

    @property
    def as_date(self) -> str:
        """Returns a text that `read_date` reads as this span again."""
        # Without "CE", a short number may not be read as a year.
        suffix = " CE" if self.first < 1000 else ""
        if self.first == self.last:
            return _year_text(self.first, suffix)
        return f"{_year_text(self.first, suffix)} to {_year_text(self.last, suffix)}"

    def holds(self, other: "Span") -> bool:
        """Returns whether the other span lies wholly within this one."""
        return self.first <= other.first and other.last <= self.last

    def gap(self, other: "Span") -> int:
        """Returns the fewest years that can lie between the two spans, which is not positive if they overlap."""
        return max(other.first - self.last, self.first - other.last)

    def contradicts(self, other: "Span") -> bool:
        """Returns whether the two spans cannot be the same date.

        That includes two ranges that share only a boundary year, as neighbouring centuries do.
        """
        gap = self.gap(other)
        both_are_ranges = self.first < self.last and other.first < other.last
        return gap > 0 or (gap == 0 and both_are_ranges)


def _year_text(year: int, common_era_suffix: str = "") -> str:
    return f"{-year} BCE" if year < 0 else f"{year}{common_era_suffix}"


class DateError(ValueError):
    """A date was refused, and the message says why. If it is open at one end, `bounds` is what it does say."""

    def __init__(self, problem: str, bounds: Span | None = None) -> None:
        super().__init__(problem)
        self.bounds = bounds


class FileDateError(DateError):
    """A date was refused because it tells when the file was made, and not the picture."""

    def __init__(self) -> None:
        super().__init__("it is the date of an upload or a scan")


class UnsetDateError(DateError):
    """A date was refused because it stands for no date. `year` is the one that it seems to give."""

    def __init__(self, year: int) -> None:
        super().__init__("it is what a clock or a database says when it has no date")
        self.year = year


def hull(spans: Iterable[Span]) -> Span:
    """Returns the shortest span that holds all of these. Of their realms, "other" wins over "china"."""
    listed = list(spans)
    realms = {span.realm for span in listed}
    realm: Realm | None = None
    if "other" in realms:
        realm = "other"
    elif "china" in realms:
        realm = "china"
    return Span(min(span.first for span in listed), max(span.last for span in listed), realm)


def between(start: Span, end: Span) -> Span:
    """Returns the span that runs from `start` to `end`, or raises a `DateError` if they are the wrong way round."""
    # "19th to 18th century" runs backwards too, although the two share the year 1800.
    meet_backwards = start.first == end.last and start.last > end.last > end.first
    if start.first > end.last or meet_backwards:
        raise DateError("it runs backwards")
    return hull([start, end])


def roughly(span: Span) -> Span:
    """Returns the span widened by as much as "ca." may mean."""
    first = span.first - _circa_margin(span.first)
    last = span.last + _circa_margin(span.last)
    return Span(first or -1, last or 1, span.realm)  # There is no year 0.


def _circa_margin(year: int) -> int:
    """Returns the years that "ca." means either way. Museums give it more, the older an object is."""
    if year >= 1000:
        return circa_years.get()
    return max(circa_years.get(), 25 if year > -1000 else 100)
