"""The recipes, for the commands that serve any workspace or release."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.settings import RecipeConfig
from visual_explica.core.status import Status
from visual_explica.core.workspace import DEFAULT_RECIPE
from visual_explica.evaluation.tasks import Overall, Task
from visual_explica.recipes.chronology import tables as chronology_tables
from visual_explica.recipes.chronology import tasks as chronology_tasks
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.explica import tables as explica_tables
from visual_explica.recipes.explica import tasks as explica_tasks
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.release.tables import Layout


@dataclass(frozen=True)
class Recipe:
    """`no_training` is why its releases are not to be trained on."""

    config: type[RecipeConfig]
    status: type[Status]
    layout: Layout
    tasks: Sequence[Task]
    overall: Overall = lambda _: None
    no_training: str | None = None


RECIPES = {
    "explica": Recipe(
        ExplicaConfig,
        ExplicaStatus,
        explica_tables.LAYOUT,
        explica_tasks.TASKS,
        no_training="An explica release has only a test split, and ExpliCa's authors forbid training on their data.",
    ),
    "chronology": Recipe(
        ChronologyConfig,
        ChronologyStatus,
        chronology_tables.LAYOUT,
        chronology_tasks.TASKS,
        chronology_tasks.overall_score,
    ),
}
ALL_TASKS = {task.name: task for recipe in RECIPES.values() for task in recipe.tasks}


def recipe_named(name: str | None) -> Recipe:
    """A workspace or a release that names none is explica's."""
    if (recipe := RECIPES.get(name or DEFAULT_RECIPE)) is None:
        raise InputError(f"This visual-explica has no recipe {name!r}. Upgrade visual-explica.")
    return recipe


def recipe_of(release: Path) -> Recipe:
    from visual_explica.release.files import read_manifest

    return recipe_named(read_manifest(release).recipe)
