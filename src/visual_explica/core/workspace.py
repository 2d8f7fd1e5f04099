"""The folder that holds all of a build's state."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from visual_explica.core.config import Config
from visual_explica.core.config_file import Changes, read_config, write_config
from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically

WORKSPACE_FORMAT = 1


class _Stamp(BaseModel):
    format_version: int
    workspace_id: str = ""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.config_file = self.root / "visual-explica.toml"
        self.decisions = self.root / "annotations" / "decisions.jsonl"
        self.images = self.root / "images"
        self.index = self.root / "index"
        self.cache = self.root / "cache" / "results.sqlite"
        self.scratch = self.root / "cache" / "scratch"
        self.label_studio = self.root / "label-studio"
        self.releases = self.root / "releases"
        self.status = self.root / "status.json"
        self.report = self.root / "report.html"
        self._stamp_file = self.root / "workspace.json"

    @classmethod
    def open(cls, root: Path) -> Self:
        workspace = cls(root)
        if not workspace.config_file.is_file():
            raise InputError(f"{root} is not a workspace: it has no visual-explica.toml. Make one with `init`.")
        workspace._read_stamp()
        return workspace

    @classmethod
    def create(cls, root: Path, changes: Changes) -> Self:
        """Opens the workspace, making it if need be, and saves `changes` in its settings."""
        workspace = cls(root)
        if workspace.root.is_file():
            raise InputError(f"{root} is a file. A workspace is a folder.")
        if changes or not workspace.config_file.exists():
            workspace.config(changes)
            with workspace.lock():
                workspace._read_stamp()
                write_config(workspace.config_file, changes)
        return cls.open(root)

    @property
    def workspace_id(self) -> str:
        """Finds this workspace's Label Studio project, wherever the folder has moved."""
        return self._read_stamp().workspace_id

    def config(self, changes: Changes | None = None) -> Config:
        """The settings, as they would be with `changes` saved."""
        return read_config(self.config_file if self.config_file.exists() else None, changes or {})

    def decisions_size(self) -> int:
        return self.decisions.stat().st_size if self.decisions.exists() else 0

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Admits one writer. The system releases the lock when its holder dies."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / ".lock", blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another command is writing to {self.root}. Run this again when it has ended.") from None
        try:
            yield
        finally:
            lock.release()

    def _read_stamp(self) -> _Stamp:
        if not self._stamp_file.exists():
            new = _Stamp(format_version=WORKSPACE_FORMAT, workspace_id=uuid.uuid4().hex)
            write_atomically(self._stamp_file, new.model_dump_json(indent=2) + "\n")
        try:
            stamp = _Stamp.model_validate_json(self._stamp_file.read_bytes())
        except ValidationError:
            raise InputError(f"{self._stamp_file} is damaged. Restore it from a backup.") from None
        if stamp.format_version > WORKSPACE_FORMAT:
            raise InputError(
                f"{self.root} has workspace format {stamp.format_version}, and this visual-explica reads up to "
                f"format {WORKSPACE_FORMAT}. Upgrade visual-explica."
            )
        return stamp
