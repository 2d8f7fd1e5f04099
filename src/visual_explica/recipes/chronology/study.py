"""How people answer a chronology release."""

from collections import defaultdict

from visual_explica.core.files import digest
from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.tasks import TASKS
from visual_explica.release.tables import Row
from visual_explica.study.design import Design, Example
from visual_explica.study.records import Disclosure
from visual_explica.study.study import StudyRules

# In practice questions, cards with these words stand in for photos. Each example names its cards by number.
_CARDS = ("A man with a smartphone", "A knight in armor", "The first cars", "A moon landing")
_EXAMPLES: dict[str, tuple[tuple[int, ...], Row]] = {
    Kind.ERA: ((0,), {"answer": "2010s", "options": ["1890s", "2010s", "1950s"]}),
    Kind.SORT: ((0, 1, 2, 3), {"answer": "2,3,4,1"}),
    Kind.EARLIER: ((0, 1), {"answer": "2"}),
    Kind.YEAR: ((3,), {"answer": "1969"}),
    Kind.EVENT: ((0, 1, 2, 3), {"answer": "4", "event": "The festival of Woodstock", "event_category": None}),
}
_EXPLANATIONS: dict[str, str] = {
    Kind.ERA: "Smartphones became common in the 2010s.",
    Kind.SORT: "Knights came before the first cars, then came the moon landing, and smartphones came last.",
    Kind.EARLIER: "Knights lived centuries before there were smartphones.",
    Kind.YEAR: "People first landed on the moon in 1969. If you do not know a year, give your best guess.",
    Kind.EVENT: "Woodstock was in 1969, the year of the first moon landing. If you do not know, give your best guess.",
}


def _disclosure(task: Task, row: Row) -> Disclosure:
    """Returns what a question shows a rater. None tells a date, so seeing a picture in another item spoils nothing."""
    view = digest([(picture.image_id, picture.is_gray) for picture in task.table.pictures(row)])[:16]
    return Disclosure(subjects=(digest(sorted(row["image_ids"]))[:16],), view=view, texts=tuple(row["image_ids"]))


def _examples(task: Task) -> list[Example]:
    cards, row = _EXAMPLES[task.name]
    return [
        Example(row | {"image_ids": cards}, [_CARDS[number] for number in cards], explanation=_EXPLANATIONS[task.name])
    ]


DESIGN = Design(TASKS, _disclosure, _examples)


def list_checkers(log: CheckLog) -> dict[str, set[str]]:
    """Returns the pictures that each person has seen with their dates."""
    seen = defaultdict(set)
    for decision in log.decisions:
        seen[decision.annotator].add(decision.image_id)
    return dict(seen)


def study_rules(log: CheckLog, config: StudyConfig) -> StudyRules:
    """Returns the rules of a workspace's study."""
    return StudyRules(DESIGN, config, pickers=list_checkers(log), banned=log.withheld())
