"""Commands that measure a model on a release."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from visual_explica.core.errors import InputError
from visual_explica.core.progress import stderr
from visual_explica.evaluation.scores import Scores
from visual_explica.recipes.registry import ALL_TASKS, recipe_of
from visual_explica_flows.cli.options import AsJson, ReleaseArgument
from visual_explica_flows.cli.output import print_lines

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
        list[TaskName] | None, typer.Option("--task", help="Repeat it for several. Default: all but the controls.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items of each task.")] = None,
    likelihood: Annotated[bool, typer.Option("--likelihood", help="Take a local model's likeliest option.")] = False,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest reply.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For logs, scores and the report.")] = Path("evaluations"),
) -> None:
    """Run the benchmark. Repeating the command resumes it."""
    from visual_explica.core.files import shown
    from visual_explica.evaluation.items import default_tasks, require_task
    from visual_explica.evaluation.results import Results
    from visual_explica.evaluation.runs import Run, evaluate_tasks

    recipe = recipe_of(release)
    results = Results(release, out, recipe.tasks, recipe.overall)
    chosen = [ALL_TASKS[name] for name in dict.fromkeys(tasks or ())] or default_tasks(release, recipe.tasks)
    for task in chosen:
        require_task(release, task)
    for scores in evaluate_tasks(results, Run(model, limit, likelihood, max_tokens), chosen):
        _print_scores(scores)
        if scores.failed:
            stderr.print(f"Warning: {scores.failed} requests failed and are not scored. Run this again to retry them.")
    if overall := results.overall(scores.model):
        print(overall)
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
        recipe = recipe_of(release)
        Results(release, out, recipe.tasks, recipe.overall).add(scores)
    if as_json:
        print(scores.model_dump_json())
    else:
        _print_scores(scores)


class ExportFormat(StrEnum):
    CHAT = "chat"


def export(
    release: ReleaseArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.", show_default=False)],
    format: Annotated[ExportFormat, typer.Option(help="chat is what TRL's trainers read.", show_default=False)],
    tasks: Annotated[list[TaskName] | None, typer.Option("--task", help="Repeat it for several. Default: all.")] = None,
) -> None:
    """Write a release's train split as the questions that are asked, with their answers."""
    from visual_explica.evaluation.chat_export import export_chats

    if (recipe := recipe_of(release)).no_training:
        raise InputError(recipe.no_training)
    counts = export_chats(release, folder, [task for task in recipe.tasks if not tasks or task.name in tasks])
    print(f"Wrote {', '.join(f'{count:,} {task}' for task, count in counts.items())} conversations. Load them with:")
    print(f'    datasets.load_dataset({str(folder)!r}, split="train")')


def _print_scores(scores: Scores) -> None:
    print(
        f"{scores.task}: {scores.answered:,} answered, {scores.out_of_format:,} out of format; {scores.failed:,} failed"
    )
    for name, figure in scores.figures.items():
        value = (
            "not defined" if figure.value is None else f"{figure.value:5.2f}  ({figure.low:.2f} to {figure.high:.2f})"
        )
        print_lines(f"    {name:<37} {value}")
    for name, baseline in scores.baselines.items():
        print(f"    {name + ' baseline':<38}{baseline:5.2f}")
    for name, count in scores.counts.items():
        print(f"    {name:<38}{count:5}")
    print(flush=True)
