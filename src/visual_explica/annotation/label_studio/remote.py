"""One of a workspace's projects on the server, and the requests by which it is kept up."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, cast

from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.annotation.label_studio.forms import Form, StudioTask
from visual_explica.annotation.label_studio.hosting import UPLOADS_CONFIG, Hosting, LocalFiles, Uploads
from visual_explica.annotation.label_studio.project_settings import create_project, find_project
from visual_explica.annotation.label_studio.task_list import list_tasks, task_filter
from visual_explica.annotation.log import AnswerT, OfferT
from visual_explica.core.cache import Cache
from visual_explica.pictures.store import ImageFiles
from visual_explica.workspace.folder import Workspace


class RemoteProject(Generic[OfferT, AnswerT]):
    """Each call looks at what the server has, so any call can safely be repeated."""

    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        form: Form[OfferT, AnswerT],
        cache: Cache,
    ) -> None:
        self._form = form
        self._cache = cache
        self._connection = connection
        self._workspace = workspace
        self._store = ImageFiles(workspace.images)
        self._id = find_project(connection, workspace, form.role)

    @property
    def url(self) -> str | None:
        return None if self._id is None else f"{self._connection.server.url}/projects/{self._id}/data"

    def _open(self, settings: Mapping[str, Any]) -> int:
        """Makes the project if need be, and returns its id."""
        self._id = self._id or create_project(self._connection, self._workspace, self._form.role, **settings)
        if self._connection.server.is_local:
            LocalFiles(self._connection, self._store, self._id).cover_previews()
        return self._id

    def _tasks(self) -> list[StudioTask]:
        return [] if self._id is None else list_tasks(self._connection, self._id, self._cache)

    def _offers(self, tasks: Sequence[StudioTask]) -> list[tuple[StudioTask, OfferT]]:
        return [(task, offer) for task in tasks if (offer := self._form.offer_in(task))]

    def _import(self, project_id: int, tasks: Sequence[dict[str, Any]], overlap: int) -> None:
        """On SQLite an import counts on from the highest id present, so it would reuse those of deleted tasks, and
        a screen left open would submit to another subject. A task made singly gets an id that was never used.
        """
        self._connection.api.tasks.create(project=project_id, data=tasks[0]["data"], overlap=overlap)
        if tasks[1:]:
            self._connection.api.projects.import_tasks(project_id, request=cast("Any", tasks[1:]))

    def _set_overlap(self, task: StudioTask, overlap: int) -> None:
        """It leaves the queue once it has that many answers."""
        if not task.has_overlap(overlap):
            body = {"overlap": overlap, "is_labeled": task.answer_count >= overlap}
            self._connection.request("PATCH", f"/api/tasks/{task.id}/", json=body).raise_for_status()

    def _delete_unanswered(self, project_id: int, task_ids: list[int]) -> None:
        """The server applies the filter itself, which spares a task started or answered since it was listed."""
        if task_ids:
            self._host.reserve_task_ids()
            untouched = [task_filter("total_annotations", "equal", 0), task_filter("draft_exists", "equal", False)]
            body = {
                "selectedItems": {"all": False, "included": task_ids},
                "filters": {"conjunction": "and", "items": untouched},
            }
            self._connection.api.actions.create(
                id="delete_tasks", project=project_id, request_options={"additional_body_parameters": body}
            )

    @cached_property
    def _host(self) -> Hosting:
        connection, workspace = self._connection, self._workspace
        if connection.server.is_local and self._id is not None:
            return LocalFiles(connection, self._store, self._id)
        uploads = find_project(connection, workspace, "Pictures")
        uploads = uploads or create_project(connection, workspace, "Pictures", label_config=UPLOADS_CONFIG)
        return Uploads(connection, self._store, uploads)
