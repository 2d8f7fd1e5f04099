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


@dataclass
class History:
    """`rounds` and `ruling` go back to the last time the lead reopened the sentence, after round `reopened_after`."""

    rounds: list[PickRound] = field(default_factory=list)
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


def read_histories(log: PickLog, annotators: int) -> defaultdict[str, History]:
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
            histories[sentence].rounds.append(PickRound(answers, min(answers[0].annotators, annotators)))
    return histories


def _by_round(log: PickLog) -> dict[tuple[str, int], list[PickAnswer]]:
    rounds = defaultdict(list)
    for answer in log.answers().values():
        rounds[answer.sentence, answer.round].append(answer)
    return rounds
