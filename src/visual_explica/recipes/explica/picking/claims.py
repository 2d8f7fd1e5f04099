"""Gives each picked picture to the sentence that claimed it first."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from visual_explica.annotation.votes import LEAD
from visual_explica.recipes.explica.picking.decisions import NONE_FITS
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import Settled


@dataclass(frozen=True)
class Claim:
    sentence: str
    image_id: str
    pickers: tuple[str, ...]
    at: datetime


def list_claims(histories: Mapping[str, History]) -> list[Claim]:
    """The lead's first, then the annotators', each from the earliest."""
    claims = []
    for sentence, history in histories.items():
        if history.ruling is None:
            claims += [
                Claim(sentence, each.verdict, tuple(vote.annotator for vote in each.majority), each.decided_at)
                for each in history.rounds
                if each.verdict and each.verdict != NONE_FITS
            ]
        elif history.ruling.image_id:
            claims.append(Claim(sentence, history.ruling.image_id, (LEAD,), history.ruling.at))
    return sorted(claims, key=lambda claim: (claim.pickers != (LEAD,), claim.at, claim.sentence))


def grant(
    claims: Collection[Claim], copies: Mapping[str, str], rivals: Mapping[str, Collection[str]] | None
) -> dict[str, Settled]:
    """`copies` maps an image id to one id for all its copies.

    A sentence may not share a picture with its `rivals` or, if that is None, with any other sentence.
    """
    settled: dict[str, Settled] = {}
    holders: defaultdict[str, set[str]] = defaultdict(set)
    # A sentence that moves to a later pick frees its picture, so those that went without get a second turn.
    for claim in chain(claims, (each for each in claims if each.sentence not in settled)):
        others = holders[copies[claim.image_id]] - {claim.sentence}
        if others if rivals is None else others.intersection(rivals[claim.sentence]):
            continue
        if earlier := settled.get(claim.sentence):
            holders[copies[earlier.image_id]].discard(claim.sentence)
        holders[copies[claim.image_id]].add(claim.sentence)
        settled[claim.sentence] = Settled(claim.image_id, "human", claim.pickers)
    return settled
