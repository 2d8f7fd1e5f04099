"""The calls that bring the index up to date, for either recipe."""

from visual_explica.index.backlog import write_backlog
from visual_explica.index.checks import check_others_shards, report_left_out
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.recipes.registry import recipe_named
from visual_explica_flows.build import Build
from visual_explica_flows.stages import Stage


def index_corpora(build: Build, stage: Stage, *, retry: bool = False) -> SearchableRows:
    """Saves the counts for `status`, also when a shard fails."""
    workspace, compute = build.workspace, build.config.compute
    build.catalog.save_as_seen(workspace.seen)
    list_missing = stage("list-missing-shards", write_backlog, network=True)
    backlog = list_missing(build.shards, build.embedder, build.config, workspace.scratch, retry=retry)
    try:
        if backlog.rows:
            from visual_explica_flows.index_flow import make_shards  # Which loads Prefect.

            make_shards(backlog, compute, workspace.cache)
    finally:
        backlog.discard()
        report_left_out(rows := build.rows, workspace.left_out)
        status = recipe_named(workspace.recipe).status.read_or_blank(workspace.status)
        status.model_copy(update={"corpus": rows.counts}).write(workspace.status)
    stage("check-shards", check_others_shards, network=True)(rows, build.pictures, build.embedder)
    return rows
