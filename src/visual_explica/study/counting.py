"""Decides which answers count. This is a pure function of the study's log, its settings and who picked what."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import permutations
from statistics import median

from visual_explica.annotation.votes import LEAD
from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.people import CANNOT_TELL
from visual_explica.evaluation.tasks import Task
from visual_explica.study.exposure import Exposure, Pickers, has_picked
from visual_explica.study.records import AGREE, DECLINE, Asked, StudyAnswer, StudyLog

# A median of fewer answers says little about a person's pace.
_MIN_TIMED = 3


class Uncounted(StrEnum):
    """Why an answer does not count."""

    NO_CONSENT = auto()
    FLAGGED = auto()
    PICKED_FOR_IT = auto()
    SEEN_BEFORE = auto()
    EDITED_ANOTHERS = auto()
    SKIPPED = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class Vote:
    rater: str
    answer: str
    seconds: float | None


@dataclass
class Rater:
    """`met` are the ids of all that they have answered or skipped, and `picked` what they saw while picking."""

    address: str
    picked: set[str]
    ruling: str | None = None
    has_agreed: bool | None = None
    flag: str | None = None
    answers: int = 0
    checks: dict[str, bool] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    lists: set[int] = field(default_factory=set)
    met: set[str] = field(default_factory=set)
    seen: Exposure = field(default_factory=Exposure)

    @property
    def is_trusted(self) -> bool:
        return self.ruling == "keep" or (self.ruling is None and not self.flag)

    def may_answer(self, asked: Asked) -> bool:
        """Whether it is new to them, and their answer would be fair."""
        is_spoilt = has_picked(self.picked, asked.disclosure) or self.seen.spoils(asked)
        return asked.question_id not in self.met and not is_spoilt


@dataclass(frozen=True)
class Count:
    """`votes` and `uncounted` are by the id of their question."""

    raters: Mapping[str, Rater]
    votes: Mapping[str, Sequence[Vote]]
    uncounted: Mapping[str, Counter[Uncounted]]


def count_answers(log: StudyLog, tasks: Sequence[Task], pickers: Pickers, config: StudyConfig) -> Count:
    """An edit takes an answer's place, unless its author has seen too much since."""
    asked, by_name, rulings = log.asked(), {task.name: task for task in tasks}, log.rulings()
    raters: dict[str, Rater] = {}
    latest: dict[tuple[str, str], tuple[StudyAnswer, str | Uncounted]] = {}
    for answer in sorted((each for each in log.versions() if each.question_id in asked), key=lambda each: each.at):
        who, question = answer.annotator, asked[answer.question_id]
        rater = raters.setdefault(who, Rater(who, set(pickers.get(who, ())), rulings.get(who)))
        rater.picked.update(pickers.get(LEAD, ()) if answer.is_lead else ())
        verdict, key = _read(by_name, question, answer), (question.question_id, who)
        if question.role == "consent" and verdict in (AGREE, DECLINE):
            rater.has_agreed = verdict == AGREE
        elif question.role == "check":
            rater.checks.setdefault(question.question_id, verdict == question.expected)
        elif question.role == "question":
            if not isinstance(verdict, Uncounted) and rater.seen.spoils(question):
                verdict = Uncounted.SEEN_BEFORE
            if key not in latest or not isinstance(verdict, Uncounted):
                latest[key] = answer, verdict
            rater.seen.add(question)
        rater.lists.add(question.list_number)
        rater.met.add(question.question_id)

    for (_, who), (answer, _verdict) in latest.items():
        raters[who].answers += 1
        raters[who].seconds += [answer.seconds] if answer.is_vote and answer.seconds is not None else []
    for rater in raters.values():
        rater.flag = _doubt(rater, config)

    votes, uncounted = defaultdict[str, list[Vote]](list), defaultdict[str, Counter[Uncounted]](Counter)
    for (question_id, who), (answer, verdict) in latest.items():
        if isinstance(verdict := _objection(raters[who], asked[question_id]) or verdict, Uncounted):
            uncounted[question_id][verdict] += 1
        else:
            votes[question_id].append(Vote(who, verdict, answer.seconds))
    return Count(raters, dict(votes), dict(uncounted))


def _read(tasks: Mapping[str, Task], asked: Asked, answer: StudyAnswer) -> str | Uncounted:
    if "/" in answer.answer_id:
        return Uncounted.EDITED_ANOTHERS
    if not answer.given:
        return Uncounted.SKIPPED
    if answer.given in (*asked.options, CANNOT_TELL):
        return answer.given
    typed = None if asked.options else tasks[asked.task].read(answer.given, _orders(asked))
    return typed or Uncounted.UNREADABLE


def _orders(asked: Asked) -> list[str]:
    return [",".join(order) for order in permutations(str(place + 1) for place in range(len(asked.pictures)))]


def _doubt(rater: Rater, config: StudyConfig) -> str | None:
    if (failed := list(rater.checks.values()).count(False)) > config.max_failed_checks * len(rater.checks):
        return f"failed {failed} of {len(rater.checks)} attention checks"
    if len(rater.seconds) >= _MIN_TIMED and median(rater.seconds) < config.min_seconds:
        return f"took a median of {median(rater.seconds):.1f} s for an answer"
    return None


def _objection(rater: Rater, asked: Asked) -> Uncounted | None:
    if not rater.has_agreed:
        return Uncounted.NO_CONSENT
    if has_picked(rater.picked, asked.disclosure):
        return Uncounted.PICKED_FOR_IT
    return None if rater.is_trusted else Uncounted.FLAGGED
