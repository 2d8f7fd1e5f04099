"""What can come next for a sentence, and what that makes of each pair."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.pairs import Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickOffer, Supply
from visual_explica.recipes.explica.reasons import Exclusion, Referral


@dataclass(frozen=True)
class Settled:
    """Says that the sentence has its picture. `pickers` are the people who chose it, if people did."""

    image_id: str
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Excluded:
    """Says that the sentence gets no picture, so that its pairs are left out."""

    reason: Exclusion


@dataclass(frozen=True)
class NeedsLead:
    """Says that the sentence waits for the lead. `was` is its old wording, if it seems to have been edited.

    `detail` adds to what the reason says. `image_id` is a picture that is held back, and that the lead may keep.
    """

    reason: Referral
    was: str | None = None
    detail: str = ""
    image_id: str | None = None


@dataclass(frozen=True)
class Blocked:
    """Says that pictures which could decide the sentence are unavailable for now.

    Those are `image_ids`, or else pictures that a service has yet to give, for this `cause`.
    """

    image_ids: frozenset[str] = frozenset()
    cause: str = ""


@dataclass(frozen=True)
class Ask:
    """Holds an offer that is to be answered. `note` tells the annotator why the sentence is back.

    Automatic review chooses among `candidates`, and goes on with `otherwise` if it can have none of them.
    """

    offer: PickOffer
    note: str = ""
    candidates: tuple[Candidate, ...] = ()
    otherwise: "Step | None" = None


@dataclass(frozen=True)
class Find:
    """Holds an offer that still lacks its pictures, which are searched for or generated as its `source` says.

    The pictures in `avoid` may not be found for it. `otherwise` is the step to take if there is nothing to offer.
    With a `parent_id`, generated pictures are edits of that one.
    """

    offer: PickOffer
    note: str
    avoid: frozenset[str]
    otherwise: "Step"
    parent_id: str | None = None

    def found(self, candidates: tuple[Candidate, ...]) -> "Step":
        """Returns the step that follows once the candidates are found. Picks of earlier rounds are offered first."""
        carried = tuple(Candidate(image_id) for image_id in self.offer.carried)
        candidates = (*carried, *candidates)
        if not candidates:
            return self.otherwise
        offered = tuple(candidate.image_id for candidate in candidates)
        offer = self.offer.model_copy(update={"offered": offered})
        return Ask(offer, self.note, candidates, self.otherwise)


Step = Settled | Excluded | NeedsLead | Blocked | Ask | Find

AWAITS_PARENT = Blocked(cause="An edit is made once its partner's picture is picked.")
AWAITS_PHOTOS = Blocked(cause="A draft generates nothing until all photos are in, unless you add --partial.")


@dataclass(frozen=True)
class Plan:
    """Holds the pairs of a build, and the next step for each of their sentences.

    `needs_people` names the pairs that automatic picks may not complete. `drafted` has the offers that a model
    answered.
    """

    pairs: Sequence[Pair]
    steps: Mapping[str, Step]
    needs_people: Collection[PairId] = ()
    drafted: Sequence[Ask] = ()

    def updated(self, steps: Mapping[str, Step]) -> "Plan":
        """Returns a copy of the plan in which these sentences have these steps."""
        return replace(self, steps={**self.steps, **steps})

    def outcome(self, pair: Pair) -> Exclusion | None:
        """Returns None if the pair is ready, `Exclusion.PENDING` if it may yet be, and otherwise why it is excluded."""
        steps = [self.steps[sentence] for sentence in pair.sentences]
        # Whatever else became of the pair may be an effect of an outage or of an edit, so it is not final.
        if any(isinstance(step, Blocked) or _seems_reworded(step) for step in steps):
            return Exclusion.PENDING
        picked_by_people = all(isinstance(step, Settled) and step.selected_by == "human" for step in steps)
        if pair.pair_id in self.needs_people and not picked_by_people:
            return Exclusion.SENSITIVE
        for step in steps:
            if isinstance(step, Excluded):
                return step.reason
        if all(isinstance(step, Settled) for step in steps):
            return None
        return Exclusion.PENDING

    def pending_pairs(self) -> list[Pair]:
        """Returns the pairs that are neither ready nor excluded."""
        return [pair for pair in self.pairs if self.outcome(pair) is Exclusion.PENDING]

    def open_steps(self) -> dict[str, Step]:
        """Returns the steps of the unsettled sentences that some pair still waits for. No work goes into the others."""
        open_steps: dict[str, Step] = {}
        for pair in self.pending_pairs():
            for sentence in pair.sentences:
                step = self.steps[sentence]
                if not isinstance(step, Settled):
                    open_steps[sentence] = step
        return open_steps

    def to_find(self, source: Supply) -> dict[str, Find]:
        """Returns the open steps that need pictures from `source`, by sentence."""
        steps = self.open_steps().items()
        return {sentence: step for sentence, step in steps if isinstance(step, Find) and step.offer.source is source}

    def awaits_service(self) -> bool:
        """Says whether any open sentence waits for a model, a search or a generator."""
        return any(
            isinstance(step, Blocked) and step.cause and step != AWAITS_PARENT for step in self.open_steps().values()
        )

    def to_ask(self) -> dict[str, Ask]:
        """Returns the open steps whose offer needs an answer, by sentence."""
        return {sentence: step for sentence, step in self.open_steps().items() if isinstance(step, Ask)}

    def settled(self) -> dict[str, Settled]:
        """Returns the steps of the sentences that have their picture, by sentence."""
        return {sentence: step for sentence, step in self.steps.items() if isinstance(step, Settled)}


def _seems_reworded(step: Step) -> bool:
    return isinstance(step, NeedsLead) and bool(step.was)


def side_by_side(pairs: Sequence[Pair], pictures: Mapping[str, Collection[str]]) -> Iterator[tuple[str, str]]:
    """Yields each two pictures that could make a pair, given those that each sentence may get."""
    for pair in pairs:
        first, second = pair.sentences
        yield from product(pictures.get(first, ()), pictures.get(second, ()))


def partners(pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """Returns the sentences that each sentence is paired with."""
    partners_of = defaultdict(set)
    for pair in pairs:
        first, second = pair.sentences
        partners_of[first].add(second)
        partners_of[second].add(first)
    return partners_of
