"""Makes the entries that raters are shown: the consent form, and a task's questions as a model gets them."""

from collections.abc import Collection

from visual_explica.evaluation.tasks import Task
from visual_explica.release.tables import Row
from visual_explica.study.records import AGREE, DECLINE, Asked

CONSENT_ID = "consent-0"
# These kinds of answer have too many values for buttons. The log knows them by these hints.
TYPING_HINTS = {"order": "the numbers, oldest first, as in 2413", "year": "a year, as in 1938 or 300 BC"}
# These options name a picture by its place, and a person could take them for its place in time.
_PICTURE_NUMBERS = {"first": "1", "second": "2"}


def screen_of(task: Task, row: Row) -> dict[str, object]:
    """Returns the fields of `Asked` that put the question as a model gets it, without the line on how to reply."""
    question = task.ask(row, False)
    answer_kind = task.vocabulary(question.options).kind
    hint = TYPING_HINTS.get(answer_kind, "")
    options = () if hint else question.options
    return {"task": task.name, "text": question.text, "options": options, "hint": hint}


def consent(text: str) -> Asked:
    return Asked(question_id=CONSENT_ID, role="consent", text=text, options=(AGREE, DECLINE))


def is_consent(question_id: str) -> bool:
    return question_id.startswith("consent-")


def picture_number(answer: str, options: Collection[str], picture_count: int) -> str | None:
    """Returns the number of the picture that an answer names, or None if it names none."""
    if set(options) == _PICTURE_NUMBERS.keys():
        return _PICTURE_NUMBERS.get(answer)
    return answer if answer.isdigit() and picture_count == len(options) > 1 else None


def label(answer: str, options: Collection[str], picture_count: int) -> str:
    """Returns what an answer is called on its button, on an attention check's card, and wherever else it is shown."""
    if number := picture_number(answer, options, picture_count):
        return f"Picture {number}"
    if options:
        return answer
    return f"{answer[1:]} BC" if answer.startswith("-") else answer.replace(",", ", ")
