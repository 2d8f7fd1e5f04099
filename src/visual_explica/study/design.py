"""What a recipe says about studying its releases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.records import Disclosure

# In a row that is not one of its table's own: the keys of those that it is about, each with a suffix for its columns.
STANDS_FOR = "stands_for"


@dataclass(frozen=True)
class Example:
    """A made-up row to practise on. Its pictures are `cards` with words on them. A rating has an `answer` here."""

    row: Row
    cards: Sequence[str]
    answer: str | None = None


@dataclass(frozen=True)
class Design:
    """`tasks` are in the order in which they are put to people. `rows` gives a task's own from its table's."""

    tasks: Sequence[Task]
    disclosure: Callable[[Task, Row], Disclosure]
    examples: Callable[[Task], Sequence[Example]]
    rows: Callable[[Task, Sequence[Row]], list[Row]] = lambda _, rows: list(rows)

    def chosen(self, config: StudyConfig, available: Mapping[str, object]) -> list[Task]:
        """`available` has the release's rows by their table's label."""
        usable = [task for task in self.tasks if available.get(task.table.label)]
        for name in (name for name in config.tasks if name not in (task.name for task in usable)):
            raise InputError(f"The release has no task {name} to study. It has {', '.join(t.name for t in usable)}.")
        default = [task for task in usable if not task.texts] or usable
        return [task for task in usable if task.name in config.tasks] or default


def question_id(task: Task, row: Row, release: ReleaseConfig) -> str:
    """It holds all that decides what is shown, so answers carry over to a release only where that is the same."""
    shown = [(each.image_id, each.is_gray) for each in task.table.pictures(row)]
    question, rendering = task.ask(row, False), (release.max_side, release.jpeg_quality)
    return digest(task.name, row["key"], question.text, question.options, shown, rendering)[:20]
