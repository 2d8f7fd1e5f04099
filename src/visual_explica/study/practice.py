"""Adds practice questions and attention checks to a list. Both are made from the design's examples."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import ceil

from visual_explica.core.files import digest
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.evaluation.tasks import Task
from visual_explica.study.design import Design, Example
from visual_explica.study.lists import screen_of
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import LINK_LIST, Asked

# With four checks, one who guesses among three answers passes one time in nine, and one slip is forgiven.
_MIN_CHECKS = 4
_MAX_CHECKS = 12
_QUESTIONS_PER_CHECK = 25


def with_practice_and_checks(
    questions: Sequence[Asked], practised: Collection[str], design: Design, pictures: ShownPictures
) -> Iterator[Asked]:
    """Yields practice for each new task, and then the questions with attention checks among them.

    The `questions` are new on one list, and there is at least one. `practised` names the tasks that the list already
    has practice for. The cards that stand in for photos are stored in `pictures`.
    """
    list_number = questions[0].list_number
    tasks = {task.name: task for task in design.tasks}
    maker = _Maker(list_number, design, pictures)

    for task_name in dict.fromkeys(question.task for question in questions):
        if task_name not in practised:
            yield from maker.practice(tasks[task_name])

    positions = _check_positions(list_number, len(questions), is_new_list=not practised)
    for position, question in enumerate(questions):
        for check_number, check_position in enumerate(positions):
            if check_position == position:
                yield maker.check(tasks[question.task], check_number, salt=question.question_id)
        yield question


def for_the_link(task: Task, design: Design, pictures: ShownPictures) -> list[Asked]:
    """Returns a task's practice questions, and the attention checks from which each rater's share draws its own."""
    maker = _Maker(LINK_LIST, design, pictures)
    return [*maker.practice(task), *(maker.check(task, number, salt="") for number in range(_MAX_CHECKS))]


def checks_needed(question_count: int, fewest: int = _MIN_CHECKS) -> int:
    """Returns how many attention checks go among that many questions."""
    return min(_MAX_CHECKS, max(fewest, ceil(question_count / _QUESTIONS_PER_CHECK)))


def _check_positions(list_number: int, question_count: int, *, is_new_list: bool) -> list[int]:
    """Returns, for each check, the position of the question that it comes before.

    Each check has an equal stretch of the list, and a hash says where in it. So they lie unevenly, and nobody can count
    their way to the next.
    """
    check_count = checks_needed(question_count, _MIN_CHECKS if is_new_list else 1)
    positions = []
    for check_number in range(check_count):
        share_of_stretch = int(digest(list_number, check_number)[:2], 16) / 256
        positions.append(int((check_number + share_of_stretch) * question_count / check_count))
    return positions


class _Maker:
    """Makes one list's practice questions and attention checks, and stores their cards."""

    def __init__(self, list_number: int, design: Design, pictures: ShownPictures) -> None:
        self._list_number = list_number
        self._design = design
        self._pictures = pictures

    def practice(self, task: Task) -> Iterator[Asked]:
        """Yields a practice question for each of the task's examples."""
        for number, example in enumerate(self._design.examples(task)):
            yield self._ask(task, example, salt=number, role="practice", expected=_good_answer(task, example))

    def check(self, task: Task, number: int, *, salt: str) -> Asked:
        """Returns a check that looks like a question of the task, but whose cards say what to answer.

        Each example serves for two checks in turn: one asks for its answer, and the next for "cannot tell".
        """
        examples = self._design.examples(task)
        example = examples[number // 2 % len(examples)]
        expected = _good_answer(task, example) if number % 2 == 0 else CANNOT_TELL
        cards = [f"Attention check.\nAnswer:\n{expected}"] * len(example.cards)
        example = replace(example, cards=cards, explanation="")
        return self._ask(task, example, salt=(salt, number), role="check", expected=expected)

    def _ask(self, task: Task, example: Example, *, salt: object, role: str, expected: str) -> Asked:
        """Returns an entry that shows the example. `salt` sets its id apart from the task's others on this list."""
        question_id = digest(self._list_number, task.name, salt)[:20]
        row = example.row | {"item_id": question_id}
        fields = {
            "question_id": question_id,
            "role": role,
            "list_number": self._list_number,
            "pictures": self._pictures.add_cards(example.cards, task.view),
            "expected": expected,
            "explanation": example.explanation,
        }
        return Asked.model_validate(screen_of(task, row) | fields)


def _good_answer(task: Task, example: Example) -> str:
    if task.target:
        return task.target(example.row)
    return example.answer or ""
