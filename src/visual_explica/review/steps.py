"""What can come next for a sentence."""

from dataclasses import dataclass
from typing import Literal

from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate
from visual_explica.review.decisions import Offer


@dataclass(frozen=True)
class Settled:
    image_id: str
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Excluded:
    reason: Reason


@dataclass(frozen=True)
class NeedsLead:
    reason: Reason


@dataclass(frozen=True)
class Ask:
    """An offer to be answered. `note` tells the annotator why the sentence is back.

    Automatic review chooses among `candidates`, and goes on with `otherwise` if it can have none of them.
    """

    offer: Offer
    note: str = ""
    candidates: tuple[Candidate, ...] = ()
    otherwise: "Step | None" = None


@dataclass(frozen=True)
class Find:
    """An offer that still lacks its pictures, to be searched for or generated as its `source` says."""

    offer: Offer
    note: str
    avoid: frozenset[str]
    otherwise: "Step"

    def found(self, candidates: tuple[Candidate, ...]) -> "Step":
        if not candidates:
            return self.otherwise
        offer = self.offer.model_copy(update={"offered": tuple(candidate.image_id for candidate in candidates)})
        return Ask(offer, self.note, candidates, self.otherwise)


Step = Settled | Excluded | NeedsLead | Ask | Find
