"""What a recipe brings, so that nothing else needs to tell recipes apart."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from visual_explica.core.errors import InputError
from visual_explica.core.settings import RecipeConfig
from visual_explica.evaluation.tasks import Overall, Task
from visual_explica.release.tables import Layout
from visual_explica.workspace.settings_file import Changes
from visual_explica.workspace.status import Status

if TYPE_CHECKING:
    from visual_explica.annotation.label_studio.forms import Form
    from visual_explica.annotation.log import ReviewLog
    from visual_explica.core.cache import Cache
    from visual_explica.index.progress import Searches
    from visual_explica.recipes.shared.build import Build
    from visual_explica.recipes.shared.lead import Lead
    from visual_explica.study.design import Design
    from visual_explica.study.study import StudyRules
    from visual_explica.workspace.folder import Workspace

ConfigT = TypeVar("ConfigT", bound=RecipeConfig)


class Recipe(ABC, Generic[ConfigT]):
    """One kind of benchmark.

    Every command loads every recipe. So the methods import what they need when they are called.

    Attributes:
        name: What `--recipe` calls it.
        config: The class of its settings.
        status: The class of what a build reports.
        layout: The tables of its releases.
        tasks: What models and people are asked. No two recipes may have a task of the same name.
        input_options: The setting behind each option of `build` that is for this recipe alone.
        presets: The settings behind each value of `init --preset`.
        study_only_tasks: The names of further tasks, which only people are asked.
        has_look_alikes: Whether different pictures often look alike, so that it takes a close look to tell a copy.
        no_training: Why its releases must not be trained on, if they must not.
    """

    name: str
    config: type[ConfigT]
    status: type[Status]
    layout: Layout
    tasks: Sequence[Task]
    input_options: Mapping[str, str] = {}
    presets: Mapping[str, Changes] = {"default": {}}
    study_only_tasks: Sequence[str] = ()
    has_look_alikes: bool = False
    no_training: str | None = None

    def setting_for(self, option: str, value: str) -> str:
        """Returns the setting that one of its `input_options` sets to this value."""
        return self.input_options[option]

    @property
    def overall(self) -> Overall:
        """The function that makes one score of a model's scores on all tasks. By default there is no such score."""
        return lambda _scores: None

    @abstractmethod
    def write_demo(self, folder: Path) -> Changes:
        """Writes the demo's inputs into the folder, and returns the settings that build them."""

    @abstractmethod
    def check_inputs(self, config: ConfigT) -> None:
        """Raises `InputError` if the inputs cannot be built. It loads no model and starts no server."""

    @abstractmethod
    def form(self) -> "Form[Any, Any]":
        """Returns the screen on which annotators review its pictures."""

    @abstractmethod
    def open_log(self, workspace: "Workspace") -> "ReviewLog[Any, Any]":
        """Reads a workspace's decision log."""

    @abstractmethod
    def open_lead(self, build: "Build") -> "Lead[Any, Any]":
        """Returns the lead's commands for a workspace."""

    @abstractmethod
    def study_design(self) -> "Design":
        """Returns how its tasks are put to people."""

    @abstractmethod
    def study_rules(self, workspace: "Workspace", config: ConfigT) -> "StudyRules":
        """Returns how people are to answer the workspace's releases."""

    def holds_pictures(self, option: str, heading: str) -> bool:
        """Says whether a column gives pictures, in the table for one of the `input_options`. By default none does."""
        return False

    def expected_searches(self, config: ConfigT, cache: "Cache") -> "Searches | None":
        """Returns what a build is going to search for, if that is known. Indexing reports how many have a good hit."""
        return None

    def search_for_lead(self, build: "Build", subject: str, words: str) -> None:
        """Finds and screens pictures for words that the lead has typed, and stores them for the subject."""
        raise InputError("This workspace's recipe has no search.")

    def warm_up(self, config: ConfigT, build: "Build") -> None:
        """Loads what a build would need to act on the next answer or ruling. By default that is nothing."""
        return
