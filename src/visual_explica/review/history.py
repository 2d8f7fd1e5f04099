"""What the log says about each sentence: its rounds, their verdicts, and the lead's rulings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from visual_explica.review.decisions import Answer, DecisionLog, Offer, Ruling

NONE_FITS = "none"
LEAD = "lead"


@dataclass(frozen=True)
class Round:
    """`needed` is the number of votes that the round waits for."""

    answers: Sequence[Answer]
    needed: int

    @property
    def offer(self) -> Offer:
        return Offer.model_validate(self.answers[0].model_dump())

    @cached_property
    def votes(self) -> list[Answer]:
        """Each annotator's latest pick or "none fits", oldest first."""
        latest = {each.annotator: each for each in sorted(self.answers, key=lambda each: each.at) if each.is_vote}
        return sorted(latest.values(), key=lambda each: each.at)

    @property
    def skips(self) -> int:
        return sum(answer.is_unusable for answer in self.answers)

    @cached_property
    def majority(self) -> list[Answer]:
        """The votes for the choice that has won, or none yet. Two of three need not wait for the third."""
        for choice, count in Counter(vote.pick for vote in self.votes).most_common(1):
            if 2 * count > max(self.needed, len(self.votes)):
                return [vote for vote in self.votes if vote.pick == choice]
        return []

    @property
    def verdict(self) -> str | None:
        """An image id, `NONE_FITS`, or None."""
        return (self.majority[0].pick or NONE_FITS) if self.majority else None

    @property
    def is_tied(self) -> bool:
        return not self.majority and len(self.votes) >= self.needed

    @property
    def decided_at(self) -> datetime:
        return self.majority[self.needed // 2].at


@dataclass
class History:
    """`rounds` and `ruling` go back to the last time the lead reopened the sentence, after round `reopened_after`."""

    rounds: list[Round] = field(default_factory=list)
    ruling: Ruling | None = None
    reopened_after: int | None = None
    approved: bool = False

    @property
    def last_round(self) -> int:
        return self.rounds[-1].offer.round if self.rounds else self.reopened_after or 0

    def refused(self) -> frozenset[str]:
        """The pictures that people have looked at and turned down."""
        refused: set[str] = set()
        for before, this in zip([None, *self.rounds], self.rounds, strict=False):
            if this.verdict == NONE_FITS:
                refused.update(*(vote.offered for vote in this.majority))
                refused.update(before.offer.offered if before and this.offer.tie_break else ())
        return frozenset(refused)


def read_histories(log: DecisionLog, annotators: int) -> defaultdict[str, History]:
    """Raising `annotators` leaves answered rounds alone; lowering it frees those that wait for more people."""
    histories: defaultdict[str, History] = defaultdict(History)
    given = defaultdict(list)
    for answer in log.answers().values():
        given[answer.sentence].append(answer)
    for ruling in log.decisions:
        if isinstance(ruling, Ruling) and ruling.sentence is not None:
            history = histories[ruling.sentence]
            if ruling.kind == "approve":
                history.approved = True
            elif ruling.kind == "reopen":
                # Answers given before it count as before it, even if they were pulled after.
                earlier = [each.round for each in given[ruling.sentence] if each.at < ruling.at]
                history.ruling, history.reopened_after = None, max([ruling.round, *earlier])
            else:
                history.ruling = ruling
    for (sentence, number), answers in sorted(_by_round(log).items()):
        if number > (histories[sentence].reopened_after or 0):
            histories[sentence].rounds.append(Round(answers, min(answers[0].annotators, annotators)))
    return histories


def pseudonyms(log: DecisionLog) -> dict[str, str]:
    """Names annotators by the order of their first answers, so that releases need not carry addresses."""
    annotators = dict.fromkeys(each.annotator for each in log.decisions if isinstance(each, Answer))
    return {LEAD: LEAD} | {annotator: f"annotator-{number}" for number, annotator in enumerate(annotators, 1)}


def _by_round(log: DecisionLog) -> dict[tuple[str, int], list[Answer]]:
    rounds = defaultdict(list)
    for answer in log.answers().values():
        rounds[answer.sentence, answer.round].append(answer)
    return rounds
