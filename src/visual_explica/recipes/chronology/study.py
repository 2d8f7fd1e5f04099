"""How people answer a chronology release."""

from collections import defaultdict

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.workspace import Workspace
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.tasks import TASKS
from visual_explica.release.tables import Row
from visual_explica.study.design import Design, Example
from visual_explica.study.records import Disclosure
from visual_explica.study.study import Study

_CARDS = ("A man with a smartphone", "A knight in armor", "The first cars", "A moon landing")
_EXAMPLES: dict[str, tuple[tuple[int, ...], Row]] = {
    Kind.ERA: ((0,), {"answer": "2010s", "options": ["1890s", "2010s", "1950s"]}),
    Kind.SORT: ((0, 1, 2, 3), {"answer": "2,3,4,1"}),
    Kind.EARLIER: ((0, 1), {"answer": "2"}),
    Kind.YEAR: ((3,), {"answer": "1969"}),
    Kind.EVENT: ((0, 1, 2, 3), {"answer": "4", "event": "The festival of Woodstock", "event_category": None}),
}


def _disclosure(task: Task, row: Row) -> Disclosure:
    """No question tells a picture's date, so seeing the picture in another item spoils nothing."""
    view = digest([(each.image_id, each.is_gray) for each in task.table.pictures(row)])[:16]
    return Disclosure(subjects=(digest(sorted(row["image_ids"]))[:16],), view=view, texts=tuple(row["image_ids"]))


def _examples(task: Task) -> list[Example]:
    cards, row = _EXAMPLES[task.name]
    return [Example(row | {"image_ids": cards}, [_CARDS[each] for each in cards])]


DESIGN = Design(TASKS, _disclosure, _examples)


def list_checkers(log: CheckLog) -> dict[str, set[str]]:
    """The pictures that each person has seen with their dates."""
    seen = defaultdict(set)
    for each in log.decisions:
        seen[each.annotator].add(each.image_id)
    return dict(seen)


def open_study(workspace: Workspace, log: CheckLog, config: ChronologyConfig, cache: Cache) -> Study:
    return Study(workspace, DESIGN, config.study, list_checkers(log), log.banned(), cache)
