"""Reads the tables in which survey tools and crowd platforms export people's answers."""

import json
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.tables import MissingColumnError, TableRow, read_table, unless_missing
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

ITEM_ID = re.compile("[0-9a-f]{16}")
# The columns that platforms add to a table of answers.
PLATFORM_COLUMNS = {"WorkerId": (), "PROLIFIC_PID": (), "AssignmentStatus": (), "Reject": (), "Status": ()}

# Work that the requester refused, that the worker gave back, or that was only the survey's preview.
_NOT_COUNTED = re.compile("rejected|returned|timed.out|screened.out|survey (preview|test)|spam", re.IGNORECASE)
# What JavaScript and Python leave in the cell of a question that was not answered.
_NO_ANSWER = ("undefined", "None", "Null")
_QUALTRICS_ID = re.compile(r"R_\w+")


def read_mturk(path: Path) -> list[TableRow] | None:
    """Returns the rows of MTurk's batch results with item_id and answer filled in, or None for another table."""
    columns = {"item_id": ("Input.item_id",), "condition": ("Input.condition",), **PLATFORM_COLUMNS}
    try:
        rows = read_table(path, columns, ["item_id", "WorkerId"], ITEM_ID, others=True)
    except MissingColumnError:
        return None
    fields = [name for name in (rows[0].header if rows else ()) if name.startswith("Answer.")]
    named = [name for name in fields if name.casefold() in ("answer.answer", "answer.answer.label")] or fields
    if len(named) != 1:
        raise InputError(
            f"{path} looks like MTurk's results, and needs one column of answers. "
            f"Rename that column to Answer.answer. Its Answer columns are: {', '.join(fields) or 'none'}."
        )
    return [replace(row, cells={**row.cells, "answer": dict(row.others).get(named[0], "")}) for row in rows]


def read_qualtrics(path: Path, keys: Collection[str]) -> list[TableRow] | None:
    """Returns a row for each cell of a Qualtrics export that answers an item, or None for another table.

    Such an export has a row for each respondent, and a column for each question, which must be named by its item's id.
    """
    columns = {"ResponseId": (), "PROLIFIC_PID": (), "Status": ()}
    try:
        responses = read_table(path, columns, ["ResponseId"], _QUALTRICS_ID, others=True)
    except MissingColumnError:
        return None
    rows = list(_qualtrics_answers(responses, keys))
    if not rows:
        raise InputError(
            f"{path} looks like a Qualtrics export, and none of its columns is named by an item of this task. "
            "Give each question its item_id as its export tag, or write the ids into the first row."
        )
    return rows


def _qualtrics_answers(responses: Sequence[TableRow], keys: Collection[str]) -> Iterator[TableRow]:
    for response in responses:
        rater = response["ResponseId"]
        # The two rows under the header have the questions' texts and Qualtrics' own ids.
        if rater.casefold() == "response id" or "ImportId" in rater:
            continue
        # A numeric export has codes in Status: 1 is a preview, 2 a test, and 8 or more is suspected spam.
        status = "spam" if response["Status"] in ("1", "2", "8", "9", "12", "17") else response["Status"]
        for heading, answer in response.others:
            if heading in keys or ITEM_ID.fullmatch(heading):
                cells = {"item_id": heading, "answer": answer, "rater": rater, "Status": status}
                yield replace(response, cells=cells)


def rater_of(row: TableRow) -> str:
    """Returns who gave the row's answer. The raw cell is used, because "NA" may be a rater's initials."""
    return row.cells.get("rater") or row["WorkerId"] or row["PROLIFIC_PID"]


def counted_rows(rows: Sequence[TableRow]) -> list[TableRow]:
    """Returns people's rows without rejected work and without unanswered questions, and says how many those are."""
    accepted = [row for row in rows if not _is_rejected(row)]
    if len(accepted) < len(rows):
        log.warning("%d answers are rejected work or previews, and are not counted.", len(rows) - len(accepted))
    unwrapped = [replace(row, cells={**row.cells, "answer": _unwrapped(row["answer"])}) for row in accepted]
    answered = [row for row in unwrapped if row["answer"] or row["error"]]
    if len(answered) < len(accepted):
        log.warning("%d of the raters' cells are empty, and count as not asked.", len(accepted) - len(answered))
    return answered


def _is_rejected(row: TableRow) -> bool:
    return bool(row["Reject"] or _NOT_COUNTED.fullmatch(row["AssignmentStatus"] or row["Status"]))


def _unwrapped(answer: str) -> str:
    """Returns the one value in an answer such as {"Q0": "2"}, which is how jsPsych and MTurk save a form."""
    value: object = answer
    with suppress(ValueError, RecursionError):
        if answer.startswith(("{", "[")):
            value = json.loads(answer)
    while isinstance(value, dict | list) and len(value) == 1:
        [value] = value.values() if isinstance(value, dict) else value
    if value in (None, [], {}):
        return ""
    if isinstance(value, dict | list):
        return answer
    text = str(value).strip()
    return "" if text in _NO_ANSWER else unless_missing(text)


def refuse_button_numbers(path: Path, task: Task, rows: Sequence[Row], replies: Sequence[Reply]) -> None:
    """Raises `InputError` if people's answers are the numbers of buttons, and not the options that those showed."""
    options = {option for row in rows for option in task.ask(row, False).options}
    answers = [re.sub(r"^(\d+)\.0$", r"\1", reply.text or "") for reply in replies if reply.text]
    given = {int(number) for answer in answers if _are_numbers(answer) for number in re.findall(r"\d+", answer)}
    if not options or not given:
        return
    if not any(map(_are_numbers, options)):
        if 2 * sum(map(_are_numbers, answers)) > len(answers):
            raise InputError(
                f"{path} has numbers for answers, and the options of {task.name} are words, such as "
                f"{min(options)!r}. Export the text of each chosen option, and not the number of its button."
            )
        return
    highest = max(int(number) for option in options for number in re.findall(r"\d+", option))
    if 0 in given and highest not in given:
        raise InputError(
            f"{path} has answers from 0 to {max(given)}, and {task.name} counts from 1 to {highest}. "
            "The buttons seem to be numbered from 0. Add 1 to every number in the answers."
        )


def _are_numbers(text: str) -> bool:
    """Returns whether the text is a small number or a list of those. A year is not."""
    return bool(re.fullmatch(r"\[?[0-9]{1,2}(?:[ ,]+[0-9]{1,2})*\]?", text))
