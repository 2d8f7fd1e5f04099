"""What runs in the process that builds for `serve`: the deployment's runs, with the models kept between them."""

import visual_explica_flows.no_telemetry  # noqa: F401

# isort: split
import gc
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from uuid import UUID

from prefect.exceptions import Abort, Pause
from prefect.flow_engine import load_flow_run, run_flow

from visual_explica.core.kept_models import keep_models
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.workspaces import read_build
from visual_explica.workspace.folder import Workspace
from visual_explica_flows.flow import build_visual_explica

# Builds import these when they first need them, which takes seconds.
_FOR_DRAFTS = ("scipy.optimize", "scipy.sparse")
_FOR_ANNOTATORS = ("label_studio_sdk.client", "label_studio_sdk.tasks.client", "label_studio_sdk.projects.client")


def execute_run(root: Path, run_id: UUID) -> str | None:
    """Has Prefect's engine execute a run, which records its own outcome. Returns the cause if it could not."""
    with suppress(OSError):  # The run says what is wrong with the settings.
        _keep_models(Workspace(root))
    try:
        run_flow(build_visual_explica, load_flow_run(run_id), return_type="state")
    except (Abort, Pause):  # Someone has stopped it in Prefect, and its state says so.
        return None
    except Exception as error:  # noqa: BLE001 - Prefect raises errors of many kinds when its server fails.
        return f"Prefect does not answer as it should ({type(error).__name__})."
    return None


def warm_up(root: Path) -> None:
    """Loads what the next run is likely to need, unless it is loaded."""
    workspace = Workspace.open(root)
    _keep_models(workspace)
    recipe = recipe_named(workspace.recipe)
    config = workspace.config(recipe.config)
    for module in _FOR_DRAFTS if config.review.is_automatic else _FOR_ANNOTATORS:
        import_module(module)
    with read_build(workspace) as build:
        recipe.warm_up(config, build)
    _freeze_once()


@cache
def _freeze_once() -> None:
    """Spares the libraries' millions of objects from being looked through at every collection of garbage."""
    gc.collect()
    gc.freeze()


def _keep_models(workspace: Workspace) -> None:
    keep_models(workspace.config_file.read_bytes())
