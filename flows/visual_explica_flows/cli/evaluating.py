"""Commands that measure a model on a release."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from visual_explica.core.progress import stderr
from visual_explica.evaluation.scores import Scores
from visual_explica.recipes.registry import ALL_TASKS, recipe_of
from visual_explica_flows.cli.options import AsJson, ReleaseArgument

_IDS_SHOWN = 10

TaskName = StrEnum("TaskName", {name: name for name in ALL_TASKS})  # type: ignore[misc]


def evaluate(
    release: ReleaseArgument,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Any Inspect AI model, or transformers/NAME to run one here.", show_default=False
        ),
    ],
    tasks: Annotated[
        list[TaskName] | None, typer.Option("--task", help="Repeat it for several. Default: the first six.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items, in whole pairs.")] = None,
    likelihood: Annotated[bool, typer.Option("--likelihood", help="Take a local model's likeliest option.")] = False,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest reply.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For logs, scores and the report.")] = Path("evaluations"),
) -> None:
    """Run the benchmark. Repeating the command resumes it."""
    from visual_explica.core.files import shown
    from visual_explica.evaluation.results import Results
    from visual_explica.evaluation.runs import Run, evaluate_tasks

    results = Results(release, out, recipe_of(release).tasks)
    chosen = [ALL_TASKS[name] for name in dict.fromkeys(tasks or ())]
    chosen = chosen or [task for task in recipe_of(release).tasks if not task.is_control]
    for scores in evaluate_tasks(results, Run(model, limit, likelihood, max_tokens), chosen):
        _print_scores(scores)
        if scores.failed:
            stderr.print(f"Warning: {scores.failed} requests failed and are not scored. Run this again to retry them.")
    print(f"The report is {shown(results.report)}")


def score(
    release: ReleaseArgument,
    answers: Annotated[
        Path, typer.Argument(metavar="ANSWERS", help="A table of item_id and answer.", show_default=False)
    ],
    task: Annotated[TaskName, typer.Option(help="The task that they answer.", show_default=False)],
    as_json: AsJson = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model's name. Default: the file's.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also add the scores to the report there.")] = None,
) -> None:
    """Score answers that were produced elsewhere."""
    from visual_explica.evaluation.answer_table import score_table
    from visual_explica.evaluation.results import Results

    scores = score_table(release, answers, ALL_TASKS[task], model or answers.stem)
    for kind, ids in (("have no answer", scores.missing_ids), ("are not in the release", scores.unknown_ids)):
        if ids:
            more = f", and {len(ids) - _IDS_SHOWN:,} more that --json lists" if len(ids) > _IDS_SHOWN else ""
            stderr.print(f"Warning: these ids {kind}, and are not scored: {', '.join(ids[:_IDS_SHOWN])}{more}")
    if out:
        Results(release, out, recipe_of(release).tasks).add(scores)
    if as_json:
        print(scores.model_dump_json())
    else:
        _print_scores(scores)


def _print_scores(scores: Scores) -> None:
    print(
        f"{scores.task}: {scores.answered:,} answered, {scores.out_of_format:,} out of format; {scores.failed:,} failed"
    )
    for name, figure in scores.figures.items():
        value = (
            "not defined" if figure.value is None else f"{figure.value:5.2f}  ({figure.low:.2f} to {figure.high:.2f})"
        )
        print(f"    {name:<38}{value}")
    for name, baseline in scores.baselines.items():
        print(f"    {name + ' baseline':<38}{baseline:5.2f}")
    for name, count in scores.counts.items():
        print(f"    {name:<38}{count:5}")
    print(flush=True)
