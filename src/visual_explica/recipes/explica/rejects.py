"""Keeps each sentence's candidates, from any round, that screening has dropped."""

from collections.abc import Sequence
from contextlib import suppress

from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import ExplicaStore, Reject
from visual_explica.recipes.explica.picking.decisions import PickOffer
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Shortlist

# A picture that is dropped for one of these reasons is shown with the text that OCR read, or with its size.
_TEXT_REASONS = {Reason.TIME_CUE, Reason.HAS_TEXT, Reason.SENTENCE_LEAK, Reason.MOSTLY_TEXT, Reason.CAPTION}
_SIZE_REASONS = {Reason.TOO_SMALL, Reason.TOO_LONG}
_MAX_OCR_CHARACTERS = 200


def note_rejects(shortlists: Sequence[tuple[PickOffer, Shortlist]], store: ExplicaStore, inspector: Inspector) -> None:
    """Stores screening's verdicts on these offers' candidates. A picture's latest verdict replaces any earlier one."""
    stored = store.rejects.all()
    changed: dict[str, list[Reject]] = {}
    for offer, shortlist in shortlists:
        before = changed.get(offer.sentence, stored.get(offer.sentence, []))
        rejects = {reject.image_id: reject for reject in before}
        for candidate in shortlist.kept:
            rejects.pop(candidate.image_id, None)
        for candidate in shortlist.rejected:
            if OUT_OF_REACH.isdisjoint(candidate.reasons):
                first_round = rejects[candidate.image_id].round if candidate.image_id in rejects else offer.round
                evidence = _evidence(candidate, inspector)
                rejects[candidate.image_id] = Reject(candidate.image_id, candidate.reasons, first_round, evidence)
        if list(rejects.values()) != before:
            changed[offer.sentence] = list(rejects.values())
    store.rejects.put_many(changed)


def _evidence(candidate: Candidate, inspector: Inspector) -> str:
    parts = []
    with suppress(UnusableImageError):
        if _SIZE_REASONS.intersection(candidate.reasons):
            width, height = inspector.appearance(candidate.image_id).size
            parts.append(f"{width} by {height} px")
        if _TEXT_REASONS.intersection(candidate.reasons):
            text = " / ".join(inspector.ocr_text(candidate.image_id).lines)
            parts.append(f'OCR read "{text[:_MAX_OCR_CHARACTERS]}"')
    return "; ".join(parts)
