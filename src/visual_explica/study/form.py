"""The raters' screen: what it shows of a question, and what an answer says."""

import html
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from visual_explica.annotation.label_studio.forms import Annotation, Form
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.study.records import AGREE, DECLINE, Asked, StudyAnswer, StudyOffer

_TYPED = "typed"
_DIGITS = "1234567890"
_LABELS = {AGREE: "I agree", DECLINE: "I do not agree", CANNOT_TELL: "I cannot tell", _TYPED: "Type my answer"}
_KEYS = {AGREE: "y", DECLINE: "n", CANNOT_TELL: "x", _TYPED: "t"}


def task_data(asked: Asked, urls: Mapping[str, str]) -> dict[str, Any]:
    """A check has the same fields as a question, and nothing here tells them apart."""
    values = [*(asked.options or [_TYPED]), *[CANNOT_TELL] * (asked.role != "consent")]
    keys = _keys(asked.options) | _KEYS
    numbered = len(asked.pictures) > 1
    pictures = (
        f'<figure><img src="{html.escape(urls[name])}" alt="Picture {place}">{f"<b>{place}</b>" * numbered}</figure>'
        for place, name in enumerate(asked.pictures, 1)
    )
    is_practice = asked.role == "practice"
    return {
        "note": "Practice, which does not count. Words stand in for the photos." * is_practice,
        "feedback": f"A good answer here: {asked.expected}" * is_practice,
        "pictures": f"<section>{''.join(pictures)}</section>",
        "question": asked.text,
        "hint": f"Press T and Tab, type {asked.hint}, and press Enter. Then Ctrl+Enter submits."
        if asked.hint
        else "Press an answer's key, and then Ctrl+Enter.",
        "options": [
            {"value": each, "hotkey": keys[each], "html": html.escape(_LABELS.get(each, each))} for each in values
        ],
        "offer": StudyOffer(round=1, offered=asked.pictures, question_id=asked.question_id).model_dump(mode="json"),
    }


def _keys(options: tuple[str, ...]) -> dict[str, str]:
    """A word keeps its first letter as its key wherever it stands, since the order changes with the item."""
    initials = {option: option[0] for option in options}
    is_wordy = all(each.isascii() and each.islower() for each in initials.values()) and "x" not in initials.values()
    if is_wordy and len(set(initials.values())) == len(options):
        return initials
    return dict(zip(options, _DIGITS, strict=False))


def _read(_offer: StudyOffer, annotation: Annotation) -> dict[str, Any]:
    chosen = [each for each in annotation.values("answer", "choices") if each != _TYPED]
    given = ", ".join(chosen or annotation.values(_TYPED, "text")).strip()
    if annotation.was_cancelled or not given:
        return {"kind": "skip" if annotation.was_cancelled else "empty"}
    return {"kind": "answer", "given": given}


_FORM = Form(
    role="Study",
    screen="question.xml",
    guidelines="question_guidelines.html",
    columns=(),
    offer=StudyOffer,
    answer=StudyAnswer,
    read=_read,
)


def list_form(number: int) -> Form[StudyOffer, StudyAnswer]:
    return replace(_FORM, role=f"Study list {number}")
