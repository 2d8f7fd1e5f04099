"""The recipes, for the commands that serve any workspace or release."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.settings import RecipeConfig
from visual_explica.core.status import Status
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.explica import settings, status, tables, tasks
from visual_explica.release.tables import Layout


@dataclass(frozen=True)
class Recipe:
    config: type[RecipeConfig]
    status: type[Status]
    layout: Layout
    tasks: Sequence[Task]


RECIPES = {"explica": Recipe(settings.ExplicaConfig, status.ExplicaStatus, tables.LAYOUT, tasks.TASKS)}
ALL_TASKS = {task.name: task for recipe in RECIPES.values() for task in recipe.tasks}


def recipe_named(name: str | None) -> Recipe:
    """A workspace or a release that names none is explica's."""
    if (recipe := RECIPES.get(name or "explica")) is None:
        raise InputError(f"This visual-explica has no recipe {name!r}. Upgrade visual-explica.")
    return recipe


def recipe_of(release: Path) -> Recipe:
    from visual_explica.release.files import read_manifest

    return recipe_named(read_manifest(release).recipe)
