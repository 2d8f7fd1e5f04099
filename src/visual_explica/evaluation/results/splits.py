"""Splits the results by a column of the release."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from visual_explica.core.errors import InputError
from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.results.summary_tables import main_figure, submissions_note, task_headings
from visual_explica.evaluation.scoring import score_parsed_replies
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row

# Results cannot be split by a column that has more distinct values than this.
_MAX_VALUES = 30


def split_table(
    column: str, runs_by_task: Mapping[Task, Sequence[ScoredRun]], rows_of: Callable[[Task], Sequence[Row]]
) -> PrintedTable:
    """Returns each task's main figure, for each value of the column and each model."""
    tasks = [task for task in runs_by_task if column in splitting_columns(rows_of(task))]
    figures: dict[tuple[str, str], dict[Task, Figure | None]] = defaultdict(dict)
    for task in tasks:
        for run in runs_by_task[task]:
            model = run.scores.model if run.scores.complete else f"{run.scores.model} [incomplete]"
            replies_by_value = defaultdict(list)
            for parsed in run.parsed_replies:
                replies_by_value[value_of(parsed.row, column)].append(parsed)
            for value, replies in replies_by_value.items():
                rows = [parsed.row for parsed in replies]
                scores = score_parsed_replies(task, model, rows, replies, run.scores.kind)
                figures[value, model][task] = main_figure(scores)

    table_rows: list[list[Cell]] = []
    for value, model in sorted(figures, key=lambda value_and_model: natural_order(value_and_model[0])):
        table_rows.append([value, model, *(figures[value, model].get(task) for task in tasks)])
    header, titles = task_headings({task: runs_by_task[task] for task in tasks})
    caption = f"Each task's accuracy, or the correlation named, by {column}. Intervals are 95%, and n counts items."
    return PrintedTable(
        f"by-{re.sub(r'[^A-Za-z0-9_]', '-', column)}",
        caption + submissions_note(runs_by_task),
        [column, "model", *header],
        table_rows,
        [column, "model", *titles],
    )


def value_of(row: Row, column: str) -> str:
    """Returns the row's value in the column, as the report prints it."""
    value = row[column]
    if value in (None, ""):
        return "(empty)"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def natural_order(value: str) -> tuple[float, str]:
    """Returns a key that sorts numbers by size, and text after them."""
    is_number = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)
    size = float(value) if is_number else math.inf
    return size, value


def splitting_columns(rows: Sequence[Row], max_values: int = _MAX_VALUES) -> list[str]:
    """Returns the columns by which the rows can be split: those with few enough values, other than ids and lists."""
    columns = []
    for column, first_value in rows[0].items():
        if isinstance(first_value, list) or column in ("item_id", "key"):
            continue
        if len({row[column] for row in rows}) <= max_values:
            columns.append(column)
    return columns


def check_columns(columns: Sequence[str], rows_by_task: Sequence[Sequence[Row]]) -> None:
    """Raises InputError unless each of the columns can split the rows of at least one task."""
    usable = {column for rows in rows_by_task for column in splitting_columns(rows)}
    unusable = [column for column in columns if column not in usable]
    if unusable:
        column = unusable[0]
        exists = any(column in rows[0] for rows in rows_by_task)
        cause = f"has over {_MAX_VALUES} values" if exists else "is no column"
        hint = "" if exists else " A column of your own is released only if pairs.extra_columns names it."
        raise InputError(
            f"--by {column} {cause} in this release. It can be split by: {', '.join(sorted(usable))}.{hint}"
        )
