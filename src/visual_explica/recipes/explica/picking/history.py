"""What the log says about each sentence: its rounds, their verdicts, and the lead's rulings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from visual_explica.annotation.votes import Round
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickLog, PickOffer, Ruling, Supply


class PickRound(Round[PickAnswer]):
    """Holds the answers to one offer for a sentence. Its verdict is an image id, `NONE_FITS`, or None."""

    @cached_property
    def offer(self) -> PickOffer:
        """Returns the offer, as the round's first answer records it."""
        return PickOffer(**{name: getattr(self.answers[0], name) for name in PickOffer.model_fields})

    @property
    def calls_for_search(self) -> bool:
        """Returns whether the round ended with no picture winning, and someone typed a search."""
        ended_without_picture = self.is_tied or self.verdict == NONE_FITS
        return ended_without_picture and any(answer.better_query for answer in self.answers)

    @property
    def standing_votes(self) -> list[PickAnswer]:
        """Returns the votes that were not outvoted: those of the majority, or all of them if there is none."""
        return self.majority or self.votes

    @property
    def standing_picks(self) -> list[str]:
        """Returns the picks that were not outvoted, which are offered again beside the next search's hits."""
        return sorted({vote.pick for vote in self.standing_votes if vote.pick})


@dataclass
class History:
    """Holds what has been decided about one sentence.

    - `rounds` and `ruling` go back only to the last time that the lead reopened the sentence.
    - `reopened_after` is the number of the last round before that reopening, and `reason` is the reason for it.
    - `set_aside` are the rounds before that reopening.
    - `approved` says that the lead allows generated pictures, although the sentence is sensitive.
    - `replaced` are the model's picks that the lead did not want.
    - `failed` are the pictures that people in a study could not answer from.
    - `is_only_generated` says that its pair is generated whole, so that it is offered no more photos.
    - `is_in_video` says that it is offered only the frames of its stretch.
    - `superseded` are the rounds that do not count as its pair now stands, each with the reason.
    - `dead_end` is a picture that it may not keep, because no edit of that fits its partner.
    - `has_second_try` says that its partner gets another picture if none of the edits fits.
    """

    rounds: list[PickRound] = field(default_factory=list)
    ruling: Ruling | None = None
    reopened_after: int | None = None
    approved: bool = False
    set_aside: list[PickRound] = field(default_factory=list)
    replaced: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    reason: str | None = None
    is_only_generated: bool = False
    is_in_video: bool = False
    superseded: list[tuple[PickRound, str]] = field(default_factory=list)
    dead_end: str | None = None
    has_second_try: bool = False

    @property
    def answered_rounds(self) -> list[PickRound]:
        """Returns the rounds since the last reopening, whether or not they still count."""
        return [*(pick_round for pick_round, _ in self.superseded), *self.rounds]

    def without(self, why_not: Callable[[PickAnswer], str | None]) -> "History":
        """Returns the history in which those answers are superseded for which `why_not` gives a reason."""
        rounds = []
        superseded = list(self.superseded)
        for pick_round in self.rounds:
            by_reason = defaultdict(list)
            for answer in pick_round.answers:
                by_reason[why_not(answer)].append(answer)
            for reason, answers in by_reason.items():
                if reason is None:
                    rounds.append(PickRound(answers, pick_round.needed))
                else:
                    superseded.append((PickRound(answers, pick_round.needed), reason))
        return replace(self, rounds=rounds, superseded=superseded)

    @property
    def has_decisions(self) -> bool:
        """Returns whether the sentence has a ruling, an approval or a vote that still counts."""
        has_votes = any(pick_round.votes for pick_round in self.rounds)
        return self.ruling is not None or self.approved or has_votes

    @property
    def last_round(self) -> int:
        """Returns the number of the sentence's last round so far, or 0 if it has had none."""
        numbers = [pick_round.answers[0].round for pick_round in (*self.set_aside, *self.answered_rounds)]
        return max([*numbers, self.reopened_after or 0])

    def refused(self) -> frozenset[str]:
        """Returns the pictures that people have looked at and turned down."""
        refused: set[str] = set()
        previous_round = None
        for pick_round in self.rounds:
            is_turned_down = pick_round.verdict == NONE_FITS or pick_round.calls_for_search
            if is_turned_down and not self.is_asked_again_after(pick_round):
                for vote in pick_round.standing_votes:
                    refused.update(vote.offered)
                # A tie-break offers only the tied picks, so the rest of the tied round is turned down with them.
                if previous_round and pick_round.offer.tie_break:
                    refused.update(previous_round.offer.offered)
                refused.difference_update(pick_round.standing_picks)
            previous_round = pick_round
        return frozenset(refused)

    def is_asked_again_after(self, pick_round: PickRound) -> bool:
        """Says whether the round ended in a typed search, although the sentence has no search to run."""
        return self.is_only_generated and pick_round.calls_for_search

    def untried_searches(self) -> list[str]:
        """Returns the searches that anyone has typed, in any round, and that no round has run."""
        if self.is_only_generated or self.is_in_video:
            return []
        answers = [answer for pick_round in self.rounds for answer in pick_round.answers]
        tried = {query for answer in answers for query in answer.searches}
        typed = dict.fromkeys(answer.better_query for answer in answers if answer.better_query)
        return [query for query in typed if query not in tried]


def read_histories(log: PickLog, annotators: int) -> defaultdict[str, History]:
    """Returns each sentence's history, which is empty for a sentence that the log does not have.

    `annotators` is the present setting. Raising it leaves answered rounds alone. Lowering it frees the rounds that wait
    for more people.
    """
    answers, rulings = log.as_now_worded()
    answers_of_sentence = defaultdict(list)
    answers_of_round = defaultdict(list)
    for answer in answers:
        answers_of_sentence[answer.sentence].append(answer)
        # A late answer to a task of photos may have the number of the generated round that took its place.
        answers_of_round[answer.sentence, answer.round, answer.source is Supply.GENERATED].append(answer)

    histories: defaultdict[str, History] = defaultdict(History)
    for ruling in rulings:
        if ruling.sentence is not None and ruling.partner is None:
            _apply_ruling(histories[ruling.sentence], ruling, answers_of_sentence[ruling.sentence])

    for (sentence, number, _), round_answers in sorted(answers_of_round.items()):
        history = histories[sentence]
        votes_needed = min(round_answers[0].annotators, annotators)
        pick_round = PickRound(round_answers, votes_needed)
        if number > (history.reopened_after or 0):
            history.rounds.append(pick_round)
        else:
            history.set_aside.append(pick_round)
    return histories


def _apply_ruling(history: History, ruling: Ruling, answers: Sequence[PickAnswer]) -> None:
    """Updates a sentence's history with one ruling. `answers` are all the answers to the sentence."""
    if ruling.replaced:
        history.replaced.add(ruling.replaced)
    if ruling.kind == "approve":
        history.approved = True
    elif ruling.kind == "reword":
        # This is the old wording's history. Should that wording come back, it starts afresh.
        history.reopened_after = ruling.round
    elif ruling.kind == "reopen":
        # An answer that was given before the reopening is set aside, even if it was pulled afterwards.
        earlier_rounds = [answer.round for answer in answers if answer.at < ruling.at]
        history.reopened_after = max([ruling.round, *earlier_rounds])
        history.ruling = None
        history.reason = ruling.reason
        if ruling.failed:
            history.failed.add(ruling.failed)
    else:
        history.ruling = ruling
