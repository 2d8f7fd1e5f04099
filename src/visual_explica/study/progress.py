"""Counts where a study stands, and who it still needs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median

from visual_explica.core.study_status import ListProgress, RaterProgress, TaskProgress
from visual_explica.evaluation.people import CANNOT_TELL, agreement
from visual_explica.study.counting import Count
from visual_explica.study.findings import TaskVotes
from visual_explica.study.project import Due

# A guess, until raters have been timed.
_SECONDS = 10
# Label Studio takes about this long to show the next task, which is not in an answer's time.
_BETWEEN_TASKS = 1.5


def seconds_per_answer(count: Count) -> tuple[float, bool]:
    """And whether that has been measured."""
    timed = [vote.seconds for votes in count.votes.values() for vote in votes if vote.seconds]
    return (median(timed) + _BETWEEN_TASKS, True) if timed else (_SECONDS, False)


def task_progress(votes: TaskVotes) -> TaskProgress:
    given = [(row, vote) for row in votes.rows for vote in votes.votes[row["key"]]]
    answers = [(row, None if vote.answer == CANNOT_TELL else vote.answer) for row, vote in given]
    return TaskProgress(
        task=votes.task.name,
        questions=len(votes.rows),
        needed=len(votes.rows) * votes.raters,
        votes=sum(min(len(each), votes.raters) for each in votes.votes.values()),
        verified=len(votes.having(True)),
        failed=len(votes.having(False)),
        by_guessing=round(votes.by_guessing, 1),
        agreement=agreement(votes.task, answers, [vote.rater for _, vote in given]).value,
    )


def list_progress(number: int, due: Sequence[Due], count: Count, names: Mapping[str, str]) -> ListProgress:
    """Those who have begun it, and are trusted, are counted on to finish it."""
    people = [rater for rater in count.raters.values() if number in rater.lists]
    working = [rater for rater in people if rater.is_trusted and rater.has_agreed]
    questions = [each for each in due if each.asked.role == "question"]
    waiting = [each for each in questions if each.missing]
    shortfalls = [each.missing - sum(rater.may_answer(each.asked) for rater in working) for each in waiting]
    return ListProgress(
        number=number,
        questions=len(questions),
        open=len(waiting),
        people=[names[rater.address] for rater in people],
        people_needed=max([0, *shortfalls]),
        minutes_each=round(sum(bool(each.missing) for each in due) * seconds_per_answer(count)[0] / 60, 1),
    )


def rater_progress(count: Count, names: Mapping[str, str]) -> list[RaterProgress]:
    counted = Counter(vote.rater for votes in count.votes.values() for vote in votes)
    return [
        RaterProgress(
            name=names[address],
            address=address,
            answers=rater.answers,
            counted=counted[address],
            checks=len(rater.checks),
            failed_checks=list(rater.checks.values()).count(False),
            median_seconds=round(median(rater.seconds), 1) if rater.seconds else None,
            flag=rater.flag,
            ruling=rater.ruling,
        )
        for address, rater in count.raters.items()
    ]
