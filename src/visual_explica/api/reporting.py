"""Writes a release's results from the stored replies."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from visual_explica.api.arguments import (
    PathLike,
    as_list,
    as_path,
)
from visual_explica.api.calls import public_call
from visual_explica.api.records import Results, Scores
from visual_explica.core.cache import Cache
from visual_explica.recipes.registry import recipe_of

if TYPE_CHECKING:
    from visual_explica.evaluation.results import folder
    from visual_explica.evaluation.results.pages import WrittenResults

log = logging.getLogger("visual_explica")

REPLY_STORE = "replies.sqlite"
DELETING_THE_STORE = "loses only the replies of an interrupted run, since the replies/ folders have the others"


@public_call()
def results(
    release: PathLike,
    *,
    out: PathLike = "evaluations",
    by: str | Sequence[str] | None = None,
    zero_shot: bool = True,
    name: Mapping[str, str] | None = None,
) -> Results:
    """Rewrites the report, the tables and the figures from the stored replies.

    Args:
        release: The release's folder.
        out: The folder in which replies, scores and the report are kept.
        by: One column of the release or several, by which the scores are also split.
        zero_shot: Run the search encoder as a baseline, once.
        name: A short name for each of some models, by its full name. They are kept, and an empty one is removed.
    """
    from visual_explica.evaluation.advice import warn_of_tasks_left_out
    from visual_explica.evaluation.results import folder
    from visual_explica.evaluation.results.baselines import add_zero_shot_runs
    from visual_explica.evaluation.results.short_names import ShortNames
    from visual_explica.evaluation.results.splits import check_columns

    root = as_path("out", out)
    kept = folder.Results(as_path("release", release), root)
    tasks = kept.within(recipe_of(kept.release).tasks)
    warn_of_tasks_left_out(kept.release, recipe_of(kept.release).tasks)
    columns = as_list(by)
    check_columns(columns, [kept.rows(task) for task in tasks])
    if name:
        ShortNames(kept).change(name)
    answered = kept.answered(tasks)
    if not answered:
        others = sorted({path.parents[1].name for path in root.glob("*/scores/*.json")} - {kept.folder.name})
        hint = " `score` keeps answers there only if you give it `out`."
        elsewhere = f" It has results for {others[-1]}, and `evaluate` reuses their replies." if others else hint
        log.warning("%s has no answers to this release, so these are baselines alone.%s", root, elsewhere)
    if zero_shot:
        with closing(Cache(root / REPLY_STORE, deleting=DELETING_THE_STORE)) as store:
            add_zero_shot_runs(kept, answered or tasks, store)
    written = write_report(kept, columns)
    all_scores = [Scores(**dict(scores), report_path=kept.report) for scores in written.scores]
    return Results(kept.folder, all_scores, written.overall, written.controls, written.faults)


def write_report(kept: "folder.Results", by: Sequence[str] | None = None) -> "WrittenResults":
    """Writes the report of the stored runs, split by the columns in `by`."""
    from visual_explica.evaluation.advice import warn_of_judge
    from visual_explica.evaluation.results.pages import write_results

    recipe = recipe_of(kept.release)
    written = write_results(kept, recipe.tasks, recipe.overall, by)
    warn_of_judge(kept.manifest, (run.model for run in kept.runs()))
    return written
