"""Decides each sentence's next step. This is a pure function of the pairs, the settings and the decision log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.claims import grant, list_claims
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickOffer, Supply
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.picking.plan import Ask, Excluded, Find, NeedsLead, Plan, Step, partners
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig

TAKEN = "Back because the picture picked for it already illustrates another sentence."
WITHDRAWN = "Back because the picture picked for it can no longer be used."
UNUSABLE = "Back because an answer to it was empty."
TIED = "Back because annotators disagreed. Choose among their picks."
REOPENED = "Back because the lead asked for another look."
UNANSWERABLE = "Back because people could not answer from its pair's pictures: {}. Pick one that shows the action."
SAME_SEARCH = "Back with more from the same search. Pick without typing one to settle it."
NO_PHOTO = "No photo fit."


def plan_rounds(
    pairs: Sequence[Pair],
    histories: Mapping[str, History],
    config: ExplicaConfig,
    *,
    sexual: Collection[str],
    unusable: frozenset[str],
    copies: Mapping[str, str],
    reworded: Mapping[str, str],
    reported: frozenset[str] = frozenset(),
) -> Plan:
    """`unusable` holds banned and unlicensed pictures. `copies` maps each picked id to one id for all its copies.

    `reworded` has the old wording of each sentence that seems to be one with decisions, edited. `reported` pictures
    are offered to nobody, and a sentence that has one waits for the lead.
    """
    paired = partners(pairs)
    own = {sentence: histories.get(sentence) or History() for sentence in paired}
    reuse, automatic = config.review.reuse_pictures, config.review.is_automatic
    claims = [claim for claim in list_claims(own) if claim.image_id not in unusable]
    settled = grant(claims, copies, paired if reuse else None)
    granted = {(sentence, step.image_id) for sentence, step in settled.items()}
    taken_at = {each.image_id: each.at for each in claims if (each.sentence, each.image_id) in granted}
    sensitive_pairs = [p for p in pairs if p.socially_challenging or any(each in sexual for each in p.sentences)]
    sensitive = {sentence for pair in sensitive_pairs for sentence in pair.sentences}

    replaced = frozenset(image_id for history in own.values() for image_id in history.replaced)

    steps: dict[str, Step] = {}
    for sentence, history in own.items():
        rivals = (settled[each].image_id for each in paired[sentence] if each in settled)
        taken = {image_id: taken_at[image_id] for image_id in rivals} if reuse else taken_at
        # What the lead has taken from the model must not turn up in another of its pairs.
        barred = (
            unusable | reported | history.failed | ((history.replaced if reuse else replaced) if automatic else set())
        )
        case = _Case(sentence, history, config, sentence in sensitive, sentence in sexual, barred, taken)
        held = NeedsLead(Referral.REWORDED, reworded[sentence]) if sentence in reworded else None
        if not held and sentence in settled and settled[sentence].image_id in reported:
            held = NeedsLead(Referral.REPORTED)
        steps[sentence] = held or settled.get(sentence) or case.next_step()
    return Plan(pairs, steps, {pair.pair_id for pair in sensitive_pairs} if automatic else ())


@dataclass(frozen=True)
class _Case:
    """A sentence that has no picture yet. `taken` says when each picture that it may not have went to another."""

    sentence: str
    history: History
    config: ExplicaConfig
    is_sensitive: bool
    is_sexual: bool
    unusable: frozenset[str]
    taken: Mapping[str, datetime]

    def next_step(self) -> Step:
        if ruling := self.history.ruling:
            if ruling.kind == "exclude":
                return Excluded(Exclusion.EXCLUDED_BY_LEAD)
            return NeedsLead(Referral.PICTURE_UNUSABLE)
        if not self.history.rounds:
            note = UNANSWERABLE.format(self.history.reason) if self.history.reason else REOPENED
            return self._search((), "" if self.history.reopened_after is None else note)
        last = self.history.rounds[-1]
        if not (last.verdict or last.is_tied) or not (typed := self.history.untried_searches()):
            return self._follow(last)
        carried = last.standing_picks if last.calls_for_search else []
        search = self._search(typed, f"Back with a new search, for: {'; '.join(typed)}", carried)
        # A search that finds nothing leaves no round behind, so it must not stand in the way of what else was due.
        due = self._follow(last)
        return replace(search, otherwise=due) if isinstance(search, Find) and not isinstance(due, Find) else search

    def _follow(self, last: PickRound) -> Step:
        if last.verdict == NONE_FITS:
            # A pick beside a search that has been run already is put to people again.
            return (
                self._repeat(last.offer, SAME_SEARCH, last.standing_picks)
                if last.standing_picks
                else self._generate(NO_PHOTO)
            )
        if last.verdict:
            return self._repeat(last.offer, WITHDRAWN if last.verdict in self.unusable else TAKEN)
        if self._is_automatic:
            return self._repeat(last.offer, "")
        return self._break_tie(last) if last.is_tied else self._keep_asking(last)

    @property
    def _is_automatic(self) -> bool:
        return self.config.review.is_automatic

    def _keep_asking(self, last: PickRound) -> Step:
        if last.skips >= self.config.review.max_skips:
            return NeedsLead(Referral.SKIPPED)
        offered = tuple(image_id for image_id in last.offer.offered if image_id not in self.unusable)
        if not offered:
            return self._repeat(last.offer, WITHDRAWN)
        was_empty = any(each.is_unusable and each.kind != "skip" for each in last.answers)
        note = f"{self._first_note(last)} {UNUSABLE * was_empty}".strip()
        return Ask(last.offer.model_copy(update={"offered": offered}), note)

    def _first_note(self, last: PickRound) -> str:
        """Why the round was opened."""
        step = replace(self, history=replace(self.history, rounds=self.history.rounds[:-1])).next_step()
        if isinstance(step, Find) and step.offer.source is not last.offer.source:
            step = step.otherwise
        return step.note if isinstance(step, Ask | Find) else ""

    def _break_tie(self, last: PickRound) -> Step:
        if last.offer.tie_break:
            return NeedsLead(Referral.TIE)
        picks = sorted({vote.pick for vote in last.votes if vote.pick} - self.unusable)
        if not picks:
            return self._repeat(last.offer, WITHDRAWN)
        offer = self._offer(last.offer.source, last.offer.searches)
        return self._within_limit(Ask(offer.model_copy(update={"offered": tuple(picks), "tie_break": True}), TIED))

    def _repeat(self, offer: PickOffer, note: str, carried: Sequence[str] = ()) -> Step:
        is_generated = offer.source is Supply.GENERATED and not carried
        return self._generate(note) if is_generated else self._search(offer.searches, note, carried)

    def _search(self, queries: Sequence[str], note: str, carried: Sequence[str] = ()) -> Step:
        free = tuple(image_id for image_id in carried if image_id not in self.unusable and image_id not in self.taken)
        offer = self._offer(Supply.SEARCH, queries).model_copy(update={"carried": free})
        return self._find(offer, note, otherwise=self._generate(NO_PHOTO))

    def _generate(self, note: str) -> Step:
        if any(each.verdict == NONE_FITS and each.offer.source is Supply.GENERATED for each in self.history.rounds):
            return Excluded(Exclusion.NONE_FITS)
        if not self.config.generation.enabled:
            return Excluded(Exclusion.GENERATION_DISABLED)
        if self.is_sexual:
            return Excluded(Exclusion.SEXUAL_CONTENT)
        if self.is_sensitive and not self.history.approved:
            return Excluded(Exclusion.SENSITIVE) if self._is_automatic else NeedsLead(Referral.NEEDS_APPROVAL)
        nothing = Excluded(Exclusion.NO_MATCH) if self._is_automatic else NeedsLead(Referral.GENERATED_ALL_REJECTED)
        return self._find(self._offer(Supply.GENERATED, ()), note, otherwise=nothing)

    def _find(self, offer: PickOffer, note: str, otherwise: Step) -> Step:
        avoid = self.unusable | self.history.refused() | self._lost() if self.history.rounds else self.unusable
        return self._within_limit(Find(offer, note, avoid | set(offer.carried), otherwise))

    def _lost(self) -> set[str]:
        """Leaves out what others have picked since the last round, or each pull would replace tasks that are open."""
        rounds = self.history.rounds
        ended = max(answer.at for answer in rounds[-1].majority or rounds[-1].answers)
        earlier = {image_id for image_id, at in self.taken.items() if at <= ended or self._is_automatic}
        return earlier | {each.verdict for each in rounds if each.verdict and each.verdict != NONE_FITS}

    def _offer(self, source: Supply, queries: Sequence[str]) -> PickOffer:
        return PickOffer(
            sentence=self.sentence,
            round=self.history.last_round + 1,
            offered=(),
            source=source,
            searched=queries[0] if queries else None,
            also_searched=tuple(queries[1:]),
            annotators=self.config.review.annotators,
            with_partner=self.config.review.show_partner,
        )

    def _within_limit(self, step: Step) -> Step:
        spent = not self._is_automatic and len(self.history.rounds) >= self.config.review.max_rounds
        return NeedsLead(Referral.ROUND_LIMIT) if spent else step
