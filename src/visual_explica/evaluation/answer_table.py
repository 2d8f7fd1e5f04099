"""Reads answers that were produced elsewhere, by a model or by people."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.printed_tables import FORMULA_GUARD
from visual_explica.core.tables import MissingColumnError, TableRow, read_table
from visual_explica.evaluation import crowd_tables
from visual_explica.evaluation.scoring import Reply, failed_reply, served_reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

# Each column, with the other headings that it may have.
_COLUMNS = {
    "item_id": (),
    "answer": ("reply",),
    "condition": (),
    "error": (),
    "rater": (),
    "finish_reason": ("stop_reason",),
    **crowd_tables.PLATFORM_COLUMNS,
}
# An error object, saved in place of the reply: {"error": {"message": ...}}
_ERROR_OBJECT = re.compile(r"""\{\s*["']error["']\s*:\s*(?!null|None|false|""|'')\S""")
_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?(e[+-]?[0-9]+)?", re.IGNORECASE)
# Excel keeps this many significant digits of a number.
_EXCEL_DIGITS = 15
# A spreadsheet's largest number has 309 digits, so a cell this long did not come from one.
_MAX_NUMBER_LENGTH = 400
# All that follows the "e" in an id is read as its exponent, which may be far beyond Decimal's default limit.
_MAX_EXPONENT = 999_999_999_999_999_999


class UnknownIdsError(InputError):
    """A table answers none of a task's items. `ids` are those that it has in their place."""

    def __init__(self, message: str, ids: Collection[str]) -> None:
        super().__init__(message)
        self.ids = set(ids)


def read_answer_table(path: Path, task: Task, rows: Sequence[Row]) -> list[Reply]:
    """Returns a reply for each row of the table at `path`. `rows` are the task's rows in the release.

    A release's row that has a condition is named by item_id and condition, or by its key in place of item_id. Any text
    in the `error` column marks a failed request. With a `rater` column, each rater may answer each row.
    """
    finder = _KeyFinder(task, rows)
    table_rows = _read_rows(path, finder.keys)
    has_raters = any(
        table_row["rater"] or table_row["WorkerId"] or table_row["PROLIFIC_PID"] for table_row in table_rows
    )
    if has_raters:
        table_rows = crowd_tables.counted_rows(table_rows)
    id_cells = {table_row["item_id"] for table_row in table_rows}
    restored_ids = _restore_ids(id_cells, known_ids=finder.item_ids | finder.keys)

    replies = []
    first_row_numbers: dict[tuple[str, str], int] = {}  # By key and rater.
    for table_row in table_rows:
        item_id = restored_ids.get(table_row["item_id"], table_row["item_id"])
        if not item_id:
            raise table_row.error("item_id is empty.")
        rater = crowd_tables.rater_of(table_row) if has_raters else ""
        if has_raters and not rater:
            raise table_row.error("rater is empty.")
        key = finder.find(item_id, table_row)

        first_row_number = first_row_numbers.setdefault((key, rater.casefold()), table_row.number)
        # A model may rate a row several times, and a spreadsheet may have turned several ids into one number.
        is_model_rating = not task.target and not rater
        is_unrestored_number = key not in finder.keys and _NUMBER.fullmatch(key)
        if first_row_number != table_row.number and not is_model_rating and not is_unrestored_number:
            by_rater = f" by {rater}" if has_raters else ""
            raise table_row.error(f"{item_id} already has an answer{by_rater}, in row {first_row_number}.")
        replies.append(_reply(table_row, key, rater.casefold() or None))

    _require_an_answer(path, task, replies, finder.keys)
    if has_raters:
        crowd_tables.refuse_button_numbers(path, task, rows, replies)
    return replies


def _read_rows(path: Path, keys: Collection[str]) -> list[TableRow]:
    """Reads our own layout, or else MTurk's or Qualtrics'."""
    try:
        return read_table(path, _COLUMNS, ["item_id", "answer"], crowd_tables.ITEM_ID)
    except MissingColumnError:
        rows = crowd_tables.read_mturk(path) or crowd_tables.read_qualtrics(path, keys)
        if rows is None:
            raise
        return rows


class _KeyFinder:
    """Finds the key of the release's row that a row of the table answers."""

    def __init__(self, task: Task, rows: Sequence[Row]) -> None:
        self._task_name = task.name
        self._keys_by_id_and_condition = {(row["item_id"], row.get("condition", "")): row["key"] for row in rows}
        self._conditions = list(dict.fromkeys(row["condition"] for row in rows if row.get("condition")))
        self.item_ids: set[str] = {row["item_id"] for row in rows}
        self.keys: set[str] = set(self._keys_by_id_and_condition.values())

    def find(self, item_id: str, table_row: TableRow) -> str:
        """Returns the key for an item in the table row's condition. Any other id is taken to be a key already."""
        if item_id not in self.item_ids or item_id in self.keys:
            return item_id
        condition = table_row["condition"].casefold() if self._conditions else ""
        if (item_id, condition) not in self._keys_by_id_and_condition:
            choices = f"{', '.join(self._conditions[:-1])} or {self._conditions[-1]}"
            raise table_row.error(f"a {self._task_name} answer needs a condition: {choices}.")
        return str(self._keys_by_id_and_condition[item_id, condition])


def _reply(table_row: TableRow, key: str, rater: str | None) -> Reply:
    if table_row["error"]:
        return failed_reply(key, table_row["error"], rater)
    if _ERROR_OBJECT.match(table_row["answer"]):
        return failed_reply(key, table_row["answer"], rater)
    answer = FORMULA_GUARD.sub("", table_row["answer"])  # Our own submissions have it.
    return replace(served_reply(key, answer, table_row["finish_reason"]), rater=rater)


def _require_an_answer(path: Path, task: Task, replies: Sequence[Reply], known_keys: set[str]) -> None:
    """Raises InputError if every reply has failed or belongs to no row of the release."""
    if any(reply.key in known_keys and not reply.is_failure for reply in replies):
        return
    message = f"{path} answers no item of the task {task.name}."
    unknown_keys = [reply.key for reply in replies if reply.key not in known_keys]
    if unknown_keys:
        message += f" Its ids, such as {unknown_keys[0]!r}, are not this release's."
    raise UnknownIdsError(message, unknown_keys)


def _restore_ids(cells: Collection[str], known_ids: set[str]) -> dict[str, str]:
    """Returns the id that each altered cell stands for: one in another case, or one that was turned into a number.

    A spreadsheet takes an id of digits, or of digits and one "e", for a number, and keeps only some of its digits. Such
    a cell is restored if exactly one id fits it.
    """
    numeric_ids = {known_id: Decimal(known_id) for known_id in known_ids if _NUMBER.fullmatch(known_id)}
    restored = {}
    restored_numbers = 0
    for cell in cells:
        if cell.lower() in known_ids:
            if cell not in known_ids:
                restored[cell] = cell.lower()
        elif _NUMBER.fullmatch(cell) and len(cell) < _MAX_NUMBER_LENGTH:
            fitting = _ids_that_round_to(cell, numeric_ids)
            if len(fitting) == 1:
                restored[cell] = fitting[0]
                restored_numbers += 1
            elif fitting:
                log.warning("A spreadsheet has made %s of an id, and it could be %s.", cell, " or ".join(fitting))
    if restored_numbers:
        log.warning(
            "A spreadsheet had turned %d of the ids into numbers. Each fits one id, and is scored as that.",
            restored_numbers,
        )
    return restored


def _ids_that_round_to(cell: str, numeric_ids: Mapping[str, Decimal]) -> list[str]:
    """Returns the ids that a spreadsheet could have saved as the number in this cell, sorted."""
    number = Decimal(cell.replace(",", "."))
    precision = min(len(number.as_tuple().digits), _EXCEL_DIGITS)
    rounded = Context(precision, Emax=_MAX_EXPONENT).plus(number)
    return sorted(known_id for known_id, value in numeric_ids.items() if rounded in _roundings(value, precision))


def _roundings(number: Decimal, precision: int) -> list[Decimal]:
    """Returns what a spreadsheet may make of a number, at this many significant digits.

    Excel rounds the digits that it does not show, and cuts off those that it cannot hold.
    """
    modes = [ROUND_HALF_UP, ROUND_HALF_EVEN]
    if precision == _EXCEL_DIGITS:
        modes.append(ROUND_DOWN)
    return [Context(precision, mode, Emax=_MAX_EXPONENT).plus(number) for mode in modes]
