"""Compares the tasks that a project has with those that it should have."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic

from visual_explica.annotation.label_studio.forms import Assignment, StudioTask
from visual_explica.annotation.log import Answer, Offer, OfferT
from visual_explica.core.files import digest

# Label Studio keeps a task for someone this long.
_LOCK_TIME = timedelta(hours=24)


@dataclass(frozen=True)
class TaskComparison(Generic[OfferT]):
    """`kept` and `obsolete` are by task id. `unusable` are annotations that are logged, and block a kept task."""

    kept: Mapping[int, Assignment[OfferT]]
    missing: Sequence[Assignment[OfferT]]
    obsolete: Collection[int]
    unusable: Sequence[int]


def compare(
    ours: Sequence[tuple[StudioTask, OfferT]],
    wanted: Mapping[str, Assignment[OfferT]],
    spare: Collection[str],
    logged: Mapping[str, Answer],
    withheld: Collection[str],
    on_screen: Collection[int],
) -> TaskComparison[OfferT]:
    """Each subject keeps the task of its round that someone has started on, or else one that matches.

    The tasks that may be `on_screen` are not obsolete, since a task that is deleted cannot be submitted.
    """
    fitting = defaultdict(list)
    for task, offer in ours:
        due = wanted.get(offer.subject)
        if not due or offer.round != due.offer.round:
            continue
        is_begun = task.is_touched and not set(offer.offered).isdisjoint(due.offer.offered)
        if is_begun or _matches(offer, due.offer, withheld):
            fitting[offer.subject].append(task)
    chosen = {subject: min(found, key=lambda t: (not t.is_touched, t.id)) for subject, found in fitting.items()}
    kept = {task.id: wanted[subject] for subject, task in chosen.items()}
    others = (task for task, offer in ours if task.id not in kept and offer.subject not in spare)
    # A skip stays, since it is what keeps the task out of that person's queue.
    given = (each for task in chosen.values() for each in task.annotations if not each.was_cancelled)
    answers = ((each, logged.get(each.latest_id)) for each in given)
    return TaskComparison(
        kept,
        # In their own order, subjects that belong together would follow one another.
        [wanted[subject] for subject in sorted(wanted.keys() - chosen.keys(), key=digest)],
        {task.id for task in others if task.id not in on_screen and not _holds_work(task, logged)},
        [each.id for each, answer in answers if answer and answer.is_unusable and answer.at == each.updated_at],
    )


def may_be_on_screen(tasks: Sequence[StudioTask], next_up: int | None, now: datetime) -> set[int]:
    """Returns the ids of the `next_up` first tasks in the queue, or of all, and of those that have lately left it.

    Label Studio tells nobody who has which task open.
    """
    in_queue = sorted(task.id for task in tasks if not task.is_labeled)[:next_up]
    closed = [task for task in tasks if task.is_labeled and task.updated_at and now - task.updated_at < _LOCK_TIME]
    return {*in_queue, *(task.id for task in closed)}


def _matches(offer: Offer, due: Offer, withheld: Collection[str]) -> bool:
    """A task may be on someone's screen, so it is not replaced just to fill the place of a withheld picture."""
    shown = {each for each in offer.offered if each not in withheld}
    is_thinned = 0 < len(shown) < len(offer.offered) and shown <= set(due.offered)
    return (offer.model_copy(update={"offered": due.offered}) if is_thinned else offer) == due


def _holds_work(task: StudioTask, logged: Mapping[str, Answer]) -> bool:
    """A skip that is logged is none."""
    return bool(task.draft_exists) or not all(
        each.was_cancelled and each.latest_id in logged for each in task.annotations
    )
