"""Makes a task's practice questions and attention checks, from the design's examples."""

from collections.abc import Sequence
from math import ceil

from visual_explica.core.files import digest
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.evaluation.tasks import Task
from visual_explica.study.design import Example
from visual_explica.study.entries import label, screen_of
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import Asked

# With four checks, one who guesses among three answers passes one time in nine, and one slip is forgiven.
_MIN_CHECKS = 4
_MAX_CHECKS = 12
_QUESTIONS_PER_CHECK = 25


def checks_needed(question_count: int) -> int:
    """Returns how many attention checks go among that many questions."""
    return min(_MAX_CHECKS, max(_MIN_CHECKS, ceil(question_count / _QUESTIONS_PER_CHECK)))


def practice_and_checks(task: Task, examples: Sequence[Example], pictures: ShownPictures) -> list[Asked]:
    """Returns a task's practice questions, and the attention checks from which each rater's share draws its own.

    The cards that stand in for photos are stored in `pictures`.
    """
    practice = [_practice(task, example, number, pictures) for number, example in enumerate(examples)]
    checks = [_check(task, examples[number // 2 % len(examples)], number, pictures) for number in range(_MAX_CHECKS)]
    return [*practice, *checks]


def _practice(task: Task, example: Example, number: int, pictures: ShownPictures) -> Asked:
    fields = {
        "role": "practice",
        "pictures": pictures.add_cards(example.cards, task.view),
        "expected": _good_answer(task, example),
        "explanation": example.explanation,
    }
    return _entry(task, example, salt=number).model_copy(update=fields)


def _check(task: Task, example: Example, number: int, pictures: ShownPictures) -> Asked:
    """Returns a check that looks like a question of the task, but whose cards say what to answer.

    Checks take turns to ask for the example's answer and for "cannot tell".
    """
    asked = _entry(task, example, salt=("", number))
    expected = _good_answer(task, example) if number % 2 == 0 else CANNOT_TELL
    card = f"Attention check.\nAnswer:\n{label(expected, asked.options, len(example.cards))}"
    cards = pictures.add_cards([card] * len(example.cards), task.view)
    return asked.model_copy(update={"role": "check", "pictures": cards, "expected": expected})


def _entry(task: Task, example: Example, *, salt: object) -> Asked:
    """Returns the example as a question. Logs know it by its id, so what goes into that must stay as it is."""
    question_id = digest(0, task.name, salt)[:20]
    return Asked.model_validate(screen_of(task, example.row | {"item_id": question_id}) | {"question_id": question_id})


def _good_answer(task: Task, example: Example) -> str:
    if task.target:
        return task.target(example.row)
    return example.answer or ""
