"""The calls that bring the index up to date, for any recipe."""

from visual_explica.index.backlog import Backlog, write_backlog
from visual_explica.index.checks import check_others_shards, report_left_out
from visual_explica.index.goal import Goal
from visual_explica.index.progress import GoodHits, IndexProgress
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.build import Build
from visual_explica_flows.shard_runs import make_shards_unrecorded
from visual_explica_flows.stages import Stage, unrecorded


def index_corpora(build: Build, stage: Stage, *, retry: bool = False) -> SearchableRows:
    """Makes the shards that are missing, and returns the rows that can then be searched.

    With `retry`, URLs that failed for a passing reason get another try.
    """
    for source in build.sources:
        source.prepare()
    build.catalog.save_as_seen(build.findings)
    goal = Goal(build.config, build.embedder.folder.root)
    # With a goal, it is not known how many of a table's rows it takes. So the first backlog has none of them.
    backlog = _list_missing(build, stage, retry=retry, most_rows=0 if goal.is_set else None)
    try:
        _make_shards(backlog, build, stage, goal)
        if goal.is_set:
            _fetch_until_reached(goal, build, stage, retry=retry)
    finally:
        # Every backlog lies in the same folder. The counts are saved for `status` even if a shard has failed.
        backlog.discard()
        rows = build.reread_rows()
        report_left_out(rows, build.workspace.left_out)
        _save_counts(rows, goal, build)
    stage("check-shards", check_others_shards, network=True)(rows, build.pictures, build.embedder)
    return rows


def _list_missing(build: Build, stage: Stage, *, retry: bool, most_rows: int | None) -> Backlog:
    return stage("list-missing-shards", write_backlog, network=True)(
        build.shards, build.embedder, build.config, build.workspace.scratch, retry=retry, most_rows=most_rows
    )


def _fetch_until_reached(goal: Goal, build: Build, stage: Stage, *, retry: bool) -> None:
    """Works off ever larger backlogs of the tables' rows, until the goal is reached or the tables end."""
    while True:
        counts = build.reread_rows().counts
        most_rows = goal.rows_to_prepare(counts.indexed, counts.rows)
        if not most_rows:
            return
        backlog = _list_missing(build, stage, retry=retry, most_rows=most_rows)
        if backlog.rows == backlog.listed:
            return
        _make_shards(backlog, build, stage, goal)
        retry = False


def _make_shards(backlog: Backlog, build: Build, stage: Stage, goal: Goal) -> None:
    if not backlog.rows:
        return
    rows = build.reread_rows()
    will_fetch = bool(rows.untried) or backlog.rows > backlog.listed
    progress = IndexProgress(backlog, rows, goal, _good_hits(build, rows) if will_fetch else None)
    if stage is unrecorded and not build.config.compute.cluster:
        make_shards_unrecorded(backlog, build.workspace.cache, progress)
    else:
        from visual_explica_flows.index_flow import make_shards  # This loads Prefect.

        make_shards(backlog, build.config.compute, build.workspace.cache, progress)


def _good_hits(build: Build, rows: SearchableRows) -> GoodHits | None:
    recipe = recipe_named(build.workspace.recipe)
    searches = recipe.expected_searches(build.workspace.config(recipe.config), build.cache)
    if searches is None or not searches.texts:
        return None
    return GoodHits(searches, build.embedder, build.search(rows))


def _save_counts(rows: SearchableRows, goal: Goal, build: Build) -> None:
    counts = rows.counts
    reached = goal.reached(counts.indexed)
    if reached and (rows.untried or counts.retryable):
        counts.goal = reached
        counts.hours = goal.hours
        counts.beyond_limit += rows.untried
    status = recipe_named(build.workspace.recipe).status.read_or_blank(build.workspace.status)
    status.model_copy(update={"corpus": counts}).write(build.workspace.status)
