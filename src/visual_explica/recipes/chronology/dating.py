"""Works out what a collection's rows say of a picture's date: its years, or a doubt for a person, or nothing."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from visual_explica.recipes.chronology.dates.reading import as_shown, is_no_date, read_date, read_years
from visual_explica.recipes.chronology.dates.spans import (
    DEFAULT_CIRCA_YEARS,
    DateError,
    FileDateError,
    Span,
    UnsetDateError,
    hull,
)
from visual_explica.recipes.chronology.eras import Eras


@dataclass(frozen=True, slots=True)
class Dating:
    """A dating is what is known of a picture's date.

    `text` is the date as written. `is_exact` means one year that is not called approximate. A `doubt` says why a
    person must look at the date, and then there is no span.
    """

    text: str = ""
    span: Span | None = None
    is_exact: bool = False
    doubt: str | None = None

    @classmethod
    def given(cls, text: str, span: Span) -> "Dating":
        """Returns a dating with this span, which is exact if the span is one year."""
        return cls(text, span, is_exact=span.first == span.last)

    @property
    def is_blank(self) -> bool:
        """Returns whether it says nothing: it has neither years nor a doubt."""
        return not self.span and not self.doubt


def date_picture(rows: Sequence[Mapping[str, str]], eras: Eras | None, circa: int = DEFAULT_CIRCA_YEARS) -> Dating:
    """Returns the one dating that all of a picture's rows give together.

    `rows` have the cells of each row that lists it. `eras` is the table that the user has chosen. `circa` is how
    many years "ca." means either way.
    """
    row_datings = [_date_row(row, eras, circa) for row in rows]
    datings = [dating for dating in row_datings if not dating.is_blank]
    if not datings:
        return row_datings[0] if row_datings else Dating()
    doubtful = [dating for dating in datings if dating.doubt]
    if doubtful:
        return doubtful[0]

    first = datings[0]
    conflict = first_conflict(datings)
    if conflict:
        return Dating(first.text, doubt=f"another row dates it {conflict.text!r}")
    spans = [dating.span for dating in datings if dating.span]
    if len(set(spans)) > 1:
        return Dating(first.text, hull(spans))
    return replace(first, is_exact=all(dating.is_exact for dating in datings))


def first_conflict(datings: Sequence[Dating]) -> Dating | None:
    """Returns the first dating that cannot be true together with one before it, or None if all can be true."""
    latest_start = -math.inf
    earliest_end = math.inf
    for dating in datings:
        if not dating.span:
            continue
        latest_start = max(latest_start, dating.span.first)
        earliest_end = min(earliest_end, dating.span.last)
        if latest_start > earliest_end:
            return dating
    return None


@dataclass(frozen=True)
class _DateCells:
    """The cells of one row that bear on its date. Any of them may be empty. `circa` is the width of "ca."."""

    date: str
    year_from: str
    year_to: str
    era: str
    circa: int

    @property
    def has_years(self) -> bool:
        # The Met gives an undated object the years 0 and 0.
        return self.year_from not in ("", "0") or self.year_to not in ("", "0")

    @property
    def shown(self) -> str:
        """Returns the date as people are shown it: its text, or else its years, or else its era."""
        text = as_shown(self.date)
        if text:
            return text
        if not self.has_years:
            return self.era
        if self.year_from and self.year_to and self.year_from != self.year_to:
            return f"{self.year_from} to {self.year_to}"
        return self.year_from or self.year_to


def _date_row(row: Mapping[str, str], eras: Eras | None, circa: int) -> Dating:
    """Returns the dating of one row. A refused date, or one outside the row's era, becomes a doubt."""
    cells = _DateCells(
        date=row.get("date", ""),
        year_from=row.get("year_from", ""),
        year_to=row.get("year_to", ""),
        era=row.get("era", ""),
        circa=circa,
    )
    era_span = _era_span(cells.era, eras)
    try:
        dating = _date_by_years(cells) if cells.has_years else _date_by_text(cells, era_span)
    except DateError as error:
        return Dating(cells.shown, doubt=str(error))
    if not dating.span or not era_span:
        return dating
    if dating.span.gap(era_span) > 0:
        if _has_date_and_years(cells):  # They agree, so they outvote the era.
            return dating
        return Dating(cells.shown, doubt=f"its years, {dating.span}, are not in its era, {cells.era}")
    realm = dating.span.realm or era_span.realm
    return replace(dating, span=replace(dating.span, realm=realm))


def _has_date_and_years(cells: _DateCells) -> bool:
    """Returns whether the row gives its date twice: as a text that is understood, and as two years."""
    try:
        read_date(cells.date)
    except DateError:
        return False
    return cells.has_years and bool(cells.year_from and cells.year_to)


def _date_by_text(cells: _DateCells, era_span: Span | None) -> Dating:
    """Dates a row that has no years by its text, or by its era if the text gives no date or only the file's."""
    try:
        return Dating.given(cells.shown, read_date(cells.date, cells.circa))
    except DateError as error:
        says_nothing = isinstance(error, FileDateError) or is_no_date(as_shown(cells.date))
        if not says_nothing:
            raise
    if era_span:
        return Dating(cells.era, era_span)
    if cells.era:
        raise DateError(f"its era, {cells.era}, is not known")
    return Dating(cells.shown)


def _date_by_years(cells: _DateCells) -> Dating:
    """Dates a row by its years. They win over its text, unless they are impossible or the text rules them out."""
    written: Span | None = None
    bounds: Span | None
    try:
        written = read_date(cells.date, cells.circa)
        bounds = written
    except FileDateError:
        raise  # The years were most likely copied from it.
    except UnsetDateError as error:
        if str(error.year) in (cells.year_from, cells.year_to):
            raise  # So were these.
        bounds = None
    except DateError as error:
        bounds = error.bounds

    # One end alone adds nothing to a text that is understood, but must still agree with it.
    span = _read_year_cells(cells, one_is_enough=written is not None)
    if bounds and bounds.contradicts(span):
        raise DateError(f"its years, {span}, contradict its date")
    is_one_year = span.first == span.last
    if not written:
        # A text that was not understood may call the year approximate.
        return Dating(cells.shown, span, is_exact=is_one_year and not as_shown(cells.date))
    if not (cells.year_from and cells.year_to):
        return Dating.given(cells.shown, written)
    return Dating(cells.shown, replace(span, realm=written.realm), is_exact=is_one_year and written == span)


def _read_year_cells(cells: _DateCells, *, one_is_enough: bool) -> Span:
    """Returns the range of `year_from` and `year_to`. If `one_is_enough`, an empty one takes the other's value."""
    first = cells.year_from
    last = cells.year_to
    ends = (first or last, last or first) if one_is_enough else (first, last)
    try:
        span = read_years(*ends, cells.circa)
    except DateError as error:
        raise DateError(f"its years, {first or '?'} to {last or '?'}, are refused as a range: {error}") from None
    if span.last > datetime.now(UTC).year:
        raise DateError(f"its years, {span}, end in the future")
    return span


def _era_span(name: str, eras: Eras | None) -> Span | None:
    """Returns the years of a named era, from the user's table or else by reading the name as a date."""
    span = eras.named(name) if eras else None
    if span:
        return span
    before_comma = name.partition(",")[0]  # A museum names the period first, and then adds to it.
    for text in (name, before_comma):
        with suppress(DateError):
            return read_date(text)
    return None
