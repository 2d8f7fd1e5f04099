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
    offer = assignment.offer
    url, link = urls.get(offer.image_id), html.escape(web_link(offer.source) or "")
    return {
        "title": offer.title,
        "date": offer.date,
        "years": f"Read as {Span(*offer.years)}"
        if offer.years
        else f"In doubt: {offer.doubt}. Give a date, or reject.",
        "picture": f'<img src="{html.escape(url)}" alt="The picture">' if url else "This picture is withheld.",
        # Label Studio has a "source" of its own.
        "link": f'<a href="{link}" target="_blank" rel="noreferrer">{link}</a>' if link else "No source is given.",
    }


def _read(offer: CheckOffer, annotation: Annotation) -> dict[str, Any]:
    """Keep beside another typed date could mean either, so it is no vote."""
    choices = annotation.values("verdict", "choices")
    typed = " ".join(" ".join(annotation.values("corrected", "text")).split()) or None
    if annotation.was_cancelled:
        return {"kind": "skip", "typed": typed}
    if len(choices) > 1 or not set(choices) <= {"keep", "correct", *REJECTIONS}:
        return {"kind": "not_offered", "typed": typed}
    if choices and choices[0] in REJECTIONS and not (typed and choices[0] == Omission.WRONG_DATE):
        return {"kind": "reject", "reason": choices[0], "typed": typed}
    if not typed:
        return {"kind": "empty" if not choices else "keep" if choices == ["keep"] and offer.years else "undated"}
    try:
        span = read_date(typed)
    except DateError:
        return {"kind": "undated", "typed": typed}
    if choices == ["keep"] and offer.years not in (None, (span.first, span.last)):
        return {"kind": "undated", "typed": typed, "corrected": (span.first, span.last)}
    return {"kind": "correct", "typed": typed, "corrected": (span.first, span.last)}


CHECK_FORM = Form(
    role="Checks",
    package="visual_explica.recipes.chronology",
    screen="check.xml",
    columns=("title", "date", "note"),
    offer=CheckOffer,
    answer=CheckAnswer,
    show=_show,
    read=_read,
)
