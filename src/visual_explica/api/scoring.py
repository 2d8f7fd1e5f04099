"""Scores answers that were produced elsewhere."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from visual_explica.api.arguments import (
    PathLike,
    Table,
    as_path,
    is_dataframe,
    require_choice,
)
from visual_explica.api.calls import public_call
from visual_explica.api.dataframes import SavedFrames
from visual_explica.api.records import Scores
from visual_explica.api.reporting import write_report
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.registry import ALL_TASKS, recipe_of

if TYPE_CHECKING:
    from visual_explica.evaluation.hidden_answers import HiddenAnswers
    from visual_explica.evaluation.results import folder
    from visual_explica.evaluation.scoring import Reply
    from visual_explica.release.tables import Row


@public_call()
def score(
    release: PathLike, answers: Table, *, task: str, model: str | None = None, out: PathLike | None = None
) -> Scores:
    """Scores answers that were produced elsewhere, by a model or by people.

    Args:
        release: The release's folder.
        answers: A table of item_id and answer, and of rater if they are people's. Its ids may be those that
            `publish` gave with `hide_answers`, and then only the hidden questions are scored.
        task: The task that they answer.
        model: The name of whoever answered. The default is the file's name, or "answers" for a DataFrame.
        out: A folder of results to add them to. Without one, nothing is written.
    """
    from visual_explica.evaluation.advice import (
        warn_of_missing_ratings,
        warn_of_position,
        warn_of_unmatched_ids,
        warn_of_unscored,
    )
    from visual_explica.evaluation.answer_table import UnknownIdsError
    from visual_explica.evaluation.fit_tasks import lacks_ratings
    from visual_explica.evaluation.hidden_answers import editions_of
    from visual_explica.evaluation.items import task_rows
    from visual_explica.evaluation.results import folder
    from visual_explica.release.files import read_manifest

    require_choice("task", task, ALL_TASKS)
    chosen = ALL_TASKS[task]
    release_folder = as_path("release", release)
    rows = task_rows(release_folder, chosen)
    tasks = recipe_of(release_folder).tasks
    editions = editions_of(release_folder, tasks)
    named_rows = [*rows, *(row for edition in editions for row in edition.public_rows(chosen))]
    try:
        run = _run_from_table(answers, chosen, named_rows, model)
    except UnknownIdsError as error:
        _refuse_ids_of_another_task(error.ids, chosen, release_folder, editions)
        raise
    for edition in editions:
        run, rows = edition.restore(chosen, run, rows)
    scored = folder.score_run(chosen, rows, run, is_draft=read_manifest(release_folder).draft)
    _refuse_answers_to_another_task(scored, chosen, tasks)
    warn_of_unmatched_ids(scored.scores)
    if lacks_ratings(chosen, rows):
        warn_of_missing_ratings(chosen, is_asked=True)
    if out is None:
        scores = Scores(**dict(scored.scores))
    else:
        kept = folder.Results(release_folder, as_path("out", out))
        scored = kept.add(chosen, run)
        scores = Scores(**dict(scored.scores), report_path=kept.report, overall=write_report(kept).overall)
    warn_of_unscored(scored, was_asked_here=False)
    warn_of_position(chosen, scored)
    return scores


def _refuse_ids_of_another_task(
    ids: Collection[str], chosen: Task, release: Path, editions: Sequence["HiddenAnswers"]
) -> None:
    from visual_explica.evaluation.items import rows_by_table

    tasks = [task for task in recipe_of(release).tasks if not task.is_control]
    rows = rows_by_table(release, tasks)
    for task in tasks:
        named_rows = [*rows[task.table.label], *(row for edition in editions for row in edition.public_rows(task))]
        if any(row["item_id"] in ids or row["key"] in ids for row in named_rows):
            raise _other_task_error(task, chosen)


def _refuse_answers_to_another_task(scored: "folder.ScoredRun", chosen: Task, tasks: Sequence[Task]) -> None:
    """Tasks that share their items have the same ids, so only the answers tell which was asked."""
    from visual_explica.evaluation.scoring import read_replies

    replies = [parsed for parsed in scored.parsed_replies if parsed.is_scored]
    if not replies or any(parsed.answer for parsed in replies):
        return
    for task in tasks:
        if task.table == chosen.table and task.target and not task.is_control:
            read = read_replies(task, [parsed.row for parsed in replies], [parsed.reply for parsed in replies])
            if all(parsed.strict for parsed in read):
                raise _other_task_error(task, chosen)


def _other_task_error(task: Task, chosen: Task) -> InputError:
    return InputError(f"These are answers to the task {task.name}, and not to {chosen.name}. Give --task {task.name}.")


def _run_from_table(answers: Table, task: Task, rows: Sequence["Row"], model: str | None) -> "folder.Run":
    """Reads the answers, and names the run so that it replaces only an earlier one from the same source."""
    from visual_explica.evaluation.answer_table import read_answer_table
    from visual_explica.evaluation.results import folder

    if is_dataframe(answers):
        with tempfile.TemporaryDirectory() as scratch:
            frames = SavedFrames(Path(scratch))
            with frames.checked():
                path = frames.save("answers", answers)
                replies = read_answer_table(path, task, rows)
        # A DataFrame has no name or place of its own, so only its content tells it from another.
        name = _default_name("answers", replies)
        source = path.stem
        other_names = []
    else:
        path = as_path("answers", answers)
        replies = read_answer_table(path, task, rows)
        # One model's submissions to several tasks go by one name.
        name = _default_name("submission" if path.stem == f"submission-{task.name}" else path.stem, replies)
        source = str(path.resolve().parent)
        other_names = [f"{path.resolve().parent.name}/{name}"]
    return folder.Run(
        task=task.name,
        model=model or name,
        kind="people" if any(reply.rater for reply in replies) else "model",
        source=digest(model or source)[:6],
        other_names=[] if model else other_names,
        replies=replies,
    )


def _default_name(stem: str, replies: Sequence["Reply"]) -> str:
    is_people = any(reply.rater for reply in replies)
    return f"{stem} (people)" if is_people and "people" not in stem else stem
