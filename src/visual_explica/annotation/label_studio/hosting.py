"""Makes pictures reachable from a form."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any, Protocol
from urllib.parse import urlsplit

from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.core.errors import ServiceError
from visual_explica.core.progress import track
from visual_explica.pictures.store import ImageFiles

UPLOADS_CONFIG = '<View><Image name="image" value="$image"/></View>'


class Hosting(Protocol):
    def urls(self, image_ids: Collection[str]) -> dict[str, str]:
        """Addresses that have been seen to load. A picture that does not would be a blank tile."""

    def remove(self, image_ids: Collection[str]) -> None: ...

    def reserve_task_ids(self) -> None:
        """Keeps others who import to this server from getting the ids of tasks that are about to be deleted."""


class LocalFiles:
    """The workspace's own server reads the previews where they are."""

    def __init__(self, connection: Connection, store: ImageFiles, project_id: int) -> None:
        self._connection = connection
        self._store = store
        self._project_id = project_id

    def cover_previews(self) -> None:
        """Files are served only under a storage's absolute path, which changes when the workspace moves."""
        storages = self._connection.get("/api/storages/localfiles/", project=self._project_id)
        folder = self._store.previews
        folder.mkdir(parents=True, exist_ok=True)
        if str(folder) not in (storage["path"] for storage in storages):
            local = self._connection.api.import_storage.local
            local.create(project=self._project_id, path=str(folder), title="Previews (do not sync)")

    def urls(self, image_ids: Collection[str]) -> dict[str, str]:
        paths = {image_id: self._store.make_preview(image_id) for image_id in track(image_ids, "Preparing pictures")}
        urls = {
            each: f"/data/local-files/?d={path.relative_to(self._store.root).as_posix()}"
            for each, path in paths.items()
        }
        # Each file has just been seen on the server's own disk, so one request proves the way to all of them.
        for url in list(urls.values())[:1]:
            _require_loads(self._connection, url)
        return urls

    def remove(self, image_ids: Collection[str]) -> None:
        for image_id in image_ids:
            self._store.hide(image_id)

    def reserve_task_ids(self) -> None:
        """Nobody else imports here."""


class Uploads:
    """Another server keeps them in a second project, since a form's project refuses plain files."""

    def __init__(self, connection: Connection, store: ImageFiles, project_id: int) -> None:
        self._connection = connection
        self._store = store
        self._project_id = project_id

    def urls(self, image_ids: Collection[str]) -> dict[str, str]:
        present = self._uploaded()
        for image_id in track([each for each in image_ids if each not in present], "Uploading pictures"):
            files = {"file": (f"{image_id}.jpg", self._store.make_preview(image_id).read_bytes())}
            path = f"/api/projects/{self._project_id}/import?commit_to_project=false"
            self._connection.request("POST", path, files=files).raise_for_status()
        uploaded = self._uploaded()
        for image_id in track(image_ids, "Checking pictures"):
            _require_loads(self._connection, uploaded[image_id][1])
        prefix = urlsplit(self._connection.server.url).path
        return {image_id: prefix + uploaded[image_id][1] for image_id in image_ids}

    def remove(self, image_ids: Collection[str]) -> None:
        for image_id, (upload_id, _) in self._uploaded().items():
            if image_id in image_ids:
                self._connection.api.files.delete(upload_id)

    def reserve_task_ids(self) -> None:
        """An import counts on from the highest id present, and a blank task here stays above ours."""
        tasks = self._connection.api.tasks
        older: Any = list(tasks.list(project=self._project_id, include="id"))
        tasks.create(project=self._project_id, data={"image": ""}, overlap=0, is_labeled=True)
        for task in older:
            tasks.delete(str(task.id))

    def _uploaded(self) -> dict[str, tuple[int, str]]:
        """The server puts a random prefix and a hyphen before each file's name."""
        uploads = self._connection.api.files.list(self._project_id, all_=True)
        paths = {upload.id: PurePosixPath(upload.file) for upload in uploads}
        return {path.stem.partition("-")[2]: (number, f"/data/{path}") for number, path in paths.items()}


def _require_loads(connection: Connection, path: str) -> None:
    response = connection.request("GET", path)
    if not response.is_success or not response.content.startswith(b"\xff\xd8"):
        raise ServiceError(
            f"Label Studio does not serve the picture {connection.server.url}{path} (status {response.status_code}), "
            "so no task was sent. Check the server's file storage, or restart it if the workspace has moved."
        )
