"""What the log says about each sentence: its rounds, their verdicts, and the lead's rulings."""

from collections import defaultdict
from dataclasses import dataclass, field

from visual_explica.annotation.votes import Round
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickLog, PickOffer, Ruling


class PickRound(Round[PickAnswer]):
    """Its verdict is an image id, `NONE_FITS`, or None."""

    @property
    def offer(self) -> PickOffer:
        return PickOffer.model_validate(self.answers[0].model_dump())

    @property
    def calls_for_search(self) -> bool:
        """It is over, no picture has won, and someone typed a search."""
        return (self.is_tied or self.verdict == NONE_FITS) and any(each.better_query for each in self.answers)

    @property
    def standing_picks(self) -> list[str]:
        """Those that were not outvoted, which are offered again beside the next search's hits."""
        return sorted({vote.pick for vote in self.majority or self.votes if vote.pick})


@dataclass
class History:
    """`rounds` and `ruling` go back to the last time the lead reopened the sentence, after round `reopened_after`.

    The rounds before that are `set_aside`. `replaced` are the model's picks that the lead has not wanted.
    `failed` are the pictures that people could not answer from, and `reason` is that of the last reopening.
    """

    rounds: list[PickRound] = field(default_factory=list)
    ruling: Ruling | None = None
    reopened_after: int | None = None
    approved: bool = False
    set_aside: list[PickRound] = field(default_factory=list)
    replaced: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    reason: str | None = None

    @property
    def has_decisions(self) -> bool:
        return bool(self.ruling or self.approved or any(each.votes for each in self.rounds))

    @property
    def last_round(self) -> int:
        return self.rounds[-1].offer.round if self.rounds else self.reopened_after or 0

    def refused(self) -> frozenset[str]:
        """The pictures that people have looked at and turned down."""
        refused: set[str] = set()
        for before, this in zip([None, *self.rounds], self.rounds, strict=False):
            if this.verdict == NONE_FITS or this.calls_for_search:
                refused.update(*(vote.offered for vote in this.majority or this.votes))
                refused.update(before.offer.offered if before and this.offer.tie_break else ())
                refused.difference_update(this.standing_picks)
        return frozenset(refused)

    def untried_searches(self) -> list[str]:
        """What anyone typed, in any round, that no round has searched for."""
        tried = {query for each in self.rounds for answer in each.answers for query in answer.searches}
        typed = (answer.better_query for each in self.rounds for answer in each.answers)
        return [query for query in dict.fromkeys(typed) if query and query not in tried]


def read_histories(log: PickLog, annotators: int) -> defaultdict[str, History]:
    """Raising `annotators` leaves answered rounds alone; lowering it frees those that wait for more people."""
    histories: defaultdict[str, History] = defaultdict(History)
    (all_answers, rulings), given, by_round = log.as_now_worded(), defaultdict(list), defaultdict(list)
    for answer in all_answers:
        given[answer.sentence].append(answer)
        by_round[answer.sentence, answer.round].append(answer)
    for ruling in rulings:
        if ruling.sentence is not None:
            history = histories[ruling.sentence]
            history.replaced.update(filter(None, [ruling.replaced]))
            if ruling.kind == "approve":
                history.approved = True
            elif ruling.kind == "reword":  # Should the old wording come back, it starts afresh.
                history.reopened_after = ruling.round
            elif ruling.kind == "reopen":
                # Answers given before it count as before it, even if they were pulled after.
                earlier = [each.round for each in given[ruling.sentence] if each.at < ruling.at]
                history.ruling, history.reopened_after = None, max([ruling.round, *earlier])
                history.reason = ruling.reason
                history.failed.update(filter(None, [ruling.failed]))
            else:
                history.ruling = ruling
    for (sentence, number), answers in sorted(by_round.items()):
        history = histories[sentence]
        rounds = history.rounds if number > (history.reopened_after or 0) else history.set_aside
        rounds.append(PickRound(answers, min(answers[0].annotators, annotators)))
    return histories
