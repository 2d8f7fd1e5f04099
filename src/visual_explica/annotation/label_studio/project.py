"""A workspace's project in Label Studio: pulls its answers, and brings its tasks in line with the open offers."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, cast

from visual_explica.annotation.label_studio.answers import AnswerReader, withdrawn_answers
from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Form, StudioTask
from visual_explica.annotation.label_studio.hosting import UPLOADS_CONFIG, Hosting, LocalFiles, Uploads
from visual_explica.annotation.log import Answer, AnswerT, DecisionLog, OfferT
from visual_explica.core.files import digest
from visual_explica.core.workspace import Workspace
from visual_explica.pictures.store import ImageStore

_PAGE_SIZE = 1000


@dataclass(frozen=True)
class Assignment(Generic[OfferT]):
    """An offer to be answered. `note` tells the annotator why its subject is back."""

    offer: OfferT
    note: str = ""


@dataclass(frozen=True)
class Pulled:
    """`drafts` are everyone's unsubmitted answers. `notices` are for the lead."""

    drafts: int
    notices: Sequence[str]


class Project(Generic[OfferT, AnswerT]):
    """Nothing about the server is remembered. Each call looks at what is there, so any call can safely be repeated."""

    def __init__(self, connection: Connection, workspace: Workspace, form: Form[OfferT, AnswerT]) -> None:
        self._form = form
        self._connection = connection
        self._api = connection.api
        self._workspace = workspace
        self._store = ImageStore(workspace.images)
        self._id = self._find(form.role)

    @property
    def url(self) -> str | None:
        return None if self._id is None else f"{self._connection.server.url}/projects/{self._id}/data"

    def pull(self, log: DecisionLog[AnswerT, Any]) -> Pulled:
        """Logs new, edited and deleted answers."""
        tasks, logged = self._tasks(), log.answers()
        emails = {user.id: user.email for user in self._api.users.list() if user.email}
        reader = AnswerReader(self._form, tasks, logged, emails)
        log.append([*reader.new, *withdrawn_answers(self._form, tasks, logged)])
        return Pulled(sum(self._count_drafts(task) for task in tasks if task.draft_exists), reader.notices)

    def _count_drafts(self, task: StudioTask) -> int:
        return len(self._connection.request("GET", f"/api/tasks/{task.id}/drafts").raise_for_status().json())

    def send(
        self,
        assignments: Sequence[Assignment[OfferT]],
        logged: Mapping[str, AnswerT],
        annotators: int,
        *,
        spare: Collection[str] = (),
        banned: Collection[str] = (),
    ) -> None:
        """Leaves one task for each assignment. Tasks that people have touched stay, as do those of `spare` subjects."""
        if self._id is None and not assignments:
            return
        project_id = self._prepare(annotators)
        if banned:
            self._host.remove(banned)
        tasks, wanted = self._tasks(), {each.offer.subject: each for each in assignments}
        self._restore_overlaps(tasks, annotators)
        kept = self._choose_kept(tasks, wanted)
        keep, offers = {task.id for task in kept.values()}, ((task, self._form.offer_in(task)) for task in tasks)
        others = (task for task, offer in offers if offer and task.id not in keep and offer.subject not in spare)
        self._delete_unanswered(project_id, [task.id for task in others if not _holds_work(task, logged)])
        for subject, task in kept.items():
            self._requeue(task, wanted[subject].note, logged)
        # In their own order, subjects that belong together would follow one another.
        if missing := [wanted[subject] for subject in sorted(wanted.keys() - kept.keys(), key=digest)]:
            urls = self._host.urls({image_id for each in missing for image_id in each.offer.offered})
            self._import(project_id, [self._data(each, urls) for each in missing], annotators)

    def _import(self, project_id: int, data: Sequence[dict[str, Any]], annotators: int) -> None:
        """On SQLite an import counts on from the highest id present, so it would reuse those of deleted tasks, and
        a screen left open would submit to another subject. A task made singly gets an id that was never used.
        """
        self._api.tasks.create(project=project_id, data=data[0], overlap=annotators)
        if rest := [{"data": each} for each in data[1:]]:
            self._api.projects.import_tasks(project_id, request=cast("Any", rest))

    def _data(self, assignment: Assignment[OfferT], urls: Mapping[str, str]) -> dict[str, Any]:
        offer = assignment.offer
        return self._form.show(offer, urls) | {"note": assignment.note, "offer": offer.model_dump(mode="json")}

    def _tasks(self) -> list[StudioTask]:
        if self._id is None:
            return []
        listed: Any = self._api.tasks.list(project=self._id, fields="all", page_size=_PAGE_SIZE, resolve_uri=False)
        return [StudioTask.model_validate(task.model_dump(warnings=False)) for task in listed]

    def _choose_kept(
        self, tasks: Sequence[StudioTask], wanted: Mapping[str, Assignment[OfferT]]
    ) -> dict[str, StudioTask]:
        """For each subject, the task of its round that someone has started on or, failing that, its exact match."""
        fitting = defaultdict(list)
        for task in tasks:
            offer = self._form.offer_in(task)
            due = wanted.get(offer.subject) if offer else None
            if offer and due and offer.round == due.offer.round and (task.is_touched or offer == due.offer):
                fitting[offer.subject].append(task)
        return {subject: min(found, key=lambda t: (not t.is_touched, t.id)) for subject, found in fitting.items()}

    def _delete_unanswered(self, project_id: int, task_ids: list[int]) -> None:
        """The server applies the filter itself, which spares a task started or answered since it was listed."""
        if task_ids:
            self._host.reserve_task_ids()
            unanswered = {"filter": "filter:tasks:total_annotations", "operator": "equal", "type": "Number", "value": 0}
            unstarted = {"filter": "filter:tasks:draft_exists", "operator": "equal", "type": "Boolean", "value": False}
            body = {
                "selectedItems": {"all": False, "included": task_ids},
                "filters": {"conjunction": "and", "items": [unanswered, unstarted]},
            }
            self._api.actions.create(
                id="delete_tasks", project=project_id, request_options={"additional_body_parameters": body}
            )

    def _requeue(self, task: StudioTask, note: str, logged: Mapping[str, Answer]) -> None:
        """A skip or an unusable answer keeps a task out of someone's queue. Once it is logged, it can go."""
        answers = ((each, logged.get(each.latest_id)) for each in task.annotations)
        blocking = [each for each, answer in answers if answer and answer.is_unusable and answer.at == each.updated_at]
        if blocking:
            self._api.tasks.update(str(task.id), data=task.data | {"note": note})
        for annotation in blocking:
            self._api.annotations.delete(annotation.id)

    def _restore_overlaps(self, tasks: Sequence[StudioTask], annotators: int) -> None:
        """Asking the project for more annotators reopens every answered task."""
        for task in tasks:
            offer = self._form.offer_in(task)
            if offer and task.annotations and task.overlap > (needed := min(offer.annotators, annotators)):
                answers = sum(not annotation.was_cancelled for annotation in task.annotations)
                self._api.tasks.update(str(task.id), overlap=needed, is_labeled=answers >= needed)

    def _prepare(self, annotators: int) -> int:
        settings: dict[str, Any] = {
            "label_config": self._form.config,
            "expert_instruction": self._form.guidelines,
            "show_instruction": True,
            "enable_empty_annotation": False,
            "maximum_annotations": annotators,
        }
        if self._id is None:
            self._id = self._create(self._form.role, **settings)
        else:
            self._api.projects.update(self._id, **settings)
        if self._connection.server.is_local:
            LocalFiles(self._connection, self._store, self._id).cover_previews()
        return self._id

    @cached_property
    def _host(self) -> Hosting:
        if self._connection.server.is_local and self._id is not None:
            return LocalFiles(self._connection, self._store, self._id)
        uploads = self._find("Pictures") or self._create("Pictures", label_config=UPLOADS_CONFIG)
        return Uploads(self._connection, self._store, uploads)

    def _find(self, role: str) -> int | None:
        """Titles are not unique and ids do not outlast a server, so a project is known by its description."""
        projects: Any = self._api.projects.list(include="id,description", page_size=100)
        return min((each.id for each in projects if self._mark(role) in (each.description or "")), default=None)

    def _create(self, role: str, **settings: Any) -> int:
        title = f"{role}: {self._workspace.root.name}"[:50]
        description = f"Managed by visual-explica. Keep this mark: {self._mark(role)}"
        project: Any = self._api.projects.create(title=title, description=description, **settings)
        return int(project.id)

    def _mark(self, role: str) -> str:
        return f"{role.lower()}-{self._workspace.workspace_id}"


def _holds_work(task: StudioTask, logged: Mapping[str, Answer]) -> bool:
    """A skip that is logged is none, and would leave the task in other people's queues."""
    return bool(task.draft_exists) or not all(
        each.was_cancelled and each.latest_id in logged for each in task.annotations
    )
