"""The build flow."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from visual_explica.core.errors import ServiceError
from visual_explica.core.status import CorpusCounts
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.build import open_build
from visual_explica.recipes.explica.reviewing import Contact
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica_flows import stages
from visual_explica_flows.index_flow import index_corpus

FLOW_NAME = "build-visual-explica"


@flow(name=FLOW_NAME, persist_result=False)
def build_visual_explica(workspace: str, partial: bool = False) -> ExplicaStatus:
    """Does all that can be done now, and ends with a release or with what it is waiting for.

    Args:
        workspace: The workspace's folder.
        partial: Release the ready pairs even though others are pending.
    """
    with open_build(Path(workspace)) as build:
        stages.read_inputs(build.config)
        contact = _despite_outage(lambda: stages.pull_answers(build))
        queries = stages.write_queries(build)
        corpus = index_corpus(build)

        plan = stages.plan_rounds(build)
        plan = stages.screen(build, plan, stages.search(build, plan, queries))
        plan = stages.pick_automatically(build, plan)
        plan = stages.generate(build, plan, queries)
        plan = stages.pick_automatically(build, plan)
        contact = _despite_outage(lambda: stages.send_tasks(build, plan, contact))

        status = stages.count_funnel(build, plan, corpus, contact)
        status = stages.release(build, plan, status, partial_allowed=partial)
        stages.report(build, plan, status)
    return _conclude(build.workspace, status)


@flow(name="index-visual-explica", persist_result=False)
def index_visual_explica(workspace: str) -> CorpusCounts:
    """Only fetches and embeds, giving URLs that failed for a passing reason another try."""
    with open_build(Path(workspace)) as build:
        return index_corpus(build, retry=True)


def _despite_outage(exchange: Callable[[], Contact]) -> Contact:
    """A release can be made from the log alone, so a stopped Label Studio does not stop the run here."""
    try:
        return exchange()
    except ServiceError as error:
        return Contact(problem=str(error))


def _conclude(workspace: Workspace, status: ExplicaStatus) -> ExplicaStatus:
    rows = [{"stage": stage, "count": total, "of which": parts} for stage, total, parts in status.stages()]
    create_table_artifact(rows, key="funnel", description="Where every pair, sentence and picture stands.")
    get_run_logger().info("\n".join(status.next_steps(workspace, max_cases=5)))
    if status.label_studio_problem and status.sentences.waiting and not status.release:
        raise ServiceError(f"{status.label_studio_problem} Nothing is lost.")
    return status
