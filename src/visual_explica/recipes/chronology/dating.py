"""What a collection's rows say of a picture's date: its years, or a doubt for a person, or nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from visual_explica.recipes.chronology.dates.reading import as_shown, is_no_date, read_date, read_years
from visual_explica.recipes.chronology.dates.spans import DateError, FileDateError, Span, hull
from visual_explica.recipes.chronology.eras import Eras


@dataclass(frozen=True, slots=True)
class Dating:
    """`text` is as written. `is_exact` means one year that is not called approximate. With a `doubt` it has no span."""

    text: str = ""
    span: Span | None = None
    is_exact: bool = False
    doubt: str | None = None

    @classmethod
    def given(cls, text: str, span: Span) -> "Dating":
        return cls(text, span, span.first == span.last)

    @property
    def is_blank(self) -> bool:
        return not self.span and not self.doubt


def date_picture(rows: Sequence[Mapping[str, str]], eras: Eras | None) -> Dating:
    """`rows` have the cells of each row that lists it. `eras` is the table that the user has chosen."""
    datings = [_date_row(row, eras) for row in rows] or [Dating()]
    said = [each for each in datings if not each.is_blank] or datings
    if doubtful := next((each for each in said if each.doubt), None):
        return doubtful
    if other := first_conflict(said):
        return replace(said[0], span=None, is_exact=False, doubt=f"another row dates it {other.text!r}")
    if len({each.span for each in said}) > 1:
        return Dating(said[0].text, hull(each.span for each in said if each.span))
    return replace(said[0], is_exact=all(each.is_exact for each in said))


def first_conflict(datings: Sequence[Dating]) -> Dating | None:
    """The first that cannot be true together with one before it."""
    first, last = -float("inf"), float("inf")
    for each in datings:
        if each.span:
            first, last = max(first, each.span.first), min(last, each.span.last)
        if first > last:
            return each
    return None


def _date_row(cells: Mapping[str, str], eras: Eras | None) -> Dating:
    text, first, last, era_name = (cells.get(role, "") for role in ("date", "year_from", "year_to", "era"))
    years = (first, last) if {first, last} - {"", "0"} else None  # The Met gives an undated object the years 0 and 0.
    shown = as_shown(text) or " to ".join(dict.fromkeys(filter(None, years or ()))) or era_name
    era = _era_span(era_name, eras)
    try:
        dating = _with_years(shown, text, *years) if years else _from_text(shown, text, era_name, era)
    except DateError as error:
        return Dating(shown, doubt=str(error))
    if not dating.span or not era:
        return dating
    if dating.span.gap(era) > 0:
        return Dating(shown, doubt=f"its years, {dating.span}, are not in its era, {era_name}")
    return replace(dating, span=replace(dating.span, realm=dating.span.realm or era.realm))


def _from_text(shown: str, text: str, era_name: str, era: Span | None) -> Dating:
    try:
        return Dating.given(shown, read_date(text))
    except DateError as error:
        if not isinstance(error, FileDateError) and not is_no_date(as_shown(text)):
            raise
    if era_name and not era:
        raise DateError(f"its era, {era_name}, is not known")
    return Dating(era_name, era) if era else Dating(shown)


def _with_years(shown: str, text: str, first: str, last: str) -> Dating:
    """Supplied years win, unless they are impossible or the text rules them out."""
    written: Span | None = None
    bounds: Span | None
    try:
        bounds = written = read_date(text)
    except FileDateError:
        raise  # The years were most likely copied from it.
    except DateError as error:
        bounds = error.bounds
    try:
        # One end alone adds nothing to a text that is understood, but must still agree with it.
        span = read_years(first or last, last or first) if written else read_years(first, last)
    except DateError as error:
        raise DateError(f"its years, {first or '?'} to {last or '?'}, are refused as a range: {error}") from None
    if span.last > datetime.now(UTC).year:
        raise DateError(f"its years, {span}, end in the future")
    if bounds and bounds.contradicts(span):
        raise DateError(f"its years, {span}, contradict its date")
    if written and not (first and last):
        return Dating.given(shown, written)
    is_exact = span.first == span.last and (written == span if written else not as_shown(text))
    return Dating(shown, replace(span, realm=written.realm if written else None), is_exact)


def _era_span(name: str, eras: Eras | None) -> Span | None:
    if span := eras.named(name) if eras else None:
        return span
    for text in (name, name.partition(",")[0]):  # A museum names the period first, and then adds to it.
        with suppress(DateError):
            return read_date(text)
    return None
