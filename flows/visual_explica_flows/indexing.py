"""The calls that bring the index up to date, for either recipe."""

from functools import partial
from pathlib import Path

from visual_explica.core.status import CorpusCounts
from visual_explica.index.backlog import Backlog, write_backlog
from visual_explica.index.checks import check_others_shards, report_left_out
from visual_explica.index.goal import Goal
from visual_explica.index.progress import IndexProgress
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.recipes.explica.searches import expected_searches
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.registry import recipe_named
from visual_explica_flows.build import Build, open_build
from visual_explica_flows.shard_runs import make_shards_unrecorded
from visual_explica_flows.stages import Stage, unrecorded


def run_index(root: Path, stage: Stage) -> CorpusCounts:
    with open_build(root) as build:
        return index_corpora(build, stage, retry=True).counts


def index_corpora(build: Build, stage: Stage, *, retry: bool = False) -> SearchableRows:
    """Saves the counts for `status`, also when a shard fails."""
    workspace, goal = build.workspace, Goal(build.config, build.embedder.folder.root)
    build.catalog.save_as_seen(workspace.seen)
    list_missing = partial(stage("list-missing-shards", write_backlog, network=True), build.shards, build.embedder)
    # With a goal, rows are prepared some at a time, since it is not known how many it takes.
    backlog = list_missing(build.config, workspace.scratch, retry=retry, most_rows=0 if goal.is_set else None)
    try:
        _work_off(backlog, build, stage, goal)
        while goal.is_set and (most := goal.rows_to_prepare((so_far := build.read_rows().counts).indexed, so_far.rows)):
            backlog, retry = list_missing(build.config, workspace.scratch, retry=retry, most_rows=most), False
            if backlog.rows == backlog.listed:
                break
            _work_off(backlog, build, stage, goal)
    finally:
        backlog.discard()
        report_left_out(rows := build.rows, workspace.left_out)
        if (rows.untried or rows.counts.retryable) and (reached := goal.reached(rows.counts.indexed)):
            rows.counts.goal, rows.counts.hours = reached, goal.hours
            rows.counts.beyond_limit += rows.untried
        status = recipe_named(workspace.recipe).status.read_or_blank(workspace.status)
        status.model_copy(update={"corpus": rows.counts}).write(workspace.status)
    stage("check-shards", check_others_shards, network=True)(rows, build.pictures, build.embedder)
    return rows


def _work_off(backlog: Backlog, build: Build, stage: Stage, goal: Goal) -> None:
    if not backlog.rows:
        return
    config, rows = build.workspace.config(recipe_named(build.workspace.recipe).config), build.read_rows()
    searches = expected_searches(config, build.cache) if isinstance(config, ExplicaConfig) else None
    outlook = IndexProgress(backlog, rows, build.search(rows), build.embedder, goal, searches, build.config)
    if stage is unrecorded and not build.config.compute.cluster:
        make_shards_unrecorded(backlog, build.workspace.cache, outlook)
    else:
        from visual_explica_flows.index_flow import make_shards  # Which loads Prefect.

        make_shards(backlog, build.config.compute, build.workspace.cache, outlook)
