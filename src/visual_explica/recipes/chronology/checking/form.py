"""The checking screen: what it shows of a picture, and what an annotator's answer says."""

import html
from collections.abc import Mapping
from typing import Any

from visual_explica.annotation.label_studio.forms import Annotation, Assignment, Form
from visual_explica.core.templates import web_link
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckOffer
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span
from visual_explica.recipes.chronology.reasons import REJECTIONS, Omission


def _show(assignment: Assignment[CheckOffer], urls: Mapping[str, str]) -> dict[str, Any]:
    """Returns the task's data. `urls` has the picture unless it is withheld."""
    offer = assignment.offer
    url = urls.get(offer.image_id)
    link = html.escape(web_link(offer.source) or "")
    years = f"Read as {Span(*offer.years)}" if offer.years else f"In doubt: {offer.doubt}. Give a date, or reject."
    return {
        "title": offer.title,
        "date": offer.date,
        "years": years,
        "picture": f'<img src="{html.escape(url)}" alt="The picture">' if url else "This picture is withheld.",
        # Label Studio has a "source" of its own.
        "link": f'<a href="{link}" target="_blank" rel="noreferrer">{link}</a>' if link else "No source is given.",
    }


def _read(offer: CheckOffer, annotation: Annotation) -> dict[str, Any]:
    """Returns the fields of an answer that the annotator filled in."""
    choices = annotation.values("verdict", "choices")
    typed = " ".join(" ".join(annotation.values("corrected", "text")).split()) or None
    if annotation.was_cancelled:
        return {"kind": "skip", "typed": typed}
    if len(choices) > 1 or not set(choices) <= {"keep", "correct", *REJECTIONS}:
        return {"kind": "not_offered", "typed": typed}
    choice = choices[0] if choices else None
    # "Wrong date" beside a typed date is a correction.
    if choice in REJECTIONS and not (typed and choice == Omission.WRONG_DATE):
        return {"kind": "reject", "reason": choice, "typed": typed}
    if typed:
        return _read_typed_date(offer, typed, also_keeps=choice == "keep")
    if choice is None:
        return {"kind": "empty"}
    return {"kind": "keep" if choice == "keep" and offer.years else "undated"}


def _read_typed_date(offer: CheckOffer, typed: str, *, also_keeps: bool) -> dict[str, Any]:
    try:
        span = read_date(typed)
    except DateError:
        return {"kind": "undated", "typed": typed}
    years = (span.first, span.last)
    # Keep beside another typed date could mean either date, so it is no vote.
    is_ambiguous = also_keeps and offer.years not in (None, years)
    return {"kind": "undated" if is_ambiguous else "correct", "typed": typed, "corrected": years}


CHECK_FORM = Form(
    role="Checks",
    screen="check.xml",
    guidelines="check_guidelines.html",
    columns=("title", "date", "note"),
    offer=CheckOffer,
    answer=CheckAnswer,
    show=_show,
    read=_read,
)
