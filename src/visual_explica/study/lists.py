"""Deals questions out to lists, so that nothing on a list spoils what comes later on it. Each person takes one list."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from visual_explica.core.files import digest
from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.exposure import Exposure
from visual_explica.study.records import AGREE, DECLINE, Asked

# These kinds of answer are typed, since there are too many of them for keys.
TYPING_HINTS = {"order": "the numbers, oldest first, as in 2413", "year": "a year, as in 1938 or 300 BC"}


def screen_of(task: Task, row: Row) -> dict[str, object]:
    """Returns the fields of `Asked` that put the question as a model gets it, without the line on how to reply."""
    question = task.ask(row, False)
    answer_kind = task.vocabulary(question.options).kind
    hint = TYPING_HINTS.get(answer_kind, "")
    options = () if hint else question.options
    return {"task": task.name, "text": question.text, "options": options, "hint": hint}


def consent_id(number: int) -> str:
    """Returns the id of a list's consent form."""
    return f"consent-{number}"


def is_consent(question_id: str) -> bool:
    return question_id.startswith("consent-")


def consent(number: int, text: str) -> Asked:
    """Returns the consent form with which a list begins."""
    return Asked(
        question_id=consent_id(number), role="consent", list_number=number, text=text, options=(AGREE, DECLINE)
    )


def deal(new: Sequence[Asked], dealt: Sequence[Asked]) -> list[Asked]:
    """Returns the `new` questions, each with the number of its list, in the order in which they are to be asked.

    `new` must be in the order of the tasks. On their lists they follow the questions that are already `dealt`.

    The views of a subject go to different lists, the shortest first. So every list has each label and condition about
    as often, as in a Latin square, and there are no more lists than one subject has views.
    """
    lists = _Lists()
    for asked in dealt:
        lists.add(asked)

    placed = []
    for asked in _in_dealing_order(new):
        numbered = asked.model_copy(update={"list_number": lists.choose_for(asked)})
        lists.add(numbered)
        placed.append(numbered)

    tasks = list(dict.fromkeys(asked.task for asked in new))
    return sorted(placed, key=lambda asked: (stage(asked), tasks.index(asked.task), asked.question_id))


class _Lists:
    """Keeps track of what each list shows and of how long it is, by its number."""

    def __init__(self) -> None:
        self._exposures: dict[int, Exposure] = defaultdict(Exposure)
        self._lengths: Counter[int] = Counter()

    def add(self, asked: Asked) -> None:
        """Notes that the question is on its list."""
        self._exposures[asked.list_number].add(asked)
        self._lengths[asked.list_number] += 1

    def choose_for(self, asked: Asked) -> int:
        """Returns the number of the best list that does not spoil the question, or of a new list if they all do.

        A list that already shows the same view is best, and then a short one. A hash breaks ties.
        """

        def rank(number: int) -> tuple[bool, int, str]:
            is_new_view = not self._exposures[number].has_shown(asked)
            return is_new_view, self._lengths[number], digest(asked.question_id, number)

        fitting = [number for number, exposure in self._exposures.items() if not exposure.spoils(asked)]
        if fitting:
            return min(fitting, key=rank)
        return max(self._exposures, default=0) + 1


def _in_dealing_order(questions: Sequence[Asked]) -> list[Asked]:
    """Orders the questions by stage, and within a stage by subject. The subjects with the most views open the lists."""
    by_subject: dict[tuple[str, ...] | str, list[Asked]] = defaultdict(list)
    for asked in questions:
        # A question without subjects is a group of its own.
        subject = asked.disclosure.subjects[:1] or asked.question_id
        by_subject[subject].append(asked)

    def most_views_first(group: Sequence[Asked]) -> tuple[int, str]:
        views = {asked.disclosure.view for asked in group}
        return -len(views), group[0].question_id

    groups = sorted(by_subject.values(), key=most_views_first)
    grouped = [asked for group in groups for asked in group]
    return sorted(grouped, key=stage)


def stage(asked: Asked) -> tuple[bool, bool]:
    """Returns a sort key by which questions that tell a text follow those that do not, and open-book ones come last."""
    return asked.disclosure.is_open_book, asked.disclosure.tells
