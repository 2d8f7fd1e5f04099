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
# Nothing vouches for someone who has skipped this many attention checks, and passed none.
_MIN_SKIPPED_CHECKS = 2


class Uncounted(StrEnum):
    """Says why an answer does not count."""

    NO_CONSENT = auto()
    FLAGGED = auto()
    PICKED_FOR_IT = auto()
    SEEN_BEFORE = auto()
    EDITED_ANOTHERS = auto()
    SKIPPED = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class Vote:
    """Is an answer that counts."""

    rater: str
    answer: str
    seconds: float | None


@dataclass
class Rater:
    """Holds what the log says about one person.

    Attributes:
        address: Their id, or their email address if they answered in Label Studio.
        picked: The texts that they saw while picking.
        ruling: The lead's decision about them, "keep" or "drop".
        has_agreed: Their latest answer to the consent form.
        flag: The reason why their answers are doubted.
        answers: How many questions they have answered or skipped, not counting practice and checks.
        skipped: How many of those they have skipped.
        checks: Whether they passed each attention check, by its id. It is None for one that they skipped.
        seconds: How long each of their answers to a question took.
        met: The ids of all that they have answered or skipped.
        seen: What those questions have shown them.
    """

    address: str
    picked: set[str]
    ruling: str | None = None
    has_agreed: bool | None = None
    flag: str | None = None
    answers: int = 0
    skipped: int = 0
    checks: dict[str, bool | None] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    met: set[str] = field(default_factory=set)
    seen: Exposure = field(default_factory=Exposure)

    @property
    def failed_checks(self) -> int:
        """Returns how many attention checks they failed."""
        return sum(passed is False for passed in self.checks.values())

    @property
    def is_trusted(self) -> bool:
        """Returns whether the lead has kept them or, if the lead has not ruled, whether they are free of a flag."""
        if self.ruling is None:
            return not self.flag
        return self.ruling == "keep"

    def may_answer(self, asked: Asked) -> bool:
        """Returns whether the question is new to them, their answer would be fair, and they have not declined."""
        is_spoilt = has_picked(self.picked, asked.disclosure) or self.seen.spoils(asked)
        return asked.question_id not in self.met and not is_spoilt and self.has_agreed is not False


@dataclass(frozen=True)
class Count:
    """Holds the outcome of counting. `raters` are by address, and `votes` and `uncounted` by their question's id."""

    raters: Mapping[str, Rater]
    votes: Mapping[str, Sequence[Vote]]
    uncounted: Mapping[str, Counter[Uncounted]]


@dataclass(frozen=True)
class _Standing:
    """Is the one answer of a rater to a question that stands after edits. `reading` is what it says, or why nothing."""

    question: Asked
    answer: StudyAnswer
    reading: str | Uncounted


def count_answers(log: StudyLog, tasks: Sequence[Task], pickers: Pickers, config: StudyConfig) -> Count:
    """Returns the raters, the answers that count, and the causes for which the others do not.

    An edit takes an answer's place, unless its author has seen too much since.
    """
    return count_these(
        log.versions(), entries=log.asked(), rulings=log.rulings(), tasks=tasks, pickers=pickers, config=config
    )


def count_these(
    answers: Sequence[StudyAnswer],
    *,
    entries: Mapping[str, Asked],
    rulings: Mapping[str, str],
    tasks: Sequence[Task],
    pickers: Pickers,
    config: StudyConfig,
) -> Count:
    """Counts some of a log's answers. No rater's count depends on another's, so they may be those of one rater."""
    raters, standing_answers = _replay(answers, entries, rulings, tasks, pickers)
    for standing in standing_answers:
        answer = standing.answer
        rater = raters[answer.annotator]
        rater.answers += 1
        rater.skipped += standing.reading == Uncounted.SKIPPED
        if answer.is_vote and answer.seconds is not None:
            rater.seconds.append(answer.seconds)
    for rater in raters.values():
        rater.flag = _reason_to_flag(rater, config)

    votes: dict[str, list[Vote]] = defaultdict(list)
    uncounted: dict[str, Counter[Uncounted]] = defaultdict(Counter)
    for standing in standing_answers:
        rater = raters[standing.answer.annotator]
        question_id = standing.question.question_id
        verdict = _objection_to_rater(rater, standing.question) or standing.reading
        if isinstance(verdict, Uncounted):
            uncounted[question_id][verdict] += 1
        else:
            votes[question_id].append(Vote(rater.address, verdict, standing.answer.seconds))
    return Count(raters, dict(votes), dict(uncounted))


