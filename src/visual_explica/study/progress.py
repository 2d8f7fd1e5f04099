"""Counts where a study stands, and who it still needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from visual_explica.evaluation.people import CANNOT_TELL, agreement
from visual_explica.study.counting import Count
from visual_explica.study.findings import TaskVotes
from visual_explica.study.link.access import Access
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.planning import link_progress
from visual_explica.study.link.roster import Roster
from visual_explica.study.questions import Wanted
from visual_explica.study.records import Asked
from visual_explica.study.study import Study, settings_of
from visual_explica.workspace.study_status import StudyStatus, TaskProgress


def study_status(
    study: Study, release: Path, wanted: Wanted, opening: Opening, *, unlogged: Sequence[Asked] = ()
) -> StudyStatus:
    """`unlogged` are the entries that a dry run would add to the log."""
    tasks = study.rules.design.tasks
    roster = Roster(opening, tasks)
    roster.add([*study.log.decisions, *unlogged])
    link = link_progress(roster, opening, Access.read_or_create(study.workspace.link), tasks)

    rows_by_task = defaultdict(list)
    for task, row in wanted.values():
        rows_by_task[task].append(row)
    settings = settings_of(release)
    return StudyStatus(
        release=release.name,
        tasks=[_task_progress(study.votes(task, rows, settings)) for task, rows in rows_by_task.items()],
        link=link,
        raters=study.raters(),
        uncounted=_uncounted_by_cause(study.count, wanted),
        hours_left=round(link.places_needed * link.minutes_each / 60, 2),
        is_released=study.is_released(release),
    )


def _task_progress(task_votes: TaskVotes) -> TaskProgress:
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


def _uncounted_by_cause(count: Count, question_ids: Iterable[str]) -> dict[str, int]:
    """Returns how many answers to these questions do not count, by cause."""
    causes: Counter[str] = Counter()
    for question_id in question_ids:
        for cause, number in count.uncounted.get(question_id, Counter()).items():
            causes[str(cause)] += number
    return dict(causes)
