"""The folder that holds all of a build's state."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically
from visual_explica.core.settings import RecipeConfig
from visual_explica.workspace.settings_file import Changes, read_config, read_recipe, write_config

log = logging.getLogger(__name__)

WORKSPACE_FORMAT = 2
DEFAULT_RECIPE = "explica"

C = TypeVar("C", bound=RecipeConfig)


class _Stamp(BaseModel):
    format_version: int
    workspace_id: str = ""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.config_file = self.root / "visual-explica.toml"
        self.decisions = self.root / "annotations" / "decisions.jsonl"
        self.annotations = self.decisions.parent
        self.store = self.root / "store.sqlite"
        self.inputs = self.root / "inputs"
        self.left_out = self.root / "left-out.txt"
        self.images = self.root / "images"
        self.index = self.root / "index"
        self.sources = self.root / "sources"
        self.scenes = self.root / "scenes.csv"
        self.cache = self.root / "cache" / "results.sqlite"
        self.row_masks = self.root / "cache" / "census"
        self.scratch = self.root / "cache" / "scratch"
        self.study = self.root / "study" / "answers.jsonl"
        self.consent = self.root / "study" / "consent.txt"
        self.link = self.root / "study" / "link.json"
        self.opening = self.root / "study" / "open.json"
        self.label_studio = self.root / "label-studio"
        self.releases = self.root / "releases"
        self.status = self.root / "status.json"
        self.report = self.root / "report.html"
        self.inventory = self.root / "inventory.json"
        self._serving = FileLock(self.root / ".serving", blocking=False)
        self.stamp_file = self.root / "workspace.json"

    @classmethod
    def open(cls, root: Path) -> Self:
        workspace = cls(root)
        if not workspace.config_file.is_file():
            raise InputError(f"{root} is not a workspace: it has no visual-explica.toml. Make one with `init`.")
        workspace._read_stamp()
        return workspace

    @classmethod
    def create(cls, root: Path, kind: type[RecipeConfig], changes: Changes, *, replace_recipe: bool = False) -> Self:
        """Opens the workspace, making it if need be, and saves `changes` in its settings.

        A workspace of another recipe is refused, unless `replace_recipe` allows its settings to be replaced.
        """
        workspace = cls(root)
        if workspace.root.is_file():
            raise InputError(f"{root} is a file. A workspace is a folder.")
        if workspace.config_file.exists() and not workspace._follows(kind) and not replace_recipe:
            raise InputError(f"{root} is a workspace of the {workspace.recipe or DEFAULT_RECIPE} recipe.")
        if changes or not workspace._follows(kind):
            workspace.config(kind, changes)
            with workspace.lock():
                if not workspace._follows(kind):
                    workspace.config_file.unlink(missing_ok=True)
                write_config(kind, workspace.config_file, changes)
        return cls.open(root)

    @property
    def workspace_id(self) -> str:
        """Finds this workspace's Label Studio project, wherever the folder has moved."""
        workspace_id = self._read_stamp().workspace_id
        if not workspace_id:
            raise InputError(f"{self.root} has no id yet. Its first build gives it one.")
        return workspace_id

    @property
    def format_version(self) -> int:
        return self._read_stamp().format_version

    @property
    def recipe(self) -> str | None:
        return read_recipe(self.config_file)

    def config(self, kind: type[C], changes: Changes | None = None) -> C:
        """The settings, as they would be with `changes` saved."""
        return read_config(kind, self.config_file if self._follows(kind) else None, changes or {})

    def is_unused(self, kind: type[RecipeConfig]) -> bool:
        """Whether it could take another recipe than `kind`, its own, with nothing lost."""
        return self.config(kind) == kind() and not any(each.exists() for each in (self.index, self.decisions))

    def _follows(self, kind: type[RecipeConfig]) -> bool:
        return self.config_file.exists() and (self.recipe or DEFAULT_RECIPE) == (kind.NAME or DEFAULT_RECIPE)

    def decisions_size(self) -> int:
        """Of the logs, which only grow."""
        return sum(path.stat().st_size for path in (self.decisions, self.study) if path.exists())

    @contextmanager
    def lock(self, *, stamping: bool = True) -> Iterator[None]:
        """Admits one writer. The system releases the lock when its holder dies.

        Unless `stamping` is off, a workspace that has no stamp gets one, with an id.
        """
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / ".lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not self.is_served():
                raise InputError(
                    f"Another command is writing to {self.root}. Run this again when it has ended."
                ) from None
            log.info("Waiting for the build that is running.")
            lock.acquire()
        try:
            self._read_stamp()
            if stamping and not self.stamp_file.exists():
                self.write_stamp(uuid.uuid4().hex)
            yield
        finally:
            lock.release()

    def write_stamp(self, workspace_id: str) -> None:
        """Marks the workspace as one of the present format."""
        stamp = _Stamp(format_version=WORKSPACE_FORMAT, workspace_id=workspace_id)
        write_atomically(self.stamp_file, stamp.model_dump_json(indent=2) + "\n")

    @contextmanager
    def served(self) -> Iterator[None]:
        """Builds then start by themselves, so a second writer waits for its turn, and is not turned away."""
        with ExitStack() as held:
            with suppress(Timeout):
                held.enter_context(self._serving)
            yield

    def is_served(self) -> bool:
        """Says whether a `serve` builds this workspace by itself."""
        with suppress(Timeout), self._serving:
            return False
        return True

    def _read_stamp(self) -> _Stamp:
        if not self.stamp_file.exists():
            return _Stamp(format_version=WORKSPACE_FORMAT)
        try:
            stamp = _Stamp.model_validate_json(self.stamp_file.read_bytes())
        except ValidationError:
            raise InputError(f"{self.stamp_file} is damaged. Restore it from a backup.") from None
        if stamp.format_version > WORKSPACE_FORMAT:
            raise InputError(
                f"{self.root} has workspace format {stamp.format_version}, and this visual-explica reads up to "
                f"format {WORKSPACE_FORMAT}. Upgrade visual-explica."
            )
        return stamp
