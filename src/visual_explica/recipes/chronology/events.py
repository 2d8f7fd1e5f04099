"""Reads a table of events, and keeps those that have one sure year and do not give it away."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import FREE_TEXT, TableRow, read_table
from visual_explica.core.templates import web_link
from visual_explica.recipes.chronology.dating import date_picture
from visual_explica.recipes.chronology.items.records import Event
from visual_explica.recipes.chronology.reasons import Omission

# The table's columns, each with the other names that it may go by.
_COLUMNS = {
    "text": ("event", "description"),
    "date": (),
    "year": (),
    "category": (),
    "license": ("licence",),
    "source_url": ("source", "url"),
}
# "May 4", "4 May"
_DAY_WITHOUT_YEAR = re.compile(r"[^\W\d]+\.? \d\d?|\d\d? [^\W\d]+")
# "1973", "1960s", "60's". The groups are the digits, and the ending of a decade.
_NUMBER = re.compile(r"([0-9]+)('?s\b)?")
# A year this close to the event's narrows the choice down. One further off is a name, as in Flight 1549.
_TELLING_YEARS = 10
_CHINESE_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")


@dataclass(frozen=True)
class Events:
    """These are a table's usable events, and the counts of the others by why they were dropped."""

    usable: Sequence[Event] = ()
    dropped: Counter[Omission] = field(default_factory=Counter)


def read_events(path: Path) -> Events:
    """Returns the events of a table, or raises an `InputError` if it lacks the columns, rows or texts."""
    rows = read_table(path, _COLUMNS, ["text"], FREE_TEXT)
    if not rows or ("date" not in rows[0].cells and "year" not in rows[0].cells):
        raise InputError(f"{path} needs the columns text, and date or year, and a row for each event.")
    dropped: Counter[Omission] = Counter()
    by_wording = defaultdict(list)
    for row in rows:
        event = _read_event(row)
        if isinstance(event, Omission):
            dropped[event] += 1
        else:
            by_wording[event.text.casefold(), row["category"].casefold()].append(event)

    usable = []
    for repeats in by_wording.values():
        # The same words for two years have no one answer, so then the first is dropped too.
        if len({event.year for event in repeats}) == 1:
            usable.append(repeats.pop(0))
        if repeats:
            dropped[Omission.REPEATED] += len(repeats)
    return Events(usable, dropped)


def gives_year_away(text: str, year: int) -> bool:
    """Returns whether the text tells the year, as "the 1973 oil crisis", "Expo 67", "the 1960s" and "the '60s" do."""
    plain = unicodedata.normalize("NFKC", text).translate(_CHINESE_DIGITS)
    numbers = _NUMBER.findall(plain)
    return any(_number_tells(abs(year), digits, is_decade=bool(ending)) for digits, ending in numbers)


def _number_tells(year: int, digits: str, *, is_decade: bool) -> bool:
    is_near = len(digits) >= len(str(year)) and abs(int(digits[:8]) - year) <= _TELLING_YEARS
    is_compact_date = len(digits) == 8 and digits.startswith(str(year))  # As in 19731017.
    last_two_digits = year % 100 // 10 * 10 if is_decade else year % 100
    return is_near or is_compact_date or digits == f"{last_two_digits:02}"


def _read_event(row: TableRow) -> Event | Omission:
    """Returns the row's event, or why it is left out."""
    text = " ".join(unicodedata.normalize("NFC", row["text"]).split())
    if not text:
        raise row.error("text is empty.")
    year = _exact_year(row)
    if year is None:
        return Omission.NOT_ONE_YEAR
    if gives_year_away(f"{text} {row['category']}", year):
        return Omission.YEAR_IN_TEXT
    return Event(
        text=text,
        year=year,
        category=row["category"] or None,
        license=row["license"] or None,
        source_url=web_link(row["source_url"]),
    )


def _exact_year(row: TableRow) -> int | None:
    """Returns the one sure year of the row's `date` and `year`, which are read as those of a picture are."""
    date = row["date"]
    if row["year"] and _DAY_WITHOUT_YEAR.fullmatch(date):  # "May 4" beside a year says nothing against it.
        date = ""
    dating = date_picture([{"date": date, "year_from": row["year"], "year_to": row["year"]}], eras=None)
    return dating.span.first if dating.span and dating.is_exact else None
