"""The raters' screen: what it shows of a question, and what an answer says."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from visual_explica.annotation.label_studio.forms import Annotation, Form
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.study.records import AGREE, DECLINE, Asked, StudyAnswer, StudyOffer

# This is both the option that opens the text box, and the name of that box.
_TYPED = "typed"
_DIGIT_KEYS = "1234567890"
_LABELS = {AGREE: "I agree", DECLINE: "I do not agree", CANNOT_TELL: "I cannot tell", _TYPED: "Type my answer"}
_FIXED_KEYS = {AGREE: "y", DECLINE: "n", CANNOT_TELL: "x", _TYPED: "t"}
# X is "I cannot tell", and on the link's page Z takes an answer back.
_RESERVED_KEYS = "xz"


def list_form(number: int) -> Form[StudyOffer, StudyAnswer]:
    """Returns the form of one list's project. The forms of two lists differ only in their title."""
    return Form(
        role=f"Study list {number}",
        screen="question.xml",
        guidelines="question_guidelines.html",
        columns=(),
        offer=StudyOffer,
        answer=StudyAnswer,
        read=_read_annotation,
    )


def task_data(asked: Asked, urls: Mapping[str, str]) -> dict[str, Any]:
    """Returns the data that the screen shows for an entry. `urls` has the address of each picture, by its hash.

    An attention check has the same fields as a question, and nothing here tells them apart.
    """
    is_practice = asked.role == "practice"
    offer = StudyOffer(round=1, offered=asked.pictures, question_id=asked.question_id)
    return {
        "note": "Practice, which does not count. Words stand in for the photos." if is_practice else "",
        "feedback": f"A good answer here: {asked.expected}" if is_practice else "",
        "pictures": _pictures_html([urls[name] for name in asked.pictures]),
        "question": asked.text,
        "hint": _keyboard_hint(asked),
        "options": _options(asked),
        "offer": offer.model_dump(mode="json"),
    }


def _pictures_html(urls: Sequence[str]) -> str:
    """Returns the pictures as HTML. They are numbered if there are several."""
    figures = []
    for number, url in enumerate(urls, 1):
        caption = f"<b>{number}</b>" if len(urls) > 1 else ""
        figures.append(f'<figure><img src="{html.escape(url)}" alt="Picture {number}">{caption}</figure>')
    return f"<section>{''.join(figures)}</section>"


def _keyboard_hint(asked: Asked) -> str:
    if asked.hint:
        return f"Press T and Tab, type {asked.hint}, and press Enter. Then Ctrl+Enter submits."
    return "Press an answer's key, and then Ctrl+Enter."


def _options(asked: Asked) -> list[dict[str, str]]:
    """Returns the choices on the screen, each with its key and its label."""
    values = list(asked.options) or [_TYPED]
    if asked.role != "consent":
        values.append(CANNOT_TELL)
    keys = hotkeys(asked.options) | _FIXED_KEYS
    return [{"value": value, "hotkey": keys[value], "html": html.escape(_LABELS.get(value, value))} for value in values]


def hotkeys(options: tuple[str, ...]) -> dict[str, str]:
    """Returns each option's key: its first letter if those all differ, and otherwise a digit for its position.

    Letters are better, since the order changes with the item, and a word keeps its letter wherever it stands.
    """
    initials = {option: option[0] for option in options}
    letters = set(initials.values())
    are_letters = all(letter.isascii() and letter.islower() for letter in letters)
    if are_letters and len(letters) == len(options) and letters.isdisjoint(_RESERVED_KEYS):
        return initials
    return dict(zip(options, _DIGIT_KEYS, strict=False))


def _read_annotation(_offer: StudyOffer, annotation: Annotation) -> dict[str, Any]:
    """Returns the fields of a `StudyAnswer` that the rater has filled. A chosen option goes before typed text."""
    if annotation.was_cancelled:
        return {"kind": "skip"}
    chosen = [value for value in annotation.values("answer", "choices") if value != _TYPED]
    typed = annotation.values(_TYPED, "text")
    given = ", ".join(chosen or typed).strip()
    if not given:
        return {"kind": "empty"}
    return {"kind": "answer", "given": given}
