"""Counts a round's votes, and says how well annotators agree and how long they take."""

import itertools
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import median
from typing import Generic

from visual_explica.annotation.log import Answer, AnswerT

LEAD = "lead"


@dataclass(frozen=True)
class Round(Generic[AnswerT]):
    """`needed` is the number of votes that the round waits for."""

    answers: Sequence[AnswerT]
    needed: int

    @cached_property
    def votes(self) -> list[AnswerT]:
        """Each annotator's latest vote, oldest first."""
        latest = {each.annotator: each for each in sorted(self.answers, key=lambda each: each.at) if each.is_vote}
        return sorted(latest.values(), key=lambda each: each.at)

    @property
    def skips(self) -> int:
        return sum(answer.is_unusable for answer in self.answers)

    @cached_property
    def majority(self) -> list[AnswerT]:
        """The votes for the choice that has won, or none yet. Two of three need not wait for the third."""
        for choice, count in Counter(vote.choice for vote in self.votes).most_common(1):
            if 2 * count > max(self.needed, len(self.votes)):
                return [vote for vote in self.votes if vote.choice == choice]
        return []

    @property
    def verdict(self) -> str | None:
        return self.majority[0].choice if self.majority else None

    @property
    def is_tied(self) -> bool:
        return not self.majority and len(self.votes) >= self.needed

    @property
    def decided_at(self) -> datetime:
        return self.majority[self.needed // 2].at


def pseudonyms(decisions: Iterable[object], taken: Container[str] = ()) -> dict[str, str]:
    """Names annotators by the order of their first answers, so that releases need not carry addresses."""
    annotators = dict.fromkeys(each.annotator for each in decisions if isinstance(each, Answer))
    free_names = (name for number in itertools.count(1) if (name := f"annotator-{number}") not in taken)
    return {LEAD: LEAD} | dict(zip(annotators, free_names, strict=False))


def krippendorff_alpha(units: Iterable[Mapping[str, Hashable]], *, is_numeric: bool = False) -> float | None:
    """Over the units with two votes or more, each by annotator: nominal, or else interval. None if it is undefined."""
    data = [(who, unit, what) for unit, votes in enumerate(units) if len(votes) > 1 for who, what in votes.items()]
    if len({category for _, _, category in data}) < 2:
        return None
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance

    return round(float(AnnotationTask(data, interval_distance if is_numeric else binary_distance).alpha()), 3)


def total_hours(answers: Iterable[Answer]) -> float | None:
    """A task that was left open over a break counts as ten minutes."""
    return round(sum(min(answer.seconds or 0, 600) for answer in answers) / 3600, 2) or None


def median_seconds(answers: Iterable[Answer]) -> float | None:
    seconds = [answer.seconds for answer in answers if answer.is_vote and answer.seconds]
    return round(median(seconds), 1) if seconds else None
