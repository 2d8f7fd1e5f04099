"""The flows that Prefect records, and that the deployment serves."""

import visual_explica_flows.no_telemetry  # noqa: F401

# isort: split
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import CorpusCounts, Status
from visual_explica_flows.options import BuildOptions
from visual_explica_flows.runs import run_build, run_index
from visual_explica_flows.tasks import as_task

FLOW_NAME = "build-visual-explica"


@flow(name=FLOW_NAME, persist_result=False)
def build_visual_explica(
    workspace: str, partial: bool = False, give_up: bool = False, hold_votes: bool = False, hold_rulings: bool = False
) -> Status:
    """Does all that can be done now, and ends with a release or with what it is waiting for.

    Args:
        workspace: The workspace's folder.
        partial: Release what is ready even though the rest is pending.
        give_up: Take the pictures that cannot be had in this run as gone for good.
        hold_votes: Write no release for a study's new answers alone, until it is complete.
        hold_rulings: Write no release while the lead has rulings that the latest lacks.
    """
    options = BuildOptions(partial=partial, give_up=give_up, hold_votes=hold_votes, hold_rulings=hold_rulings)
    return run_build(Path(workspace), as_task, options, record=_record)


@flow(name="index-visual-explica", persist_result=False)
def index_visual_explica(workspace: str) -> CorpusCounts:
    """Only fetches and embeds, giving URLs that failed for a passing reason another try."""
    return run_index(Path(workspace), as_task)


def _record(workspace: Workspace, status: Status) -> None:
    """Shows the funnel and the next steps on the run's page in Prefect."""
    rows = [{"stage": stage, "count": total, "of which": parts} for stage, total, parts in status.stages()]
    create_table_artifact(rows, key="funnel", description="Where everything stands.")
    get_run_logger().info("\n".join(status.next_steps(workspace, max_cases=5)))
