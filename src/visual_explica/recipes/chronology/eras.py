"""Tables of eras. A picture has an era only if that one, and no other, holds its whole range."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import read_table
from visual_explica.evaluation.reading import words_of
from visual_explica.recipes.chronology.dates.periods import DYNASTIES
from visual_explica.recipes.chronology.dates.reading import read_years
from visual_explica.recipes.chronology.dates.spans import DateError, Span, hull

AUTO = "auto"

_DYNASTIES = (
    "Shang", "Zhou", "Qin", "Han", "Six Dynasties", "Sui", "Tang", "Five Dynasties", "Song", "Yuan", "Ming", "Qing"
)  # fmt: skip
_COLUMNS = {"name": ("era",), "year_from": ("from", "start"), "year_to": ("to", "end")}
# Over a longer time than this, decades are too many to balance.
_MAX_YEARS_FOR_DECADES = 150


@dataclass(frozen=True, eq=False)
class Eras:
    """With `realms`, they are only for dates of those realms."""

    spans: Mapping[str, Span]
    realms: Collection[str | None] = ("china", "other", None)

    def of(self, span: Span) -> str | None:
        return _holder(self, span) if span.realm in self.realms else None

    def named(self, text: str) -> Span | None:
        return next((span for name, span in self.spans.items() if name.casefold() == text.casefold()), None)


@cache
def _holder(eras: Eras, span: Span) -> str | None:
    holding = [name for name, era in eras.spans.items() if era.holds(span)]
    return holding[0] if len(holding) == 1 else None


def _century(number: int) -> tuple[str, Span]:
    """Collections differ on which century a round year is in, so it is in both, and alone has no era."""
    count = abs(number)
    suffix = "th" if count % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(count % 10, "th")
    first, last = max(1, 100 * count - 100), 100 * count
    if number < 0:
        return f"{count}{suffix} century BCE", Span(-last, -first)
    return f"{count}{suffix} century", Span(first, last)


_SHIPPED = {
    "dynasties": Eras({name: DYNASTIES[name.lower()] for name in _DYNASTIES}, ("china", None)),
    "centuries": Eras(dict(_century(number) for number in range(-50, 22) if number)),
    "decades": Eras({f"{year}s": Span(year, year + 9) for year in range(1000, 2100, 10)}),
}


def read_eras(setting: str) -> Eras | None:
    """None for `auto`."""
    if setting == AUTO or setting in _SHIPPED:
        return _SHIPPED.get(setting)
    if not (path := Path(setting)).is_file():
        raise InputError(f"items.eras is {setting!r}, which is no file, and none of {AUTO}, {', '.join(_SHIPPED)}.")
    spans: dict[str, Span] = {}
    for line in read_table(path, _COLUMNS, ["year_from", "year_to", "name"], re.compile("-?[0-9]+")):
        name = " ".join(line["name"].split())
        if not words_of(name) or words_of(name) in map(words_of, spans):
            raise line.error("each era needs a name of its own.")
        try:
            spans[name] = read_years(line["year_from"], line["year_to"])
        except DateError as error:
            raise line.error(f"{name} has no range of years: {error}.") from None
    if len(spans) < 2:
        raise InputError(f"{path} needs two eras or more.")
    for outer, inner in permutations(spans, 2):
        if spans[outer].holds(spans[inner]):
            raise InputError(f"{path}: {inner} lies within {outer}, so a picture would have two eras. Keep one.")
    return Eras(spans)


def choose_eras(spans: Sequence[Span], released: Collection[str]) -> Eras:
    """The table whose names have been `released`, so that more pictures change no item, or else the one that fits."""
    # Nobody has said that these pictures are Chinese, so a European painting of 1700 must not become Qing.
    dynasties = Eras(_SHIPPED["dynasties"].spans, ("china",))
    for eras in (dynasties, _SHIPPED["centuries"], _SHIPPED["decades"]):
        if any(name in eras.spans for name in released):
            return eras
    if 2 * sum(span.realm == "china" for span in spans) > len(spans):
        return dynasties
    is_short = spans and (whole := hull(spans)).last - whole.first <= _MAX_YEARS_FOR_DECADES
    return _SHIPPED["decades" if is_short else "centuries"]
