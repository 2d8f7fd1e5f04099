"""A workspace's project in Label Studio: pulls its answers, and brings its tasks in line with the open offers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from visual_explica.annotation.label_studio.answers import AnswerReader, unsaved_corrections, withdrawn_answers
from visual_explica.annotation.label_studio.comparison import compare
from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Assignment, Extras, Form, SavedDraft, StudioTask
from visual_explica.annotation.label_studio.project_settings import (
    form_settings,
    list_readably,
    update_project,
)
from visual_explica.annotation.label_studio.remote import RemoteProject
from visual_explica.annotation.log import AnswerT, DecisionLog, OfferT
from visual_explica.core.cache import Cache
from visual_explica.core.workspace import Workspace
from visual_explica.pictures.store import ImageStore


@dataclass(frozen=True)
class Pulled:
    """`drafts` are everyone's unsubmitted answers. `notices` are for the lead."""

    drafts: int
    notices: Sequence[str]
    tasks: Sequence[StudioTask]


@dataclass(frozen=True)
class _Stale(Generic[OfferT]):
    """The tasks whose data must be written again, by id. The `urgent` ones hide a picture, or lack a screen's data."""

    urgent: dict[int, Assignment[OfferT]]
    others: dict[int, Assignment[OfferT]]


class Project(RemoteProject[OfferT, AnswerT]):
    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        form: Form[OfferT, AnswerT],
        cache: Cache,
        listed: Sequence[StudioTask] = (),
    ) -> None:
        """`listed` are the tasks as this run has pulled them."""
        self._listed = listed
        self._store = ImageStore(workspace.images)
        super().__init__(connection, workspace, form, cache, self._store)

    def pull(self, log: DecisionLog[AnswerT, Any]) -> Pulled:
        """Logs new, edited and deleted answers."""
        tasks, logged = self._tasks(), log.answers()
        reader = AnswerReader(self._form, tasks, logged, self._connection.emails)
        log.append([*reader.new, *withdrawn_answers(self._form, tasks, logged)])
        drafts = [(task, draft) for task in tasks if task.draft_exists for draft in self._drafts(task)]
        return Pulled(len(drafts), [*reader.notices, *unsaved_corrections(self._form, drafts)], tasks)

    def _drafts(self, task: StudioTask) -> list[SavedDraft]:
        return [SavedDraft.model_validate(each) for each in self._connection.get(f"/api/tasks/{task.id}/drafts")]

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

        Tasks that people have touched stay, but leave the queue.
        """
        if self._id is None and not assignments:
            return
        settings = form_settings(self._workspace, self._form, annotators)
        project_id = self._open(settings)
        wanted = {each.offer.subject: each for each in assignments}
        ours = self._offers(self._listed)
        # The listing is repeated only if something is to be deleted or made.
        if (found := compare(ours, wanted, spare, logged, withheld)).obsolete or found.missing or found.unusable:
            found = compare(ours := self._offers(self._tasks()), wanted, spare, logged, withheld)
        self._delete_unanswered(project_id, sorted(found.obsolete))
        for annotation_id in found.unusable:
            self._connection.api.annotations.delete(annotation_id)
        kept, ours = found.kept, [(task, offer) for task, offer in ours if task.id not in found.obsolete]
        stale = self._stale(ours, kept, withheld)
        self._refresh(stale.urgent)
        if withheld:
            self._host.remove(withheld)
        # The tasks must have a new screen's data before it is set, and more annotators reopen every answered task.
        if update_project(self._connection, project_id, settings) or found.unusable:
            ours = self._offers(self._tasks())
        for task, offer in ours:
            is_open = task.id in kept or (offer.subject in spare and not task.is_labeled)
            self._set_votes_needed(task, min(offer.annotators, annotators) if is_open else 0)
        if found.missing:
            data = self._data([self._without(withheld, each) for each in found.missing])
            self._import(project_id, [{"data": each} for each in data], annotators)
        self._refresh(stale.others)  # There may be many, and someone waits for the new tasks.
        list_readably(self._connection, project_id, self._form)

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
            | {"note": each.extras.note}
            | {"offer": each.offer.model_dump(mode="json"), "extras": each.extras.model_dump(mode="json")}
            for each in assignments
        ]

    def _stale(
        self,
        ours: Sequence[tuple[StudioTask, OfferT]],
        kept: Mapping[int, Assignment[OfferT]],
        withheld: Collection[str],
    ) -> _Stale[OfferT]:
        """A task's offer never changes, so each key keeps its picture, and an open screen its meaning."""
        stale = _Stale[OfferT]({}, {})
        for task, offer in ours:
            had = Extras.model_validate(task.data.get("extras") or {"note": task.data.get("note", "")})
            due = self._without(withheld, Assignment(offer, kept[task.id].extras if task.id in kept else had))
            if "extras" not in task.data or due.extras.hidden != had.hidden:
                stale.urgent[task.id] = due
            elif due.extras != had:
                stale.others[task.id] = due
        return stale

    def _refresh(self, stale: Mapping[int, Assignment[OfferT]]) -> None:
        for task_id, data in zip(stale, self._data(list(stale.values())), strict=True):
            self._connection.request("PATCH", f"/api/tasks/{task_id}/", json={"data": data}).raise_for_status()

    def _set_votes_needed(self, task: StudioTask, votes: int) -> None:
        """Label Studio counts answers, of which one person may have given two."""
        authors = [str(each.completed_by) for each in task.annotations if not each.was_cancelled]
        self._set_overlap(task, len(authors) + max(0, votes - len(set(authors))))
