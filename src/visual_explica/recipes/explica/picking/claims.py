"""Gives each picked picture to the sentence that claimed it first."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from visual_explica.annotation.votes import LEAD
from visual_explica.recipes.explica.picking.decisions import NONE_FITS
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import Settled


@dataclass(frozen=True)
class Claim:
    """Says that `pickers`, who are annotators or the lead, chose a picture for a sentence at a certain time."""

    sentence: str
    image_id: str
    pickers: tuple[str, ...]
    at: datetime


def list_claims(histories: Mapping[str, History]) -> list[Claim]:
    """Returns the claims in order of priority: the lead's, then the annotators', each from the earliest."""
    claims = []
    for sentence, history in histories.items():
        claims += _claims_of(sentence, history)
    return sorted(claims, key=_priority)


def _claims_of(sentence: str, history: History) -> list[Claim]:
    """Returns a claim for each round that a picture won, unless a ruling of the lead overrides the rounds."""
    ruling = history.ruling
    if ruling is not None:
        return [Claim(sentence, ruling.image_id, (LEAD,), ruling.at)] if ruling.image_id else []
    claims = []
    for pick_round in history.rounds:
        if pick_round.verdict and pick_round.verdict != NONE_FITS:
            pickers = tuple(vote.annotator for vote in pick_round.majority)
            claims.append(Claim(sentence, pick_round.verdict, pickers, pick_round.decided_at))
    return claims


def _priority(claim: Claim) -> tuple[int, datetime, str]:
    rank = 0 if claim.pickers == (LEAD,) else 1
    return rank, claim.at, claim.sentence


def grant(
    claims: Collection[Claim], copies: Mapping[str, str], rivals: Mapping[str, Collection[str]] | None
) -> dict[str, Settled]:
    """Grants the claims in the order given, and returns the picture that each sentence ends up with.

    A sentence may not share a picture with its `rivals` or, if that is None, with any other sentence. `copies` maps an
    image id to one id for all its copies.
    """
    settled: dict[str, Settled] = {}
    holders: defaultdict[str, set[str]] = defaultdict(set)

    def is_taken(claim: Claim) -> bool:
        other_holders = holders[copies[claim.image_id]] - {claim.sentence}
        if rivals is None:
            return bool(other_holders)
        return not other_holders.isdisjoint(rivals[claim.sentence])

    def settle(claim: Claim) -> None:
        if claim.sentence in settled:
            earlier_pick = settled[claim.sentence].image_id
            holders[copies[earlier_pick]].discard(claim.sentence)
        holders[copies[claim.image_id]].add(claim.sentence)
        settled[claim.sentence] = Settled(claim.image_id, "human", claim.pickers)

    for claim in claims:
        if not is_taken(claim):
            settle(claim)
    # A sentence that moves to a later pick frees its picture, so those that went without get a second turn.
    for claim in claims:
        if claim.sentence not in settled and not is_taken(claim):
            settle(claim)
    return settled
