"""Counts where a study stands, and who it still needs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from statistics import median

from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.people import CANNOT_TELL, agreement
from visual_explica.study.counting import Count
from visual_explica.study.due import EVERYONE, Due
from visual_explica.study.findings import TaskVotes
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.roster import Roster
from visual_explica.study.records import StudyLog
from visual_explica.workspace.study_status import ListProgress, RaterProgress, TaskProgress

# What an answer is taken to need, until raters have been timed.
_GUESSED_SECONDS = 10
# Label Studio takes about this long to show the next task, which is not in an answer's time.
_SECONDS_BETWEEN_TASKS = 1.5


def is_timed(count: Count) -> bool:
    """Returns whether the raters' pace has been measured."""
    return bool(_vote_seconds(count))


def task_progress(task_votes: TaskVotes) -> TaskProgress:
    """Returns how far the raters are with one task, and how well they agree."""
    answers = []
    raters = []
    for row in task_votes.rows:
        for vote in task_votes.votes[row["key"]]:
            answer = None if vote.answer == CANNOT_TELL else vote.answer
            answers.append((row, answer))
            raters.append(vote.rater)
    return TaskProgress(
        task=task_votes.task.name,
        questions=len(task_votes.rows),
        needed=len(task_votes.rows) * task_votes.raters,
        votes=sum(min(len(votes), task_votes.raters) for votes in task_votes.votes.values()),
        verified=len(task_votes.verified_rows),
        failed=len(task_votes.failed_rows),
        by_guessing=round(task_votes.by_guessing, 1),
        agreement=agreement(task_votes.task, answers, raters).value,
    )


def list_progress(number: int, entries: Sequence[Due], count: Count, pseudonyms: Mapping[str, str]) -> ListProgress:
    """Returns what one list still needs. Those who have begun it, agreed and are trusted are expected to finish it."""
    members = [rater for rater in count.raters.values() if number in rater.lists]
    working = [rater for rater in members if rater.is_trusted and rater.has_agreed]
    questions = [due for due in entries if due.asked.role == "question"]
    open_questions = [due for due in questions if due.missing]

    people_needed = 0
    for due in open_questions:
        expected_answers = sum(rater.may_answer(due.asked) for rater in working)
        people_needed = max(people_needed, due.missing - expected_answers)

    open_entries = [due for due in entries if due.missing]
    return ListProgress(
        number=number,
        questions=len(questions),
        open=len(open_questions),
        people=[pseudonyms[rater.address] for rater in members],
        people_needed=people_needed,
        minutes_each=round(len(open_entries) * _seconds_per_answer(count) / 60, 1),
    )


def rater_progress(count: Count, log: StudyLog, config: StudyConfig) -> list[RaterProgress]:
    """Returns a summary of each rater's work."""
    counted = Counter(vote.rater for votes in count.votes.values() for vote in votes)
    pseudonyms = log.pseudonyms()
    pay_rulings = log.pay_rulings()
    roster = Roster(Opening(), ())
    roster.add(log.decisions)
    outcomes = {address: visit.finish.outcome for address, visit in roster.visits.items() if visit.finish}
    now = datetime.now(UTC)
    return [
        RaterProgress(
            name=pseudonyms[address],
            address=address,
            answers=rater.answers,
            counted=counted[address],
            checks=len(rater.checks),
            failed_checks=rater.failed_checks,
            median_seconds=round(median(rater.seconds), 1) if rater.seconds else None,
            flag=rater.flag,
            ruling=rater.ruling,
            state=roster.visits[address].state(config, now),
            outcome=outcomes.get(address),
            pay_ruling=pay_rulings.get(address),
        )
        for address, rater in count.raters.items()
    ]


def with_rulings(raters: Sequence[RaterProgress], log: StudyLog) -> list[RaterProgress]:
    """Returns the summaries with the lead's rulings as the log has them now."""
    rulings = log.rulings()
    pay_rulings = log.pay_rulings()
    return [
        rater.model_copy(update={"ruling": rulings.get(rater.address), "pay_ruling": pay_rulings.get(rater.address)})
        for rater in raters
    ]


def uncounted_by_cause(count: Count, question_ids: Iterable[str]) -> dict[str, int]:
    """Returns how many answers to these questions do not count, by cause."""
    causes: Counter[str] = Counter()
    for question_id in question_ids:
        for cause, number in count.uncounted.get(question_id, Counter()).items():
            causes[str(cause)] += number
    return dict(causes)


def hours_left(
    missing_votes: int, lists: Sequence[ListProgress], entries: Mapping[int, Sequence[Due]], count: Count
) -> float:
    """Returns the hours of work that the study still needs. `entries` has what is on each list, by its number.

    Besides the missing votes, each new person has to answer their list's consent form, practice and checks.
    """
    answers = missing_votes
    for study_list in lists:
        for_everyone = sum(due.missing == EVERYONE for due in entries[study_list.number])
        answers += study_list.people_needed * for_everyone
    return round(answers * _seconds_per_answer(count) / 3600, 2)


def _seconds_per_answer(count: Count) -> float:
    seconds = _vote_seconds(count)
    return median(seconds) + _SECONDS_BETWEEN_TASKS if seconds else _GUESSED_SECONDS


def _vote_seconds(count: Count) -> list[float]:
    return [vote.seconds for votes in count.votes.values() for vote in votes if vote.seconds]
