"""The build flow, which runs the page of calls of the workspace's recipe."""

from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from visual_explica.core.errors import ServiceError
from visual_explica.core.status import CorpusCounts, Status
from visual_explica.core.workspace import DEFAULT_RECIPE, Workspace
from visual_explica_flows.build import open_build
from visual_explica_flows.chronology_flow import build_chronology
from visual_explica_flows.explica_flow import build_explica
from visual_explica_flows.index_flow import index_corpora

FLOW_NAME = "build-visual-explica"

_PAGES = {"explica": build_explica, "chronology": build_chronology}


@flow(name=FLOW_NAME, persist_result=False)
def build_visual_explica(workspace: str, partial: bool = False, give_up: bool = False) -> Status:
    """Does all that can be done now, and ends with a release or with what it is waiting for.

    Args:
        workspace: The workspace's folder.
        partial: Release what is ready even though the rest is pending.
        give_up: Take the pictures that cannot be had in this run as gone for good.
    """
    with open_build(Path(workspace), give_up=give_up) as build:
        status, awaited = _PAGES[build.workspace.recipe or DEFAULT_RECIPE](build, partial=partial)
    is_new_outage = not build.pictures.newly_unreachable.isdisjoint(awaited.reasons)
    return _conclude(build.workspace, status, is_new_outage=is_new_outage)


@flow(name="index-visual-explica", persist_result=False)
def index_visual_explica(workspace: str) -> CorpusCounts:
    """Only fetches and embeds, giving URLs that failed for a passing reason another try."""
    with open_build(Path(workspace)) as build:
        return index_corpora(build, retry=True).counts


def _conclude(workspace: Workspace, status: Status, *, is_new_outage: bool) -> Status:
    rows = [{"stage": stage, "count": total, "of which": parts} for stage, total, parts in status.stages()]
    create_table_artifact(rows, key="funnel", description="Where everything stands.")
    get_run_logger().info("\n".join(status.next_steps(workspace, max_cases=5)))
    if status.label_studio_problem and status.waiting and not status.release:
        raise ServiceError(f"{status.label_studio_problem} Nothing is lost.")
    if is_new_outage and not status.release:
        raise ServiceError(
            "Some pictures' hosts have begun to fail, so what needs them is pending. Run this again later."
        )
    return status
