"""A workspace's project in Label Studio: pulls its answers, and brings its tasks in line with the open offers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, cast

from visual_explica.annotation.label_studio.answers import AnswerReader, withdrawn_answers
from visual_explica.annotation.label_studio.comparison import compare
from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Assignment, Extras, Form, StudioTask
from visual_explica.annotation.label_studio.hosting import UPLOADS_CONFIG, Hosting, LocalFiles, Uploads
from visual_explica.annotation.label_studio.project_settings import (
    create_project,
    find_project,
    form_settings,
    list_readably,
    update_project,
)
from visual_explica.annotation.label_studio.task_list import list_tasks, task_filter
from visual_explica.annotation.log import AnswerT, DecisionLog, OfferT
from visual_explica.core.cache import Cache
from visual_explica.core.workspace import Workspace
from visual_explica.pictures.store import ImageStore

if TYPE_CHECKING:
    from label_studio_sdk import LabelStudio


@dataclass(frozen=True)
class Pulled:
    """`drafts` are everyone's unsubmitted answers. `notices` are for the lead."""

    drafts: int
    notices: Sequence[str]
    tasks: Sequence[StudioTask]


class Project(Generic[OfferT, AnswerT]):
    """Each call looks at what the server has, so any call can safely be repeated."""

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
        self._form = form
        self._cache = cache
        self._connection = connection
        self._workspace = workspace
        self._store = ImageStore(workspace.images)
        self._id = find_project(connection, workspace, form.role)

    @property
    def url(self) -> str | None:
        return None if self._id is None else f"{self._connection.server.url}/projects/{self._id}/data"

    def pull(self, log: DecisionLog[AnswerT, Any]) -> Pulled:
        """Logs new, edited and deleted answers."""
        tasks, logged = self._tasks(), log.answers()
        emails = {user["id"]: user["email"] for user in self._connection.get("/api/users/") if user["email"]}
        reader = AnswerReader(self._form, tasks, logged, emails)
        log.append([*reader.new, *withdrawn_answers(self._form, tasks, logged)])
        return Pulled(sum(self._count_drafts(task) for task in tasks if task.draft_exists), reader.notices, tasks)

    def _count_drafts(self, task: StudioTask) -> int:
        return len(self._connection.get(f"/api/tasks/{task.id}/drafts"))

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
        project_id = self._id = self._id or create_project(
            self._connection, self._workspace, self._form.role, **settings
        )
        if self._connection.server.is_local:
            LocalFiles(self._connection, self._store, project_id).cover_previews()
        wanted = {each.offer.subject: each for each in assignments}
        ours = self._offers(self._listed)
        # The listing is repeated only if something is to be deleted or made.
        if (found := compare(ours, wanted, spare, logged, withheld)).obsolete or found.missing or found.unusable:
            found = compare(ours := self._offers(self._tasks()), wanted, spare, logged, withheld)
        self._delete_unanswered(project_id, sorted(found.obsolete))
        for annotation_id in found.unusable:
            self._api.annotations.delete(annotation_id)
        kept, ours = found.kept, [(task, offer) for task, offer in ours if task.id not in found.obsolete]
        self._refresh(ours, kept, withheld)
        if withheld:
            self._host.remove(withheld)
        # The tasks must have a new screen's data before it is set, and more annotators reopen every answered task.
        if update_project(self._connection, project_id, settings) or found.unusable:
            ours = self._offers(self._tasks())
        for task, offer in ours:
            is_open = task.id in kept or (offer.subject in spare and not task.is_labeled)
            self._set_votes_needed(task, min(offer.annotators, annotators) if is_open else 0)
        if found.missing:
            self._import(project_id, self._data([self._without(withheld, each) for each in found.missing]), annotators)
        list_readably(self._connection, project_id, self._form)

    def _import(self, project_id: int, data: Sequence[dict[str, Any]], annotators: int) -> None:
        """On SQLite an import counts on from the highest id present, so it would reuse those of deleted tasks, and
        a screen left open would submit to another subject. A task made singly gets an id that was never used.
        """
        self._api.tasks.create(project=project_id, data=data[0], overlap=annotators)
        if rest := [{"data": each} for each in data[1:]]:
            self._api.projects.import_tasks(project_id, request=cast("Any", rest))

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

    def _refresh(
        self,
        ours: Sequence[tuple[StudioTask, OfferT]],
        kept: Mapping[int, Assignment[OfferT]],
        withheld: Collection[str],
    ) -> None:
        """A task's offer never changes, so each key keeps its picture, and an open screen its meaning."""
        stale = {}
        for task, offer in ours:
            had = Extras.model_validate(task.data.get("extras") or {"note": task.data.get("note", "")})
            due = self._without(withheld, Assignment(offer, kept[task.id].extras if task.id in kept else had))
            if due.extras != had or "extras" not in task.data:
                stale[task.id] = due
        for task_id, data in zip(stale, self._data(list(stale.values())), strict=True):
            self._api.tasks.update(str(task_id), data=data)

    def _tasks(self) -> list[StudioTask]:
        return [] if self._id is None else list_tasks(self._connection, self._id, self._cache)

    def _offers(self, tasks: Sequence[StudioTask]) -> list[tuple[StudioTask, OfferT]]:
        return [(task, offer) for task in tasks if (offer := self._form.offer_in(task))]

    def _delete_unanswered(self, project_id: int, task_ids: list[int]) -> None:
        """The server applies the filter itself, which spares a task started or answered since it was listed."""
        if task_ids:
            self._host.reserve_task_ids()
            unanswered, unstarted = (
                task_filter("total_annotations", "equal", 0),
                task_filter("draft_exists", "equal", False),
            )
            body = {
                "selectedItems": {"all": False, "included": task_ids},
                "filters": {"conjunction": "and", "items": [unanswered, unstarted]},
            }
            self._api.actions.create(
                id="delete_tasks", project=project_id, request_options={"additional_body_parameters": body}
            )

    def _set_votes_needed(self, task: StudioTask, votes: int) -> None:
        """Label Studio counts answers, of which one person may have given two."""
        authors = [str(each.completed_by) for each in task.annotations if not each.was_cancelled]
        overlap = len(authors) + max(0, votes - len(set(authors)))
        is_done = len(authors) >= overlap
        if task.is_labeled != is_done or (task.overlap != overlap and not is_done):
            self._api.tasks.update(str(task.id), overlap=overlap, is_labeled=is_done)

    @property
    def _api(self) -> "LabelStudio":
        return self._connection.api

    @cached_property
    def _host(self) -> Hosting:
        connection, workspace = self._connection, self._workspace
        if connection.server.is_local and self._id is not None:
            return LocalFiles(connection, self._store, self._id)
        uploads = find_project(connection, workspace, "Pictures")
        uploads = uploads or create_project(connection, workspace, "Pictures", label_config=UPLOADS_CONFIG)
        return Uploads(connection, self._store, uploads)
