"""The build flow."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from visual_explica.core.errors import ServiceError
from visual_explica.core.status import CorpusCounts
from visual_explica.core.workspace import Workspace
from visual_explica.generation.generator import Generator
from visual_explica.index.picture_search import PictureSearch
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.candidates import Shortlister
from visual_explica.recipes.explica.steps.reviewing import StudioState
from visual_explica_flows import stages
from visual_explica_flows.build import open_build
from visual_explica_flows.index_flow import index_corpora

FLOW_NAME = "build-visual-explica"


@flow(name=FLOW_NAME, persist_result=False)
def build_visual_explica(workspace: str, partial: bool = False, give_up: bool = False) -> ExplicaStatus:
    """Does all that can be done now, and ends with a release or with what it is waiting for.

    Args:
        workspace: The workspace's folder.
        partial: Release the ready pairs even though others are pending.
        give_up: Take the pictures that cannot be had in this run as gone for good.
    """
    with open_build(Path(workspace), give_up=give_up) as build:
        home, pictures, inspector, embedder = build.workspace, build.pictures, build.inspector, build.embedder
        config, log, rejects = home.config(ExplicaConfig), PickLog(home.decisions), Rejects(home.rejects, build.cache)
        shortlister = Shortlister(pictures, build.gone, inspector, embedder, rejects, config)
        generator = Generator(config.generation, build.store, build.notes, build.cache)

        selection = stages.read_inputs(config)
        studio = _despite_outage(lambda: stages.pull_answers(home, log, config.review))
        queries = stages.write_queries(selection.sentences, config.text, build.cache)
        rows = index_corpora(build)

        edits = stages.notice_edits(selection, log, home)
        plan = stages.plan_rounds(selection, edits, log, pictures, inspector, config)
        rankings = stages.search(plan, queries, PictureSearch(rows, embedder, config.index), pictures, config)
        plan = stages.screen(plan, rankings, shortlister, config.search.candidates)
        plan = stages.pick_automatically(plan, inspector, config.review)
        plan = stages.generate(plan, queries, generator, shortlister, config)
        plan = stages.pick_automatically(plan, inspector, config.review)
        studio = _despite_outage(lambda: stages.send_tasks(plan, studio, home, log, pictures, config.review))

        awaited = stages.await_pictures(plan, pictures, build.gone)
        status = stages.count_progress(plan, selection, edits, rows.counts, awaited, studio, log, rejects, config)
        ready = stages.gather(plan, selection, status, log, pictures, inspector, embedder.identity, config)
        status = stages.release(ready, home.releases, build.store, partial=partial)
        stages.report(plan, status, home, log, pictures, rejects)
    return _conclude(home, status, is_new_outage=not pictures.newly_unreachable.isdisjoint(awaited))


@flow(name="index-visual-explica", persist_result=False)
def index_visual_explica(workspace: str) -> CorpusCounts:
    """Only fetches and embeds, giving URLs that failed for a passing reason another try."""
    with open_build(Path(workspace)) as build:
        return index_corpora(build, retry=True).counts


def _despite_outage(exchange: Callable[[], StudioState]) -> StudioState:
    """A release can be made from the log alone, so a stopped Label Studio does not stop the run here."""
    try:
        return exchange()
    except ServiceError as error:
        return StudioState(problem=str(error))


def _conclude(workspace: Workspace, status: ExplicaStatus, *, is_new_outage: bool) -> ExplicaStatus:
    rows = [{"stage": stage, "count": total, "of which": parts} for stage, total, parts in status.stages()]
    create_table_artifact(rows, key="funnel", description="Where every pair, sentence and picture stands.")
    get_run_logger().info("\n".join(status.next_steps(workspace, max_cases=5)))
    if status.label_studio_problem and status.sentences.waiting and not status.release:
        raise ServiceError(f"{status.label_studio_problem} Nothing is lost.")
    if is_new_outage and not status.release:
        raise ServiceError(
            "Some candidates' hosts have begun to fail, so their pairs are pending. Run this again later."
        )
    return status
