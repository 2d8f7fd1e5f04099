"""Opens a workspace's parts, with the settings of whichever recipe it follows."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.build import Build, assemble_build
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.migration import migrate
from visual_explica.workspace.status import Status
from visual_explica.workspace.store import Store


@contextmanager
def open_build(root: Path, *, give_up: bool = False) -> Iterator[Build]:
    """Yields the parts for a run, and holds the workspace's lock meanwhile."""
    workspace = Workspace.open(root)
    migrate(workspace)
    with workspace.lock(), read_build(workspace, give_up=give_up) as build:
        yield build


@contextmanager
def read_build(workspace: Workspace, *, give_up: bool = False) -> Iterator[Build]:
    """Opens the parts without the lock, for a command that only looks, or only adds to the log and the store."""
    migrate(workspace)
    config = workspace.config(recipe_named(workspace.recipe).config)
    with assemble_build(workspace, config.index, give_up=give_up) as build:
        yield build


def lacks_a_plan(workspace: Workspace) -> bool:
    """Says whether a workspace has been built, but its store has nothing to plan from, as after a migration."""
    with suppress(ExplainedError), closing(Store(workspace.store)) as store:
        return saved_status(workspace).built and not store.count("last_build")
    return False


def saved_status(workspace: Workspace) -> Status:
    """Returns the last build's status, or a blank one. Settings that cannot be read are for a build to report."""
    try:
        recipe = recipe_named(workspace.recipe)
    except InputError:
        recipe = recipe_named(None)
    status: Status = recipe.status.read_or_blank(workspace.status)
    return status
