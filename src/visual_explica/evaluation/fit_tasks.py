"""Says which tasks a release's rows cannot support."""

from collections.abc import Mapping, Sequence

from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row


def why_unfit(task: Task, rows: Sequence[Row]) -> str | None:
    """Returns why the task is not asked, scored or published, or None if it is. `rows` are all that it has."""
    if not task.target:
        return None
    counted = [row for row in rows if task.in_headline(row)] or rows
    answers = {task.target(row) for row in counted}
    if len(answers) != 1:
        return None
    return (
        f'The task {task.name} is left out. All its items have the answer "{answers.pop()}", '
        "so a model that always said that could not fail."
    )


def unfit_tasks(tasks: Sequence[Task], rows: Mapping[str, Sequence[Row]]) -> list[str]:
    """Returns why each of the default tasks that is unfit is so. `rows` are by their table's label."""
    reasons = [why_unfit(task, rows.get(task.table.label, ())) for task in tasks if not task.is_control]
    return [reason for reason in reasons if reason]


def lacks_ratings(task: Task, rows: Sequence[Row]) -> bool:
    """Says whether a task is scored against people's ratings, and the rows have too few of those for a figure."""
    if not task.peoples_rating:
        return False
    ratings = set(map(task.peoples_rating, rows)) - {None}
    return len(ratings) < 2


def worth_asking(task: Task, rows: Sequence[Row]) -> list[Row]:
    """Returns the rows whose answers count towards the task's figure. If it can have no figure, that is all of them."""
    if not task.peoples_rating or lacks_ratings(task, rows):
        return list(rows)
    return [row for row in rows if task.peoples_rating(row) is not None]
