"""What a recipe says about studying its releases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.fit_tasks import why_unfit
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.records import Disclosure

# A recipe may ask about rows that it derives from a table's own, such as one for each sentence. Under this key, a
# derived row lists the table's rows that get its votes, each as (that row's key, a suffix for the vote columns' names).
STANDS_FOR = "stands_for"


@dataclass(frozen=True)
class Example:
    """Is a made-up row for raters to practise on.

    Cards with words on them stand in for its pictures, and `cards` has those words. A rating task has no right answer
    in the row, so its example gives a good one as `answer`. `explanation` says why the answer is good.
    """

    row: Row
    cards: Sequence[str]
    answer: str | None = None
    explanation: str = ""


@dataclass(frozen=True)
class Design:
    """Describes how a recipe's tasks are put to people.

    Attributes:
        tasks: The tasks, in the order in which they are put to people.
        disclosure: Returns what a task's question about a row lets a rater see.
        examples: Returns a task's examples, from which its practice questions and attention checks are made.
        rows: Returns the rows that a task asks about, given those of its table. By default they are the same.
        position: Returns where a question's right answer stands, so that each rater's share can be balanced.
    """

    tasks: Sequence[Task]
    disclosure: Callable[[Task, Row], Disclosure]
    examples: Callable[[Task], Sequence[Example]]
    rows: Callable[[Task, Sequence[Row]], list[Row]] = lambda _task, rows: list(rows)
    position: Callable[[Task, Row], str] = lambda task, row: task.position(row)

    def chosen(self, config: StudyConfig, available: Mapping[str, Sequence[Row]]) -> list[Task]:
        """Returns the tasks to study. `available` has the release's rows by their table's label.

        Unless the settings name some, they are those that show pictures alone, or failing that all that have rows.
        A task whose items all have one answer is never among them.
        """
        return [task for task in self._wanted(config, available) if not why_unfit(task, available[task.table.label])]

    def left_out(self, config: StudyConfig, available: Mapping[str, Sequence[Row]]) -> list[str]:
        """Returns why each task is not chosen that would otherwise be."""
        reasons = [why_unfit(task, available[task.table.label]) for task in self._wanted(config, available)]
        return [reason for reason in reasons if reason]

    def _wanted(self, config: StudyConfig, available: Mapping[str, Sequence[Row]]) -> list[Task]:
        usable = [task for task in self.tasks if available.get(task.table.label)]
        usable_names = [task.name for task in usable]
        unknown = [name for name in config.tasks if name not in usable_names]
        if unknown:
            raise InputError(f"The release has no task {unknown[0]} to study. It has {', '.join(usable_names)}.")
        if config.tasks:
            return [task for task in usable if task.name in config.tasks]
        pictures_alone = [task for task in usable if not task.texts]
        return pictures_alone or usable


def question_id(task: Task, row: Row, release: ReleaseConfig) -> str:
    """Returns a hash of all that decides what a question shows.

    So answers carry over to another release only where the question shows the same there.
    """
    question = task.ask(row, False)
    pictures = [(picture.image_id, picture.is_gray) for picture in task.table.pictures(row)]
    rendering = (release.max_side, release.jpeg_quality)
    return digest(task.name, row["key"], question.text, question.options, pictures, rendering)[:20]
