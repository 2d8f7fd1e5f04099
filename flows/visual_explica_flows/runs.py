"""One run: it takes the workspace's lock, and calls the flow of the workspace's recipe."""

from collections.abc import Callable
from pathlib import Path

from visual_explica.core.errors import ServiceError
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.workspaces import open_build, saved_status
from visual_explica.services.failures import PostponedError
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import CorpusCounts, Status
from visual_explica_flows.chronology_flow import build_chronology
from visual_explica_flows.explica_flow import build_explica
from visual_explica_flows.indexing import index_corpora
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.stages import Stage

RecipeFlow = Callable[[Build, Stage, BuildOptions], tuple[Status, Awaited]]
"""Builds a workspace, and returns its status and the pictures that it waits for."""

FLOWS: dict[str, RecipeFlow] = {"explica": build_explica, "chronology": build_chronology}


def run_build(
    root: Path, stage: Stage, options: BuildOptions, record: Callable[[Workspace, Status], None] | None = None
) -> Status:
    """Does all that can be done now. An outage that holds up the release fails the run, after `record` is called."""
    with open_build(root, give_up=options.give_up) as build:
        recipe_flow = FLOWS[recipe_named(build.workspace.recipe).name]
        try:
            status, awaited = recipe_flow(build, stage, options)
        except (ServiceError, PostponedError):
            if not options.dry_run:  # A `serve` that is started later then takes the build up again.
                last_status = saved_status(build.workspace)
                last_status.model_copy(update={"awaits_service": True}).write(build.workspace.status)
            raise
    if record:
        record(build.workspace, status)
    if status.release:
        return status
    if status.label_studio_problem and status.waiting:
        raise ServiceError(f"{status.label_studio_problem} Nothing is lost.")
    if build.pictures.newly_unreachable.intersection(awaited.reasons):
        raise ServiceError(
            "Some pictures' hosts have begun to fail, so what needs them is pending. Run this again later."
        )
    return status


def run_index(root: Path, stage: Stage) -> CorpusCounts:
    """Only fetches and embeds. URLs that failed for a passing reason get another try."""
    with open_build(root) as build:
        return index_corpora(build, stage, retry=True).counts
