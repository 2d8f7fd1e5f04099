"""The page on which a task's items can be browsed, each with every run's replies to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from visual_explica.core.files import write_atomically
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.results.folder import Results, ScoredRun
from visual_explica.evaluation.results.splits import natural_order, splitting_columns, value_of
from visual_explica.evaluation.scoring import ParsedReply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.report.pages import render_page

# A column gets a filter on the page if it has at most this many values.
_MAX_FILTER_VALUES = 12


def build_item_browser(results: Results, task: Task, runs: Sequence[ScoredRun]) -> str:
    """Copies the task's pictures into the results folder, and returns the HTML of the page that shows them.

    It leaves out the rows that only baselines have answered.
    """
    replies = _replies_by_key_and_run(runs)
    answered_keys: set[str] = set()
    for run in runs:
        if run.scores.kind != "baseline":
            answered_keys.update(parsed.row["key"] for parsed in run.parsed_replies)
    rows = [row for row in results.rows(task) if row["key"] in answered_keys]
    picture_urls = _copy_pictures(PictureFiles(results.release).write(task, rows), results.folder)
    return render_page(
        "visual_explica.evaluation",
        "items.html",
        is_draft=results.manifest.draft,
        title=f"Items of {task.name}",
        task=task,
        rows=rows,
        runs=runs,
        replies=replies,
        pictures=picture_urls,
        images=results.images,
        answers=sorted({task.target(row) for row in rows}) if task.target else [],
        choices=_filter_values(rows),
        value_of=value_of,
        is_wrong=partial(_is_wrong, task),
    )


def _replies_by_key_and_run(runs: Sequence[ScoredRun]) -> dict[str, dict[int, list[ParsedReply]]]:
    """Returns the parsed replies by their row's key, and then by their run's index in `runs`."""
    replies: dict[str, dict[int, list[ParsedReply]]] = defaultdict(lambda: defaultdict(list))
    for index, run in enumerate(runs):
        for parsed in run.parsed_replies:
            replies[parsed.row["key"]][index].append(parsed)
    return replies


def _copy_pictures(pictures_by_key: Mapping[str, Sequence[Path]], folder: Path) -> dict[str, list[str]]:
    """Copies the pictures that the folder lacks, and returns their relative URLs by their row's key."""
    for path in set(chain.from_iterable(pictures_by_key.values())):
        copy = folder / _relative_url(path)
        if not copy.exists():
            write_atomically(copy, path.read_bytes())
    return {key: list(map(_relative_url, paths)) for key, paths in pictures_by_key.items()}


def _relative_url(picture: Path) -> str:
    return f"pictures/{picture.name[:16]}.jpg"


def _filter_values(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Returns the values of each column by which the page can filter."""
    if not rows:
        return {}
    values_by_column = {}
    for column in splitting_columns(rows, _MAX_FILTER_VALUES):
        values = {value_of(row, column) for row in rows}
        if "image" not in column and len(values) > 1:
            values_by_column[column] = sorted(values, key=natural_order)
    return values_by_column


def _is_wrong(task: Task, parsed_replies: Sequence[ParsedReply]) -> bool:
    """Returns whether one run got a row wrong.

    Several people got it wrong unless most of them were right. A rating is wrong only if there is none.
    """
    scored = [parsed for parsed in parsed_replies if parsed.is_scored]
    if not scored:
        return False
    if task.target:
        right = sum(task.is_right(parsed.row, parsed.answer) for parsed in scored)
    else:
        right = sum(1 for parsed in scored if parsed.answer)
    return 2 * right <= len(scored)
