"""What can come next for a sentence, and what that makes of each pair."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import Request
from visual_explica.recipes.explica.pairs import Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickOffer, Supply
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.screening.inspector import SideBySide
from visual_explica.screening.screener import Shortlist


@dataclass(frozen=True)
class Settled:
    """Says that the sentence has its picture. `pickers` are the people who chose it, if people did."""

    image_id: str
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Excluded:
    """Says that the sentence gets no picture, so that its pairs are left out. `detail` adds to the reason."""

    reason: Exclusion
    detail: str = ""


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
class Avoided:
    """Holds the pictures that a sentence may not be offered: those `listed`, and those that others took `until` a time.

    `taken_at` is the same for most sentences and has thousands of pictures, so it is never copied.
    """

    listed: frozenset[str]
    taken_at: Mapping[str, datetime] = field(default_factory=dict)
    until: datetime | None = None

    def __contains__(self, image_id: object) -> bool:
        taken_at = self.taken_at.get(str(image_id))
        return image_id in self.listed or (taken_at is not None and (self.until is None or taken_at <= self.until))

    @property
    def most(self) -> int:
        """Returns how many they are at most."""
        return len(self.listed) + len(self.taken_at)


@dataclass(frozen=True)
class Find:
    """Holds an offer that still lacks its pictures, which are searched for or generated as its `source` says.

    The pictures in `avoid` may not be found for it. `otherwise` is the step to take if there is nothing to offer.
    With a `parent_id`, generated pictures are edits of that one.
    """

    offer: PickOffer
    note: str
    avoid: Avoided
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
AWAITS_BUILD = Blocked(cause="The next build looks for its pictures.")


@dataclass(frozen=True)
class Wanted:
    """Is the work of finding or generating pictures for a step."""

    request: Request
    find: Find = field(compare=False)


@dataclass(frozen=True)
class Unjudged:
    """Is the work of asking the judge about a candidate."""

    sentence: str
    image_id: str
    score: float | None = field(compare=False)


Work = Wanted | Unjudged


@dataclass(frozen=True)
class Plan:
    """Holds the pairs of a build, and the next step for each of their sentences.

    Attributes:
        needs_people: The pairs that automatic picks may not complete.
        dropped: The pairs that the lead has dropped.
        histories: What the log says of each sentence.
        due: What a build has to find out, because it is unknown or out of date. Until then the plan uses what it has.
        shortlists: What screening has left of the pictures for each offer that is being made.
        drafted: The offers that a model answered.
        drawn_first: The sentences whose picture is generated before their partner's, which is an edit of it.
    """

    pairs: Sequence[Pair]
    steps: Mapping[str, Step]
    needs_people: Collection[PairId] = ()
    dropped: Collection[PairId] = ()
    histories: Mapping[str, History] = field(default_factory=dict)
    due: Sequence[Work] = ()
    shortlists: Sequence[tuple[PickOffer, Shortlist]] = ()
    drafted: Sequence[Ask] = ()
    drawn_first: Collection[str] = ()

    def updated(self, steps: Mapping[str, Step]) -> "Plan":
        """Returns the plan with these steps for these sentences."""
        return replace(self, steps={**self.steps, **steps}) if steps else self

    def taking_over(self, other: "Plan", sentences: Collection[str]) -> "Plan":
        """Returns the plan with the steps and the histories that another has for these sentences."""
        histories = {**self.histories, **{sentence: other.histories[sentence] for sentence in sentences}}
        return replace(self.updated({sentence: other.steps[sentence] for sentence in sentences}), histories=histories)

    def outcome(self, pair: Pair) -> Exclusion | None:
        """Returns None if the pair is ready, `Exclusion.PENDING` if it may yet be, and otherwise why it is excluded."""
        if pair.pair_id in self.dropped:
            return Exclusion.DROPPED_BY_LEAD
        one, other = pair.sentences
        first = self.steps[one]
        second = self.steps[other]

        # Whatever else became of the pair may be an effect of an outage or of an edit, so it is not final.
        if _is_undecided(first) or _is_undecided(second):
            return Exclusion.PENDING
        if pair.pair_id in self.needs_people and not (_is_peoples(first) and _is_peoples(second)):
            return Exclusion.SENSITIVE
        if isinstance(first, Excluded):
            return first.reason
        if isinstance(second, Excluded):
            return second.reason
        return None if isinstance(first, Settled) and isinstance(second, Settled) else Exclusion.PENDING

    def ready_pairs(self) -> list[Pair]:
        """Returns the pairs that a release would have."""
        return [pair for pair in self.pairs if self.outcome(pair) is None]

    @cached_property
    def pending_pairs(self) -> list[Pair]:
        """The pairs that are neither ready nor excluded."""
        return [pair for pair in self.pairs if self.outcome(pair) is Exclusion.PENDING]

    @cached_property
    def open_steps(self) -> Mapping[str, Step]:
        """The steps of the unsettled sentences that some pair still waits for. No work goes into the others."""
        steps = {sentence: self.steps[sentence] for pair in self.pending_pairs for sentence in pair.sentences}
        return {sentence: step for sentence, step in steps.items() if not isinstance(step, Settled)}

    def to_find(self, source: Supply) -> dict[str, Find]:
        """Returns the open steps that need pictures from `source`, by sentence."""
        steps = self.open_steps.items()
        return {sentence: step for sentence, step in steps if isinstance(step, Find) and step.offer.source is source}

    def awaits_service(self) -> bool:
        """Says whether any open sentence waits for a model, a search or a generator."""
        steps = self.open_steps.values()
        return any(isinstance(step, Blocked) and step.cause and step != AWAITS_PARENT for step in steps)

    def to_ask(self) -> dict[str, Ask]:
        """Returns the open steps whose offer needs an answer, by sentence."""
        return {sentence: step for sentence, step in self.open_steps.items() if isinstance(step, Ask)}

    def settled(self) -> dict[str, Settled]:
        """Returns the steps of the sentences that have their picture, by sentence."""
        return {sentence: step for sentence, step in self.steps.items() if isinstance(step, Settled)}

    def picture_of(self, sentence: str) -> str | None:
        """Returns the id of the sentence's picture, if it has one."""
        step = self.steps.get(sentence)
        return step.image_id if isinstance(step, Settled) else None


def _is_undecided(step: Step) -> bool:
    return isinstance(step, Blocked) or (isinstance(step, NeedsLead) and bool(step.was))


def _is_peoples(step: Step) -> bool:
    return isinstance(step, Settled) and step.selected_by == "human"


def side_by_side(pairs: Sequence[Pair], pictures: Mapping[str, Sequence[str]]) -> Iterator[SideBySide]:
    """Yields the pictures that could make each pair, given those that each sentence may get."""
    for pair in pairs:
        first, second = pair.sentences
        if first in pictures and second in pictures:
            yield tuple(pictures[first]), tuple(pictures[second])


def partners(pairs: Sequence[Pair]) -> dict[str, set[str]]:
    """Returns the sentences that each sentence is paired with."""
    partners_of = defaultdict(set)
    for pair in pairs:
        first, second = pair.sentences
        partners_of[first].add(second)
        partners_of[second].add(first)
    return partners_of
