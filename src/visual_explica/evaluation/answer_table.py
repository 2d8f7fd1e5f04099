"""Reads answers that were produced elsewhere, by a model or by people."""

import logging
import re
from collections.abc import Collection, Sequence
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import TableRow, read_table
from visual_explica.evaluation.scoring import Outcome, Reply, failed_reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

_COLUMNS = {
    "item_id": (),
    "answer": ("reply",),
    "condition": (),
    "error": (),
    "rater": (),
    "finish_reason": ("stop_reason",),
}
_ITEM_ID = re.compile("[0-9a-f]{16}")
_STOPS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), Outcome.TRUNCATED),
    **dict.fromkeys(("content_filter", "safety", "prohibited_content", "refusal"), Outcome.BLOCKED),
}
_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?(e[+-]?[0-9]+)?", re.IGNORECASE)
_EXCEL_DIGITS = 15


def read_answer_table(path: Path, task: Task, rows: Sequence[Row]) -> list[Reply]:
    """A row that has a condition is named by item_id and condition, or by its key in place of item_id.

    Any text in the `error` column marks a failed request. With a `rater` column, each rater may answer each row.
    """
    keys = {(row["item_id"], row.get("condition", "")): row["key"] for row in rows}
    item_ids = {item_id for item_id, _ in keys}
    conditions = [condition for condition in dict.fromkeys(condition for _, condition in keys) if condition]
    lines = read_table(path, _COLUMNS, ["item_id", "answer"], _ITEM_ID)
    restored = _restore_ids({line["item_id"] for line in lines}, {*item_ids, *keys.values()})
    has_raters = any(line["rater"] for line in lines)
    replies: list[Reply] = []
    seen: dict[tuple[str, str], int] = {}
    for line in lines:
        item_id, rater = restored.get(line["item_id"], line["item_id"]), line.cells.get("rater", "") * has_raters
        condition = line["condition"].casefold() if conditions else ""
        if not item_id or (has_raters and not rater):
            raise line.error(f"{'rater' if item_id else 'item_id'} is empty.")
        if item_id in item_ids and (item_id, condition) not in keys:
            named = f"{', '.join(conditions[:-1])} or {conditions[-1]}"
            raise line.error(f"a {task.name} answer needs a condition: {named}.")
        key = keys.get((item_id, condition), item_id)
        is_repeated = seen.setdefault(asked := (key, rater.casefold()), line.number) != line.number
        if is_repeated and (task.target or rater) and (key in keys.values() or not _NUMBER.fullmatch(key)):
            raise line.error(f"{item_id} already has an answer{f' by {rater}' * has_raters}, in row {seen[asked]}.")
        replies.append(_reply(line, key, rater.casefold() or None))
    if not (known := set(keys.values())).intersection(
        reply.key for reply in replies if reply.text is not None or reply.stop
    ):
        unknown = "".join(
            [f" Its ids, such as {e.key!r}, are not this release's." for e in replies if e.key not in known][:1]
        )
        raise InputError(f"{path} answers no item of the task {task.name}.{unknown}")
    return replies


def _reply(line: TableRow, key: str, rater: str | None) -> Reply:
    if line["error"]:
        return failed_reply(key, line["error"], rater)
    return Reply(key, line["answer"], _STOPS.get(line["finish_reason"].casefold()), rater)


def _restore_ids(cells: Collection[str], known: set[str]) -> dict[str, str]:
    """A spreadsheet takes an id of digits, or of digits and one e, for a number, and keeps few of its digits."""
    numeric = {each: Decimal(each) for each in known if _NUMBER.fullmatch(each)}
    restored = {cell: cell.lower() for cell in cells if cell not in known and cell.lower() in known}
    for cell in (each for each in cells if each.lower() not in known and _NUMBER.fullmatch(each) and len(each) < 400):
        shown = Decimal(cell.replace(",", "."))
        digits = Context(min(len(shown.as_tuple().digits), _EXCEL_DIGITS), Emax=999_999_999_999_999_999)
        fitting = [each for each, number in numeric.items() if digits.plus(shown) in _roundings(number, digits)]
        if len(fitting) == 1:
            restored[cell] = fitting[0]
        elif fitting:
            log.warning("A spreadsheet has made %s of an id, and it could be %s.", cell, " or ".join(sorted(fitting)))
    if count := sum(cell.lower() != item_id for cell, item_id in restored.items()):
        log.warning(
            "A spreadsheet had turned %d of the ids into numbers. Each fits one id, and is scored as that.", count
        )
    return restored


def _roundings(number: Decimal, digits: Context) -> list[Decimal]:
    """Excel cuts off what it cannot hold, and rounds what it does not show."""
    ways = (ROUND_HALF_UP, ROUND_HALF_EVEN, *[ROUND_DOWN] * (digits.prec == _EXCEL_DIGITS))
    return [Context(digits.prec, way, Emax=digits.Emax).plus(number) for way in ways]
