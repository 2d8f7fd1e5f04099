"""The recipes that there are. A new one is added to `RECIPES`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from visual_explica.core.errors import InputError
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.chronology.recipe import ChronologyRecipe
from visual_explica.recipes.explica.recipe import ExplicaRecipe
from visual_explica.recipes.shared.recipe import Recipe
from visual_explica.workspace.folder import DEFAULT_RECIPE

RECIPES: dict[str, Recipe[Any]] = {recipe.name: recipe for recipe in (ExplicaRecipe(), ChronologyRecipe())}


def tasks_by_name(recipes: Iterable[Recipe[Any]]) -> dict[str, Task]:
    """Returns all the recipes' tasks. `--task` and Inspect know a task by its name alone, so that must be unique."""
    tasks: dict[str, Task] = {}
    owners: dict[str, str] = {}
    for recipe in recipes:
        for name in (*(task.name for task in recipe.tasks), *recipe.study_only_tasks):
            if name in owners:
                raise ValueError(f"The recipes {owners[name]} and {recipe.name} both have a task {name}. Rename one.")
            owners[name] = recipe.name
        tasks |= {task.name: task for task in recipe.tasks}
    return tasks


ALL_TASKS = tasks_by_name(RECIPES.values())


def recipe_named(name: str | None) -> Recipe[Any]:
    """Returns the recipe that a workspace or a release names. One that names none follows the default recipe."""
    recipe = RECIPES.get(name or DEFAULT_RECIPE)
    if recipe is None:
        raise InputError(f"This visual-explica has no recipe {name!r}. Upgrade visual-explica.")
    return recipe


def recipe_of(release: Path) -> Recipe[Any]:
    """Returns the recipe that built a release."""
    from visual_explica.release.files import read_manifest

    return recipe_named(read_manifest(release).recipe)
