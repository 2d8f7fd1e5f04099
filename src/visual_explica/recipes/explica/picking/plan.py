"""What can come next for a sentence, and what that makes of each pair."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.pairs import Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickOffer, Supply
from visual_explica.recipes.explica.reasons import Exclusion, Referral


@dataclass(frozen=True)
class Settled:
    image_id: str
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Excluded:
    reason: Exclusion


@dataclass(frozen=True)
class NeedsLead:
    """`was` is the old wording of a sentence that seems to have been edited."""

    reason: Referral
    was: str | None = None


@dataclass(frozen=True)
class Blocked:
    """Pictures that could decide it cannot be had for now."""

    image_ids: frozenset[str]


@dataclass(frozen=True)
class Ask:
    """An offer to be answered. `note` tells the annotator why the sentence is back.

    Automatic review chooses among `candidates`, and goes on with `otherwise` if it can have none of them.
    """

    offer: PickOffer
    note: str = ""
    candidates: tuple[Candidate, ...] = ()
    otherwise: "Step | None" = None


@dataclass(frozen=True)
class Find:
    """An offer that still lacks its pictures, to be searched for or generated as its `source` says."""

    offer: PickOffer
    note: str
    avoid: frozenset[str]
    otherwise: "Step"

    def found(self, candidates: tuple[Candidate, ...]) -> "Step":
        candidates = (*map(Candidate, self.offer.carried), *candidates)
        if not candidates:
            return self.otherwise
        offer = self.offer.model_copy(update={"offered": tuple(candidate.image_id for candidate in candidates)})
        return Ask(offer, self.note, candidates, self.otherwise)


Step = Settled | Excluded | NeedsLead | Blocked | Ask | Find


@dataclass(frozen=True)
class Plan:
    """`needs_people` names the pairs that automatic picks may not complete.

    `drafted` has the offers that a model answered.
    """

    pairs: Sequence[Pair]
    steps: Mapping[str, Step]
    needs_people: Collection[PairId] = ()
    drafted: Sequence[Ask] = ()

    def updated(self, steps: Mapping[str, Step]) -> "Plan":
        return replace(self, steps={**self.steps, **steps})

    def outcome(self, pair: Pair) -> Exclusion | None:
        """None if the pair is ready, `Exclusion.PENDING` if it may yet be, and otherwise why it is excluded."""
        steps = [self.steps[sentence] for sentence in pair.sentences]
        # Whatever else became of the pair may be an effect of these.
        if any(isinstance(step, Blocked) or (isinstance(step, NeedsLead) and step.was) for step in steps):
            return Exclusion.PENDING
        by_people = all(isinstance(step, Settled) and step.selected_by == "human" for step in steps)
        if pair.pair_id in self.needs_people and not by_people:
            return Exclusion.SENSITIVE
        if excluded := [step.reason for step in steps if isinstance(step, Excluded)]:
            return excluded[0]
        return None if all(isinstance(step, Settled) for step in steps) else Exclusion.PENDING

    def pending_pairs(self) -> list[Pair]:
        return [pair for pair in self.pairs if self.outcome(pair) is Exclusion.PENDING]

    def open_steps(self) -> dict[str, Step]:
        """The unsettled sentences that some pair still waits for. No work goes into the others."""
        steps = ((sentence, self.steps[sentence]) for pair in self.pending_pairs() for sentence in pair.sentences)
        return {sentence: step for sentence, step in steps if not isinstance(step, Settled)}

    def to_find(self, source: Supply) -> dict[str, Find]:
        steps = self.open_steps().items()
        return {sentence: step for sentence, step in steps if isinstance(step, Find) and step.offer.source is source}

    def to_ask(self) -> dict[str, Ask]:
        return {sentence: step for sentence, step in self.open_steps().items() if isinstance(step, Ask)}

    def settled(self) -> dict[str, Settled]:
        return {sentence: step for sentence, step in self.steps.items() if isinstance(step, Settled)}


def partners(pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """The sentences that each sentence is paired with."""
    found = defaultdict(set)
    for first, second in (pair.sentences for pair in pairs):
        found[first].add(second)
        found[second].add(first)
    return found
