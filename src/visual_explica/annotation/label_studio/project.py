"""A workspace's project in Label Studio: pulls its answers, and brings its tasks in line with the open offers."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from visual_explica.annotation.label_studio.answers import AnswerReader, unsaved_corrections, withdrawn_answers
from visual_explica.annotation.label_studio.comparison import compare, may_be_on_screen
from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Assignment, Extras, Form, StudioTask
from visual_explica.annotation.label_studio.project_settings import (
    form_settings,
    list_readably,
    update_project,
)
from visual_explica.annotation.label_studio.remote import RemoteProject
from visual_explica.annotation.label_studio.task_list import latest_activity, list_again, read_drafts
from visual_explica.annotation.log import AnswerT, DecisionLog, OfferT
from visual_explica.core.cache import Cache
from visual_explica.workspace.folder import Workspace


@dataclass(frozen=True)
class Pulled:
    """`drafts` are everyone's unsubmitted answers. `notices` are for the lead."""

    drafts: int
    notices: Sequence[str]
    tasks: Sequence[StudioTask]


# With one annotator for each, tasks are served in order. This many of the next may be on a screen, now or soon.
_NEXT_TASKS = 40
_EXACT_COUNT = 10


class Project(RemoteProject[OfferT, AnswerT]):
    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        form: Form[OfferT, AnswerT],
        cache: Cache,
        listed: Sequence[StudioTask] = (),
    ) -> None:
        """`listed` are the tasks as this run has pulled them. `send` leaves in `unmarked` what it has put off."""
        self.unmarked: dict[int, Assignment[OfferT]] = {}
        self._listed = listed
        super().__init__(connection, workspace, form, cache)

    def activity(self) -> object:
        """Returns a value that changes when the project's answers do."""
        return None if self._id is None else latest_activity(self._connection, self._id)

    def pull(self, log: DecisionLog[AnswerT, Any]) -> Pulled:
        """Logs new, edited and deleted answers."""
        tasks, logged = self._tasks(), log.answers()
        reader = AnswerReader(self._form, tasks, logged, self._connection.emails)
        with log.locked():  # Under `serve`, another thread may have logged the same answers meanwhile.
            log.refresh()
            now = log.answers()
            new = [*reader.new, *withdrawn_answers(self._form, tasks, logged)]
            log.append(answer for answer in new if now.get(answer.answer_id) == logged.get(answer.answer_id))
        begun = [task for task in tasks if task.draft_exists]
        drafts = [(task, draft) for task in begun for draft in read_drafts(self._connection, task.id)]
        return Pulled(len(drafts), [*reader.notices, *unsaved_corrections(self._form, drafts)], tasks)

    def send(
        self,
        assignments: Sequence[Assignment[OfferT]],
        logged: Mapping[str, AnswerT],
        annotators: int,
        *,
        spare: Collection[str] = (),
        withheld: Collection[str] = (),
    ) -> None:
        """Leaves one open task for each assignment, and those of `spare` subjects. None shows a `withheld` picture.

        Tasks that people have touched, or may have before them, stay but leave the queue.
        """
        if self._id is None and not assignments:
            return
        settings = form_settings(self._workspace, self._form, annotators)
        project_id = self._open(settings)
        wanted = {each.offer.subject: each for each in assignments}
        ours = self._offers(self._listed)
        on_screen = may_be_on_screen(self._listed, _NEXT_TASKS if annotators == 1 else None, datetime.now(UTC))
        found = compare(ours, wanted, spare, logged, withheld, on_screen)
        if found.obsolete or found.missing or found.unusable:
            # Someone may have begun on a task that is to go, and an earlier try may have made those that are missing.
            blocked = {task.id for task, _ in ours if any(each.id in found.unusable for each in task.annotations)}
            ours = self._offers(list_again(self._connection, project_id, self._listed, {*found.obsolete, *blocked}))
            found = compare(ours, wanted, spare, logged, withheld, on_screen)
        self._delete_unanswered(project_id, sorted(found.obsolete))
        for annotation_id in found.unusable:
            self._connection.api.annotations.delete(annotation_id)
        ours = [(task, offer) for task, offer in ours if task.id not in found.obsolete]
        kept, missing = _with_counts(found.kept, found.missing, is_in_order=annotators == 1)
        stale, unmarked = self._find_stale(ours, kept, withheld)
        self.rewrite(self.task_data(stale))
        next_up = sorted(kept)[: _NEXT_TASKS if annotators == 1 and self._workspace.is_served() else None]
        self.unmarked = {task_id: unmarked[task_id] for task_id in next_up if task_id in unmarked}
        if withheld:
            self._host.remove(withheld)
        # The tasks must have a new screen's data before it is set, and more annotators reopen every answered task.
        if update_project(self._connection, project_id, settings) or found.unusable:
            ours = self._offers(self._tasks())
        for task, offer in ours:
            is_open = task.id in kept or (offer.subject in spare and not task.is_labeled)
            self._set_votes_needed(task, min(offer.annotators, annotators) if is_open else 0)
        if missing:
            data = self._data([self._without(withheld, each) for each in missing])
            self._import(project_id, [{"data": each} for each in data], annotators)
        list_readably(self._connection, project_id, self._form)

    def withhold(self, among: Callable[[Set[str]], set[str]]) -> None:
        """Takes pictures out of the tasks that show them, and changes nothing else."""
        ours = self._offers(self._tasks())
        shown = {
            one for task, offer in ours for one in Extras.model_validate(task.data.get("extras") or {}).pictures(offer)
        }
        withheld = among(shown)
        if withheld:
            stale, _ = self._find_stale(ours, {}, withheld)
            self.rewrite(self.task_data(stale))
            self._host.remove(withheld)

    def _without(self, withheld: Collection[str], assignment: Assignment[OfferT]) -> Assignment[OfferT]:
        offer, extras = assignment.offer, assignment.extras
        hidden = tuple(each for each in extras.pictures(offer) if each in withheld or each not in self._store)
        return Assignment(offer, extras.model_copy(update={"hidden": hidden}))

    def _data(self, assignments: Sequence[Assignment[OfferT]]) -> list[dict[str, Any]]:
        shown = {
            image_id
            for each in assignments
            for image_id in each.extras.pictures(each.offer)
            if image_id not in each.extras.hidden
        }
        urls = self._host.urls(shown) if shown else {}
        return [
            self._form.show(each, urls)
            | {"note": each.extras.full_note}
            | {"offer": each.offer.model_dump(mode="json"), "extras": each.extras.model_dump(mode="json")}
            for each in assignments
        ]

    def _find_stale(
        self,
        ours: Sequence[tuple[StudioTask, OfferT]],
        kept: Mapping[int, Assignment[OfferT]],
        withheld: Collection[str],
    ) -> tuple[dict[int, Assignment[OfferT]], dict[int, Assignment[OfferT]]]:
        """Returns the tasks that must show something else, and those in which only marks and counts differ, by id.

        A task's offer never changes, so each key keeps its picture, and an open screen its meaning.
        """
        stale = {}
        unmarked = {}
        for task, offer in ours:
            had = Extras.model_validate(task.data.get("extras") or {"note": task.data.get("note", "")})
            due = self._without(withheld, Assignment(offer, kept[task.id].extras if task.id in kept else had))
            if "extras" not in task.data or due.extras.model_copy(update={"taken": had.taken, "left": had.left}) != had:
                stale[task.id] = due
            elif due.extras != had:
                unmarked[task.id] = due
        return stale, unmarked

    def task_data(self, assignments: Mapping[int, Assignment[OfferT]]) -> dict[int, dict[str, Any]]:
        """Returns the data that these tasks should have, by id."""
        return dict(zip(assignments, self._data(list(assignments.values())), strict=True))

    def rewrite(self, data: Mapping[int, dict[str, Any]]) -> None:
        """Replaces the data of tasks, by id."""
        for task_id, its_data in data.items():
            self._connection.request("PATCH", f"/api/tasks/{task_id}/", json={"data": its_data}).raise_for_status()

    def _set_votes_needed(self, task: StudioTask, votes: int) -> None:
        """Label Studio counts answers, of which one person may have given two."""
        authors = [str(each.completed_by) for each in task.annotations if not each.was_cancelled]
        self._set_overlap(task, len(authors) + max(0, votes - len(set(authors))))


def _with_counts(
    kept: Mapping[int, Assignment[OfferT]], missing: Sequence[Assignment[OfferT]], *, is_in_order: bool
) -> tuple[dict[int, Assignment[OfferT]], list[Assignment[OfferT]]]:
    """Has each task with a note say how many are left, since Label Studio's own count is wrong for those.

    A new count costs a request, so counts are rounded, and in a queue with an order they start from the task itself.
    """
    task_ids = sorted(kept)
    queue = [*(kept[task_id] for task_id in task_ids), *missing]
    counted = []
    for place, each in enumerate(queue):
        left = len(queue) - place if is_in_order else len(queue)
        update = {"left": left if left <= _EXACT_COUNT else round(left, -1)} if each.extras.note else {}
        counted.append(Assignment(each.offer, each.extras.model_copy(update=update)))
    return dict(zip(task_ids, counted, strict=False)), counted[len(task_ids) :]
