"""The table answers.csv, which has one row for every reply in the results."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from visual_explica.core.printed_tables import FORMULA_GUARD
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.scoring import ParsedReply
from visual_explica.evaluation.tasks import OPTIONS_SEED, Task

if TYPE_CHECKING:
    import pandas

_REPLY_COLUMNS = (
    "task",
    "model",
    "kind",
    "prompt",
    "rater",
    "outcome",
    "reply",
    "error",
    "reading",
    "strict_reading",
    "right_answer",
    "correct",
    "correct_strict",
    "sent_temperature",
    "snapshot",
    "asked_on",
)
_TEXT_COLUMNS = ("model", "prompt", "rater", "reply", "error", "reading", "strict_reading", "right_answer", "answer")
_PSEUDONYM = re.compile(r"rater-\d+")
_HASH_COLUMN = re.compile("key|item_id|image_.*ids?")


def answer_rows(runs_by_task: Mapping[Task, Sequence[ScoredRun]], *, is_draft: bool) -> Iterator[list[object]]:
    """Yields the header, and then a row for each reply that ends with its item's columns in the release."""
    item_columns = _item_columns(chain.from_iterable(runs_by_task.values()))
    item_header = [f"item_{column}" if column in _REPLY_COLUMNS else column for column in item_columns]
    about_release = {"release_is_draft": True} if is_draft else {}
    yield [*_REPLY_COLUMNS, *item_header, *about_release]
    aliases = _aliases(chain.from_iterable(runs_by_task.values()))
    for task, runs in runs_by_task.items():
        for run in runs:
            for parsed in run.parsed_replies:
                item_cells = [_flatten(parsed.row.get(column)) for column in item_columns]
                yield [*_reply_cells(task, run.scores, parsed, aliases), *item_cells, *about_release.values()]


def read_answers(folder: Path) -> "pandas.DataFrame":
    """Reads a results folder's answers.csv. Ids and replies stay text, even where they look like numbers."""
    import pandas

    path = folder / "answers.csv"
    header = pandas.read_csv(path, nrows=0).columns
    text_columns = [name for name in header if name in _TEXT_COLUMNS or _HASH_COLUMN.fullmatch(name)]
    answers = pandas.read_csv(path, dtype=dict.fromkeys(text_columns, str), keep_default_na=False, na_values=[""])
    for name in answers.columns[answers.dtypes == "str"]:
        answers[name] = answers[name].str.replace(FORMULA_GUARD, "", regex=True)
    return answers


def _item_columns(runs: Iterable[ScoredRun]) -> list[str]:
    """Returns every column that the runs' rows have in the release."""
    columns: list[str] = []
    for run in runs:
        if run.parsed_replies:
            columns.extend(run.parsed_replies[0].row.keys())
    return [column for column in dict.fromkeys(columns) if column != OPTIONS_SEED]


def _aliases(runs: Iterable[ScoredRun]) -> dict[str | None, str]:
    """Returns a name to show for each rater of a table of answers, whose own may be an address or a platform's id."""
    raters = dict.fromkeys(parsed.reply.rater for run in runs for parsed in run.parsed_replies)
    private = [rater for rater in raters if rater and not _PSEUDONYM.fullmatch(rater)]
    return {rater: f"outside-rater-{number}" for number, rater in enumerate(private, 1)}


def _reply_cells(task: Task, scores: Scores, parsed: ParsedReply, aliases: Mapping[str | None, str]) -> list[object]:
    is_judged = task.target is not None and parsed.is_scored
    cells = {
        "task": task.name,
        "model": scores.model,
        "kind": scores.kind,
        "prompt": scores.prompt,
        "rater": aliases.get(parsed.reply.rater, parsed.reply.rater),
        "outcome": parsed.outcome.value,
        "reply": parsed.reply.text,
        "error": parsed.reply.error,
        "reading": parsed.answer,
        "strict_reading": parsed.strict,
        "right_answer": task.target(parsed.row) if task.target else None,
        "correct": int(task.is_right(parsed.row, parsed.answer)) if is_judged else None,
        "correct_strict": int(task.is_right(parsed.row, parsed.strict)) if is_judged else None,
        "sent_temperature": parsed.reply.temperature,
        "snapshot": parsed.reply.snapshot,
        "asked_on": parsed.reply.date,
    }
    return [cells[column] for column in _REPLY_COLUMNS]


def _flatten(value: object) -> object:
    """Joins a list into one cell, and leaves any other value as it is."""
    if isinstance(value, list):
        return ";".join(map(str, value))
    return value
