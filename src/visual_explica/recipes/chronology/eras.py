"""Tables of eras. A picture has an era only if that one, and no other, holds its whole range."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import read_table
from visual_explica.evaluation.reading.vocabulary import words_of
from visual_explica.recipes.chronology.dates.periods import DYNASTIES
from visual_explica.recipes.chronology.dates.reading import read_years
from visual_explica.recipes.chronology.dates.spans import DateError, Span, hull

AUTO = "auto"

_DYNASTY_NAMES = (
    "Shang", "Zhou", "Qin", "Han", "Six Dynasties", "Sui", "Tang", "Five Dynasties", "Song", "Yuan", "Ming", "Qing"
)  # fmt: skip
# The columns of a user's table, each with the other names that it may go by.
_COLUMNS = {"name": ("era",), "year_from": ("from", "start"), "year_to": ("to", "end")}
# "1644", "-221"
_YEAR_CELL = re.compile("-?[0-9]+")
# Over a longer time than this, decades are too many to balance.
_MAX_YEARS_FOR_DECADES = 150


@dataclass(frozen=True, eq=False)
class Eras:
    """This is a table of eras, with each one's span by its name. It applies only to dates of the given `realms`."""

    spans: Mapping[str, Span]
    realms: tuple[str | None, ...] = ("china", "other", None)

    def of(self, span: Span) -> str | None:
        """Returns the name of the one era that holds the span, or None if none or several do."""
        return _only_era_holding(self, span) if span.realm in self.realms else None

    def named(self, text: str) -> Span | None:
        """Returns the span of the era with this name, whatever its case, or None if there is none."""
        for name, span in self.spans.items():
            if name.casefold() == text.casefold():
                return span
        return None


@cache
def _only_era_holding(eras: Eras, span: Span) -> str | None:
    holding = [name for name, era in eras.spans.items() if era.holds(span)]
    return holding[0] if len(holding) == 1 else None


def _century(number: int) -> tuple[str, Span]:
    """Returns the name and the span of a century. Those before the common era have negative numbers.

    Collections differ on which century a round year is in, so it is in both, and alone it has no era.
    """
    count = abs(number)
    first = max(1, 100 * count - 100)
    last = 100 * count
    if number < 0:
        return f"{_ordinal(count)} century BCE", Span(-last, -first)
    return f"{_ordinal(count)} century", Span(first, last)


def _ordinal(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


_SHIPPED = {
    "dynasties": Eras({name: DYNASTIES[name.lower()] for name in _DYNASTY_NAMES}, realms=("china", None)),
    "centuries": Eras(dict(_century(number) for number in range(-50, 22) if number != 0)),
    "decades": Eras({f"{year}s": Span(year, year + 9) for year in range(1000, 2100, 10)}),
}


def read_eras(setting: str) -> Eras | None:
    """Returns the table that `items.eras` names, which is a shipped one or a file, or None for `auto`."""
    if setting == AUTO:
        return None
    if setting in _SHIPPED:
        return _SHIPPED[setting]
    path = Path(setting)
    if not path.is_file():
        raise InputError(f"items.eras is {setting!r}, which is no file, and none of {AUTO}, {', '.join(_SHIPPED)}.")
    return _read_era_table(path)


def _read_era_table(path: Path) -> Eras:
    spans: dict[str, Span] = {}
    for row in read_table(path, _COLUMNS, ["year_from", "year_to", "name"], _YEAR_CELL):
        name = " ".join(row["name"].split())
        words = words_of(name)
        if not words or any(words == words_of(other) for other in spans):
            raise row.error("each era needs a name of its own.")
        try:
            spans[name] = read_years(row["year_from"], row["year_to"])
        except DateError as error:
            raise row.error(f"{name} has no range of years: {error}.") from None
    if len(spans) < 2:
        raise InputError(f"{path} needs two eras or more.")
    for outer, inner in permutations(spans, 2):
        if spans[outer].holds(spans[inner]):
            raise InputError(f"{path}: {inner} lies within {outer}, so a picture would have two eras. Keep one.")
    return Eras(spans)


def choose_eras(spans: Sequence[Span], released: Collection[str]) -> Eras:
    """Returns the shipped table that fits pictures with these spans.

    A table whose names have been `released` comes first, so that more pictures change no item.
    """
    # Nobody has said that these pictures are Chinese, so a European painting of 1700 must not become Qing.
    dynasties = Eras(_SHIPPED["dynasties"].spans, realms=("china",))
    for eras in (dynasties, _SHIPPED["centuries"], _SHIPPED["decades"]):
        if any(name in eras.spans for name in released):
            return eras
    dated_by_dynasty = sum(span.realm == "china" for span in spans)
    if dated_by_dynasty > len(spans) / 2:
        return dynasties
    if spans:
        whole = hull(spans)
        if whole.last - whole.first <= _MAX_YEARS_FOR_DECADES:
            return _SHIPPED["decades"]
    return _SHIPPED["centuries"]
