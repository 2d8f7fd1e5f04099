"""Decides each sentence's next step. This is a pure function of the pairs, the settings and the decision log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.claims import Claim, grant, list_claims
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickOffer, Supply
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.picking.plan import (
    Ask,
    Avoided,
    Excluded,
    Find,
    NeedsLead,
    Plan,
    Settled,
    Step,
    partners,
)
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig

# The notes that tell annotators why they see a sentence again.
TAKEN = "Back because the picture picked for it already illustrates another sentence."
WITHDRAWN = "Back because the picture picked for it can no longer be used."
UNUSABLE = "Back because an answer to it was empty."
TIED = "Back because annotators disagreed. Choose among their picks."
REOPENED = "Back because the lead asked for another look."
UNANSWERABLE = "Back because people could not answer from its pair's pictures: {}. Pick one that shows the action."
SAME_SEARCH = "Back with more from the same search. To settle the sentence, pick a picture and type no search."
NO_PHOTO = "No photo fit."
NO_SEARCH = "Back because its pair is generated, so no search is run. Pick a picture and type no search."
DEAD_END = "Back because no edit of its first picture showed the other sentence. Pick another."
WHOLE_PAIR = "Photos could not complete its pair, so none is used."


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
    """Returns a plan with the next step for each sentence of the pairs.

    - `sexual` are the sentences that have a sexual word.
    - `unusable` holds the banned and the unlicensed pictures.
    - `copies` maps each picked id to one id for all its copies.
    - `reworded` has the old wording of each sentence that seems to be an edit of one with decisions.
    - `reported` pictures are offered to nobody, and a sentence that has one waits for the lead.
    """
    reuse = config.review.reuse_pictures
    is_automatic = config.review.is_automatic
    partners_of = partners(pairs)
    history_of = {sentence: histories.get(sentence) or History() for sentence in partners_of}

    claims = [claim for claim in list_claims(history_of) if claim.image_id not in unusable]
    claims = [claim for claim in claims if claim.image_id != history_of[claim.sentence].dead_end]
    settled = grant(claims, copies, rivals=partners_of if reuse else None)
    taken_at = _times_taken(claims, settled)

    sensitive_pairs = [pair for pair in pairs if _is_sensitive(pair, sexual)]
    sensitive_sentences = {sentence for pair in sensitive_pairs for sentence in pair.sentences}
    barred_for_all = unusable | reported
    if is_automatic and not reuse:
        # A picture that the lead has taken from the model must not turn up in another of the model's pairs.
        barred_for_all |= {image_id for history in history_of.values() for image_id in history.replaced}

    def barred_for(history: History) -> frozenset[str]:
        """Returns the pictures that may not be offered for the sentence with this history."""
        own = history.failed | history.replaced if is_automatic else history.failed
        own = own | {history.dead_end} if history.dead_end else own
        return barred_for_all | own if own else barred_for_all

    def taken_by_rivals(sentence: str) -> Mapping[str, datetime]:
        """Returns when each picture was taken, among the sentences with which this one may not share a picture."""
        if not reuse:
            return taken_at
        image_ids = [settled[partner].image_id for partner in partners_of[sentence] if partner in settled]
        return {image_id: taken_at[image_id] for image_id in image_ids}

    steps: dict[str, Step] = {}
    for sentence, history in history_of.items():
        if sentence in reworded:
            steps[sentence] = NeedsLead(Referral.REWORDED, was=reworded[sentence])
        elif sentence in settled and settled[sentence].image_id in reported:
            steps[sentence] = NeedsLead(Referral.REPORTED)
        elif sentence in settled:
            steps[sentence] = settled[sentence]
        else:
            unsettled = _UnsettledSentence(
                sentence=sentence,
                history=history,
                config=config,
                is_sensitive=sentence in sensitive_sentences,
                is_sexual=sentence in sexual,
                barred=barred_for(history),
                taken_at=taken_by_rivals(sentence),
            )
            steps[sentence] = unsettled.next_step()
    needs_people = {pair.pair_id for pair in sensitive_pairs} if is_automatic else ()
    return Plan(pairs, steps, needs_people, histories=history_of)


def _times_taken(claims: Sequence[Claim], settled: Mapping[str, Settled]) -> dict[str, datetime]:
    """Returns when each settled picture was claimed by the sentence that has it."""
    granted = {(sentence, step.image_id) for sentence, step in settled.items()}
    return {claim.image_id: claim.at for claim in claims if (claim.sentence, claim.image_id) in granted}


def _is_sensitive(pair: Pair, sexual: Collection[str]) -> bool:
    return pair.socially_challenging or any(sentence in sexual for sentence in pair.sentences)


@dataclass(frozen=True, kw_only=True)
class _UnsettledSentence:
    """Works out the next step for a sentence that has no picture yet.

    `barred` are the pictures that may not be offered for it. `taken_at` has the pictures that it may not have because
    another sentence has them, with the time at which each was taken.
    """

    sentence: str
    history: History
    config: ExplicaConfig
    is_sensitive: bool
    is_sexual: bool
    barred: frozenset[str]
    taken_at: Mapping[str, datetime]

    @property
    def _is_automatic(self) -> bool:
        return self.config.review.is_automatic

    def next_step(self) -> Step:
        """Returns the next step, which follows from the lead's ruling if there is one, and else from the last round."""
        ruling = self.history.ruling
        if ruling and ruling.kind == "exclude":
            return Excluded(Exclusion.EXCLUDED_BY_LEAD)
        if ruling:  # The lead chose a picture, and yet the sentence is unsettled.
            return NeedsLead(Referral.PICTURE_UNUSABLE)
        if not self.history.rounds:
            return self._search(queries=(), note=self._reopening_note())

        last_round = self.history.rounds[-1]
        if self.history.is_asked_again_after(last_round):
            return self._generate(NO_SEARCH)
        is_over = bool(last_round.verdict) or last_round.is_tied
        typed_searches = self.history.untried_searches()
        if is_over and typed_searches:
            return self._run_typed_searches(typed_searches, last_round)
        return self._step_after(last_round)

    def _reopening_note(self) -> str:
        """Returns why the lead reopened the sentence, or "" if that never happened."""
        if self.history.reopened_after is None:
            return ""
        if self.history.reason:
            return UNANSWERABLE.format(self.history.reason)
        return REOPENED

    def _run_typed_searches(self, queries: Sequence[str], last_round: PickRound) -> Step:
        carried = last_round.standing_picks if last_round.calls_for_search else []
        search = self._search(queries, f"Back with a new search, for: {'; '.join(queries)}", carried)
        # A search that finds nothing leaves no round behind, so it must not stand in the way of what else was due.
        due = self._step_after(last_round)
        if isinstance(search, Find) and not isinstance(due, Find):
            return replace(search, otherwise=due)
        return search

    def _step_after(self, last_round: PickRound) -> Step:
        """Returns the step that the votes of the last round call for, leaving aside any new searches."""
        if last_round.verdict == NONE_FITS:
            if last_round.standing_picks:
                # Someone picked a picture, but also typed a search that has been run already. People are asked again.
                return self._repeat(last_round.offer, SAME_SEARCH, last_round.standing_picks)
            return self._generate(NO_PHOTO)
        if last_round.verdict:  # A picture won, but the sentence may not have it.
            return self._repeat(last_round.offer, self._why_not_granted(last_round.verdict))
        if self._is_automatic:
            return self._repeat(last_round.offer, note="")
        if last_round.is_tied:
            return self._break_tie(last_round)
        return self._keep_asking(last_round)

    def _why_not_granted(self, image_id: str) -> str:
        if image_id == self.history.dead_end:
            return DEAD_END
        return WITHDRAWN if image_id in self.barred else TAKEN

    def _keep_asking(self, last_round: PickRound) -> Step:
        """Returns the step for a round that still needs votes."""
        if last_round.skips >= self.config.review.max_skips:
            return NeedsLead(Referral.SKIPPED)
        offered = tuple(image_id for image_id in last_round.offer.offered if image_id not in self.barred)
        if not offered:
            return self._repeat(last_round.offer, WITHDRAWN)
        note = self._opening_note(last_round)
        had_empty_answer = any(answer.is_unusable and answer.kind != "skip" for answer in last_round.answers)
        if had_empty_answer:
            note = f"{note} {UNUSABLE}"
        offer = last_round.offer.model_copy(update={"offered": offered})
        return Ask(offer, note.strip())

    def _opening_note(self, last_round: PickRound) -> str:
        """Returns the note with which the last round was opened, by planning again from the rounds before it."""
        history_before = replace(self.history, rounds=self.history.rounds[:-1])
        step = replace(self, history=history_before).next_step()
        if isinstance(step, Find) and step.offer.source is not last_round.offer.source:
            step = step.otherwise
        return step.note if isinstance(step, Ask | Find) else ""

    def _break_tie(self, last_round: PickRound) -> Step:
        """Offers only the pictures that got a vote. If the tied round was itself a tie-break, the lead decides."""
        if last_round.offer.tie_break:
            return NeedsLead(Referral.TIE)
        picks = {vote.pick for vote in last_round.votes if vote.pick}
        offered = tuple(sorted(picks - self.barred))
        if not offered:
            return self._repeat(last_round.offer, WITHDRAWN)
        offer = self._next_offer(last_round.offer.source, last_round.offer.searches)
        offer = offer.model_copy(update={"offered": offered, "tie_break": True})
        return self._within_round_limit(Ask(offer, TIED))

    def _repeat(self, offer: PickOffer, note: str, carried: Sequence[str] = ()) -> Step:
        """Opens a round whose pictures are found as those of `offer` were. Only a search can have `carried` picks."""
        if offer.source is Supply.GENERATED and not carried:
            return self._generate(note)
        return self._search(offer.searches, note, carried)

    def _search(self, queries: Sequence[str], note: str, carried: Sequence[str] = ()) -> Step:
        """Opens a round of photos, found by `queries` or, if there are none, by the sentence's own query."""
        if self.history.is_only_generated:
            return self._generate(note or WHOLE_PAIR)
        free = tuple(image_id for image_id in carried if image_id not in self.barred and image_id not in self.taken_at)
        offer = self._next_offer(Supply.SEARCH, queries, carried=free)
        return self._find(offer, note, otherwise=self._generate(NO_PHOTO))

    def _generate(self, note: str) -> Step:
        """Opens a round of generated pictures, or returns why the sentence may not have one."""
        if self.history.is_in_video:
            return Excluded(Exclusion.NO_FRAME)
        for pick_round in self.history.rounds:
            is_turned_down = pick_round.verdict == NONE_FITS and not self.history.is_asked_again_after(pick_round)
            if is_turned_down and pick_round.offer.source is Supply.GENERATED:
                return Excluded(Exclusion.NONE_FITS)
        if not self.config.generation.enabled:
            return Excluded(Exclusion.GENERATION_DISABLED)
        if self.is_sexual:
            return Excluded(Exclusion.SEXUAL_CONTENT)
        if self.is_sensitive and not self.history.approved:
            return Excluded(Exclusion.SENSITIVE) if self._is_automatic else NeedsLead(Referral.NEEDS_APPROVAL)
        otherwise = Excluded(Exclusion.NO_MATCH) if self._is_automatic else NeedsLead(Referral.GENERATED_ALL_REJECTED)
        return self._find(self._next_offer(Supply.GENERATED, queries=()), note, otherwise)

    def _find(self, offer: PickOffer, note: str, otherwise: Step) -> Step:
        return self._within_round_limit(Find(offer, note, self._avoided(offer), otherwise))

    def _avoided(self, offer: PickOffer) -> Avoided:
        """After a round, also avoids what was turned down, what won and was not granted, and what others have taken.

        When people pick, it leaves out what others have taken since the last round ended. Otherwise each pull of
        answers would replace tasks that are open.
        """
        rounds = self.history.rounds
        if not rounds:
            return Avoided(self.barred)
        won = {each.verdict for each in rounds if each.verdict and each.verdict != NONE_FITS}
        ended_at = max(answer.at for answer in rounds[-1].majority or rounds[-1].answers)
        listed = self.barred.union(offer.carried, self.history.refused(), won)
        return Avoided(listed, self.taken_at, until=None if self._is_automatic else ended_at)

    def _next_offer(self, source: Supply, queries: Sequence[str], carried: tuple[str, ...] = ()) -> PickOffer:
        """Returns the offer for the next round, as yet without pictures."""
        return PickOffer(
            sentence=self.sentence,
            round=self.history.last_round + 1,
            offered=(),
            source=source,
            searched=queries[0] if queries else None,
            also_searched=tuple(queries[1:]),
            carried=carried,
            annotators=self.config.review.annotators,
            with_partner=self.config.review.show_partner,
        )

    def _within_round_limit(self, step: Step) -> Step:
        """Returns `step`, unless people have had all their rounds, in which case the lead decides."""
        if not self._is_automatic and len(self.history.rounds) >= self.config.review.max_rounds:
            return NeedsLead(Referral.ROUND_LIMIT)
        return step
