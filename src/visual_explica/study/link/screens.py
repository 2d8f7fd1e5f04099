"""What the page is sent, and what it may send back. Nothing here holds a right answer, an id or a check's mark."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.study.entries import TYPING_HINTS, label, picture_number
from visual_explica.study.records import Asked

_DAY_SECONDS = 86_400
_POSITIONS = (("left", "right"), ("first", "second"))
_DIGIT_KEYS = "1234567890"
# X is "I cannot tell", and Z takes an answer back.
_RESERVED_KEYS = "xz"


class RefusedError(Exception):
    """A request cannot be granted. The message is for the rater."""


class Step(BaseModel):
    """Is one thing that a rater does.

    `turn` and `question` repeat those of the screen on which they did it. So a step that arrives twice, or from a tab
    that has fallen behind, is known, and changes nothing. `own_id` is one that the page has given them before.
    """

    action: Literal["look", "answer", "skip", "back", "finish"] = "look"
    own_id: str | None = Field(None, pattern=r"^web-[0-9a-f]{16}$")
    turn: int = 0
    question: str = ""
    given: str = Field("", max_length=200)
    seconds: float = Field(_DAY_SECONDS, ge=0, allow_inf_nan=False)


class Choice(BaseModel):
    value: str
    label: str
    key: str


class ShownQuestion(BaseModel):
    """`name` is this rater's own for the question. `pictures` are addresses, relative to the page.

    `is_joined` says that the one picture has two photos, side by side.
    """

    name: str
    text: str
    kind: Literal["option", "order", "year"]
    choices: list[Choice]
    pictures: list[str]
    is_joined: bool
    is_practice: bool


class Screen(BaseModel):
    """Is what a rater sees next.

    Attributes:
        name: "last" comes after the last question, and "end" gives the code. "full" may pass.
            "closed" and "left_out" will not.
        is_behind: The rater has just given an answer that differs from the one which they gave first, and which counts.
        consent: The consent text, and `consent_name` the name under which it is answered.
        left: The number of screens to answer, this one included, out of the `total`.
        last_answer: What the answer that can be taken back was, so that a slip is noticed.
        upcoming: The pictures of the next questions, for the browser to load ahead.
        feedback: What is said of the practice question that has just been answered.
    """

    name: Literal["consent", "question", "last", "end", "full", "closed", "left_out"]
    rater: str
    turn: int = 0
    is_preview: bool = False
    is_behind: bool = False
    minutes: int = 0
    consent: str = ""
    consent_name: str = ""
    question: ShownQuestion | None = None
    left: int = 0
    total: int = 0
    can_go_back: bool = False
    last_answer: str = ""
    upcoming: list[str] = []
    feedback: str = ""
    outcome: str = ""
    code: str = ""
    return_url: str | None = None


def show_question(asked: Asked, name: str, pictures: Sequence[str], *, is_joined: bool) -> ShownQuestion:
    keys = _keys(asked)
    # A button under a picture is taken for that picture's, so positions keep their own order.
    options = next((words for words in _POSITIONS if set(words) == set(asked.options)), asked.options)
    choices = [Choice(value=option, label=_label(asked, option), key=keys.get(option, "")) for option in options]
    return ShownQuestion(
        name=name,
        text=asked.text,
        kind=_kind(asked),
        choices=choices,
        pictures=list(pictures),
        is_joined=is_joined,
        is_practice=asked.role == "practice",
    )


def checked_answer(asked: Asked, given: str) -> str:
    """Returns the answer if it is a possible one, and otherwise raises `RefusedError`."""
    if given in (*asked.options, CANNOT_TELL):
        return given
    kind = _kind(asked)
    if kind == "option":
        raise RefusedError("Choose one of the answers.")
    if kind == "order":
        if sorted(given.split(",")) != [str(number) for number in range(1, len(asked.pictures) + 1)]:
            raise RefusedError("Put all the pictures in order.")
        return given
    this_year = datetime.now(UTC).year
    if not re.fullmatch("-?[1-9][0-9]{0,4}", given) or int(given) > this_year:
        raise RefusedError(f"Type a year in digits, no later than {this_year}.")
    return given


def practice_feedback(asked: Asked, given: str | None) -> str:
    verdict = "Yes." if given == asked.expected else f"A good answer here is: {_label(asked, asked.expected or '')}."
    return f"{verdict} {asked.explanation}".strip()


def describe_answer(asked: Asked, given: str | None) -> str:
    return f"Your last answer: {_label(asked, given)}" if given else "You skipped the last question."


def _keys(asked: Asked) -> dict[str, str]:
    """Returns each option's key: its picture's number, its own number or its first letter, or else its position.

    The order of the options changes with the item, so it is best that each keeps its key wherever it stands.
    """
    options = asked.options
    numbers = {option: picture_number(option, options, len(asked.pictures)) or option for option in options}
    if all(re.fullmatch("[1-9]|10", number) for number in numbers.values()):
        return numbers
    initials = {option: option[0] for option in options}
    letters = set(initials.values())
    are_letters = all(letter.isascii() and letter.islower() for letter in letters)
    if are_letters and len(letters) == len(options) and letters.isdisjoint(_RESERVED_KEYS):
        return initials
    return dict(zip(options, _DIGIT_KEYS, strict=False))


def _kind(asked: Asked) -> Literal["option", "order", "year"]:
    if asked.options:
        return "option"
    return "order" if asked.hint == TYPING_HINTS["order"] else "year"


def _label(asked: Asked, answer: str) -> str:
    return label(answer, asked.options, len(asked.pictures))