def _replay(
    all_answers: Sequence[StudyAnswer],
    entries: Mapping[str, Asked],
    rulings: Mapping[str, str],
    tasks: Sequence[Task],
    pickers: Pickers,
) -> tuple[dict[str, Rater], list[_Standing]]:
    """Goes through the answers in the order of time. Returns the raters by address, and the answers that stand."""
    tasks_by_name = {task.name: task for task in tasks}
    answers = [answer for answer in all_answers if answer.question_id in entries]

    raters: dict[str, Rater] = {}
    standing: dict[tuple[str, str], _Standing] = {}
    for answer in sorted(answers, key=lambda answer: answer.at):
        address = answer.annotator
        if address not in raters:
            raters[address] = Rater(address, picked=set(pickers.get(address, ())), ruling=rulings.get(address))
        rater = raters[address]
        if answer.is_lead:
            rater.picked.update(pickers.get(LEAD, ()))

        asked = entries[answer.question_id]
        rater.met.add(asked.question_id)
        if answer.kind == "taken_back":
            rater.checks.pop(asked.question_id, None)
            standing.pop((asked.question_id, address), None)
            continue

        reading = _read(tasks_by_name, asked, answer)
        if asked.role == "consent" and reading in (AGREE, DECLINE):
            rater.has_agreed = reading == AGREE
        elif asked.role == "check":
            # An edit does not mend a failure.
            passed = None if reading == Uncounted.SKIPPED else reading == asked.expected
            rater.checks.setdefault(asked.question_id, passed)
        elif asked.role == "question":
            if not isinstance(reading, Uncounted) and rater.seen.spoils(asked):
                reading = Uncounted.SEEN_BEFORE
            # An edit that cannot count leaves the earlier answer standing.
            key = (asked.question_id, address)
            if key not in standing or not isinstance(reading, Uncounted):
                standing[key] = _Standing(asked, answer, reading)
            rater.seen.add(asked)
    return raters, list(standing.values())


def _read(tasks: Mapping[str, Task], asked: Asked, answer: StudyAnswer) -> str | Uncounted:
    """Returns what an answer says, or the reason why it says nothing."""
    if "/" in answer.answer_id:  # An edit of a colleague's answer has the editor's number after a slash.
        return Uncounted.EDITED_ANOTHERS
    if not answer.given:
        return Uncounted.SKIPPED
    if answer.given in (*asked.options, CANNOT_TELL):
        return answer.given
    if asked.options:
        return Uncounted.UNREADABLE
    typed = tasks[asked.task].read(answer.given, _possible_orders(asked))
    return typed or Uncounted.UNREADABLE


def _possible_orders(asked: Asked) -> list[str]:
    """Returns every order of the question's pictures, each written as in "2,1,3"."""
    numbers = [str(number) for number in range(1, len(asked.pictures) + 1)]
    return [",".join(order) for order in permutations(numbers)]


def _reason_to_flag(rater: Rater, config: StudyConfig) -> str | None:
    if rater.failed_checks > config.max_failed_checks * len(rater.checks):
        return f"failed {rater.failed_checks} of {len(rater.checks)} attention checks"
    if not any(rater.checks.values()) and len(rater.checks) - rater.failed_checks >= _MIN_SKIPPED_CHECKS:
        return f"passed none of {len(rater.checks)} attention checks, and skipped most"
    if len(rater.seconds) >= _MIN_TIMED and median(rater.seconds) < config.min_seconds:
        return f"took a median of {median(rater.seconds):.1f} s for an answer"
    return None


def _objection_to_rater(rater: Rater, asked: Asked) -> Uncounted | None:
    """Returns why no answer of this rater to this question can count, or None if one can."""
    if not rater.has_agreed:
        return Uncounted.NO_CONSENT
    if has_picked(rater.picked, asked.disclosure):
        return Uncounted.PICKED_FOR_IT
    if not rater.is_trusted:
        return Uncounted.FLAGGED
    return None
