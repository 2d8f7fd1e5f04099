"""Reads the cells that a table of pairs and a table of steps have in common."""

import re
from collections.abc import Iterator

from visual_explica.core.tables import TableRow
from visual_explica.recipes.explica.pairs import normalize_sentence
from visual_explica.recipes.explica.tables import IN_SHORTCUT, SHORTCUT, VOTE_COLUMN

MAX_SENTENCE_LENGTH = 1000
PICTURE_COLUMNS = ("image_a", "image_b")

_PICTURE_HEADINGS = {
    **dict.fromkeys(("imagea", "image1", "firstimage"), "image_a"),
    **dict.fromkeys(("imageb", "image2", "secondimage"), "image_b"),
}
# How pandas and R name a column that had no heading.
_UNNAMED = re.compile(r"unnamed_[0-9]+|index_level_[0-9]+")
# These columns of ExpliCa repeat the labels, or belong to the connective that a row of its long form tests.
_EXPLICA_COLUMNS_TO_DROP = (
    "human_preferred_connective_desc", "human_preferred_connective_unrel", "relation_human", "order_human",
    "condition_human", "tested_relation", "tested_order", "tested_connective",
)  # fmt: skip
# An extra column may have none of these names, nor that of a release's column.
_RESERVED = ("config", "split", "question", "instruction", "options", "stands_for", IN_SHORTCUT)
# The ways to say whether a pair is socially challenging.
_YES = {"socially_challenging", "socially challenging", "true", "yes", "y", "x", "1"}
_NO = {"", "none", "false", "no", "n", "0"}


def read_sentence(row: TableRow, column: str) -> str:
    sentence = normalize_sentence(row.cells[column])
    if not sentence:
        raise row.error(f"{column} is empty.")
    if not any(character.isalnum() for character in sentence):
        raise row.error(f"{column} has no words: {sentence!r}.")
    if len(sentence) > MAX_SENTENCE_LENGTH:
        raise row.error(f"{column} has {len(sentence):,} characters, and the limit is {MAX_SENTENCE_LENGTH:,}.")
    return sentence


def extra_cells(row: TableRow, is_explica: bool) -> Iterator[tuple[str, str, str]]:
    """Yields each of the user's own columns: a plain name that no column of a release has, its heading, and its cell.

    A column without a heading, which holds row numbers, is left out. So are the columns of pictures.
    """
    taken = set()
    for heading, cell in row.others:
        name = plain_name(heading)
        if not name or _UNNAMED.fullmatch(name) or name in PICTURE_COLUMNS:
            continue
        if is_explica and name in _EXPLICA_COLUMNS_TO_DROP:
            continue
        while name in taken or _is_reserved(name):
            name = f"extra_{name}"
        taken.add(name)
        yield name, heading, cell


def plain_name(heading: str) -> str:
    """Returns a heading in snake_case. The other headings of the pictures' columns become image_a and image_b."""
    name = re.sub(r"\W+", "_", heading.casefold()).strip("_")
    return _PICTURE_HEADINGS.get(name.replace("_", ""), name)


def _is_reserved(column: str) -> bool:
    return column in SHORTCUT.columns or column in _RESERVED or bool(VOTE_COLUMN.fullmatch(column))


def is_socially_challenging(row: TableRow) -> bool:
    is_marked = False
    for column in ("socially_challenging", "additional_dimension"):
        mark = row[column].casefold()
        if mark in _YES:
            is_marked = True
        elif mark not in _NO:
            raise row.error(f"{column} is {row[column]!r}. Write socially_challenging or true, or leave it empty.")
    return is_marked
