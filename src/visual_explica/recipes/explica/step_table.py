"""Reads a table that has a row for each step of a sequence."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.printable import clipped
from visual_explica.core.tables import FREE_TEXT, TableRow, read_table
from visual_explica.recipes.explica.pair_table import PairTable
from visual_explica.recipes.explica.pairs import Connective, normalize_sentence
from visual_explica.recipes.explica.sequences import PICTURE_CELLS, SequenceStep, pair_up
from visual_explica.recipes.explica.table_cells import extra_cells, is_socially_challenging, plain_name, read_sentence
from visual_explica.release.credits import without_addresses
from visual_explica.video.times import seconds_in

STEP_COLUMNS = ("sequence", "step", "sentence")

_COLUMNS = {
    "sequence": ("sequence_id",),
    "step": ("step_number",),
    "sentence": (),
    "connective": (),
    "socially_challenging": ("sensitive",),
}
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]{1,2})?")
# A camera writes a date with colons.
_EXIF_DATE = re.compile(r"^([0-9]{4}):([0-9]{2}):([0-9]{2})(?= )")


def read_steps(path: Path, max_gap: int) -> PairTable:
    """Returns the pairs of steps that are at most `max_gap` apart, each in the order of time."""
    rows = read_table(path, _COLUMNS, STEP_COLUMNS, FREE_TEXT, others=True)
    by_sequence = defaultdict(list)
    for row in rows:
        name = normalize_sentence(row.cells["sequence"])
        if not name:
            raise row.error("sequence is empty. Name it in every row, also where a spreadsheet has merged the cells.")
        by_sequence[name].append(row)
    _refuse_split_sequences(by_sequence)

    sequences = {name: [_read_step(row) for row in _in_order(its_rows)] for name, its_rows in by_sequence.items()}
    pairs = pair_up(sequences, max_gap)
    if not pairs:
        raise InputError(f"{path} gives no pair. A sequence needs two steps or more, with different sentences.")
    fullest_row = max(rows, key=lambda row: len(row.others))
    columns = {name: heading for name, heading, _ in extra_cells(fullest_row, False) if name not in PICTURE_CELLS}
    wordless = ", ".join(str(row.number) for row in rows if not _has_words(row))
    notices = (f"The steps in these rows have no words, and so no pairs: {clipped(wordless)}.",) if wordless else ()
    return PairTable(pairs, is_explica=False, extra_columns=columns, notices=notices)


def _refuse_split_sequences(by_sequence: Mapping[str, list[TableRow]]) -> None:
    """A spreadsheet may capitalise a name in one row. Names so alike are two sequences only if they share a step."""
    first_spellings: dict[str, str] = {}
    for name, rows in by_sequence.items():
        first = first_spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name and set(map(_place, rows)).isdisjoint(map(_place, by_sequence[first])):
            raise rows[0].error(f"the sequence {name!r} looks like {first!r}. Spell them alike, or tell them apart.")


def _has_words(row: TableRow) -> bool:
    return any(map(str.isalnum, row.cells["sentence"]))


def _in_order(rows: list[TableRow]) -> list[TableRow]:
    placed = sorted(((_place(row), row) for row in rows), key=lambda each: each[0])
    for (place, row), (next_place, next_row) in pairwise(placed):
        if place == next_place:
            raise next_row.error(f"row {row.number} is already at step {row.cells['step']} of this sequence.")
        if place[0] != next_place[0]:
            raise next_row.error(f"its step is a date, and that of row {row.number} is not. Write them alike.")
    return [row for _, row in placed]


def _place(row: TableRow) -> tuple[bool, float]:
    """Returns whether the row's step is a date, and a number by which to sort it."""
    step = unicodedata.normalize("NFKC", row.cells["step"])
    if _NUMBER.fullmatch(step):
        return False, float(step.replace(",", "."))
    if (seconds := seconds_in(step)) is not None:
        return False, seconds
    with suppress(ValueError):
        moment = datetime.fromisoformat(_EXIF_DATE.sub(r"\1-\2-\3", step))
        return True, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise row.error(f"step is {step!r}. Write a number, a time such as 1:30, or a date such as 2024-05-01 14:30.")


def _read_step(row: TableRow) -> SequenceStep:
    word = row["connective"].casefold().strip(".,") or Connective.THEN
    if word not in (Connective.SO, Connective.THEN):
        raise row.error(f"the connective {row['connective']!r} is not so or then. It leads on from the step before.")
    extras = {name: cell for name, _, cell in extra_cells(row, False) if cell and name not in PICTURE_CELLS}
    return SequenceStep(
        read_sentence(row, "sentence") if _has_words(row) else "",
        Connective(word),
        cells={plain_name(heading): cell for heading, cell in row.others if cell},
        extras={name: without_addresses(cell) for name, cell in extras.items()},
        file=next((data for heading, data in row.files.items() if plain_name(heading) == "image"), b""),
        socially_challenging=is_socially_challenging(row),
    )
