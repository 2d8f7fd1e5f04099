"""Reads a table of events, and keeps those that have one sure year and do not give it away."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import read_table
from visual_explica.core.templates import web_link
from visual_explica.recipes.chronology.dating import date_picture
from visual_explica.recipes.chronology.items.records import Event
from visual_explica.recipes.chronology.reasons import Omission

_COLUMNS = {
    "text": ("event", "description"),
    "date": (),
    "year": (),
    "category": (),
    "license": ("licence",),
    "source_url": ("source", "url"),
}
# A year this close to the event's narrows the choice down. One further off is a name, as in Flight 1549.
_TELLING_YEARS = 10
_CHINESE_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")


@dataclass(frozen=True)
class Events:
    usable: Sequence[Event] = ()
    dropped: Counter[Omission] = field(default_factory=Counter)


def read_events(path: Path) -> Events:
    lines = read_table(path, _COLUMNS, ["text"], re.compile("(?!)"))
    if not lines or not {"date", "year"} & lines[0].cells.keys():
        raise InputError(f"{path} needs the columns text, and date or year, and a row for each event.")
    dropped, by_wording = Counter[Omission](), defaultdict(list)
    for line in lines:
        if not (text := " ".join(unicodedata.normalize("NFC", line["text"]).split())):
            raise line.error("text is empty.")
        # "May 4" beside a year says nothing against it.
        date = "" if line["year"] and re.fullmatch(r"[^\W\d]+\.? \d\d?|\d\d? [^\W\d]+", line["date"]) else line["date"]
        dating = date_picture([{"date": date, "year_from": line["year"], "year_to": line["year"]}], None)
        if not dating.span or not dating.is_exact:
            dropped[Omission.NOT_ONE_YEAR] += 1
        elif gives_year_away(f"{text} {line['category']}", dating.span.first):
            dropped[Omission.YEAR_IN_TEXT] += 1
        else:
            more = line["category"] or None, line["license"] or None, web_link(line["source_url"])
            by_wording[text.casefold(), line["category"].casefold()].append(Event(text, dating.span.first, *more))
    # The same words for two years have no one answer.
    usable = [same[0] for same in by_wording.values() if len({each.year for each in same}) == 1]
    dropped[Omission.REPEATED] = sum(map(len, by_wording.values())) - len(usable)
    return Events(usable, +dropped)


def gives_year_away(text: str, year: int) -> bool:
    """As "the 1973 oil crisis" does, and "Expo 67", "the 1960s" and "the '60s"."""
    plain, year = unicodedata.normalize("NFKC", text).translate(_CHINESE_DIGITS), abs(year)
    numbers = re.findall(r"([0-9]+)('?s\b)?", plain)
    return any(
        (len(digits) >= len(str(year)) and abs(int(digits[:8]) - year) <= _TELLING_YEARS)
        or (len(digits) == 8 and digits.startswith(str(year)))
        or digits == f"{year % 100 // 10 * 10 if is_decade else year % 100:02}"
        for digits, is_decade in numbers
    )
