"""Commands that measure a model on a release."""

import shlex
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from visual_explica import api
from visual_explica.api.records import report_lines
from visual_explica.cli.options import AsJson, ReleaseArgument
from visual_explica.cli.output import print_lines
from visual_explica.core.errors import InputError
from visual_explica.core.printable import printable
from visual_explica.core.progress import stderr
from visual_explica.evaluation.controls import CONTROL_NAMES
from visual_explica.evaluation.local_options import DEVICES, DTYPES
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.registry import ALL_TASKS, recipe_of

TaskName = StrEnum("TaskName", {name: name for name in ALL_TASKS})  # type: ignore[misc]
ControlName = StrEnum("ControlName", {name: name for name in CONTROL_NAMES})  # type: ignore[misc]

Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Where replies, scores and the report are kept.")]


def evaluate(
    release: ReleaseArgument,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Any Inspect AI model, or transformers/NAME to run one here.", show_default=False
        ),
    ],
    tasks: Annotated[
        list[TaskName] | None,
        typer.Option("--task", help="Repeat it for several. Default: all but grounding and captioned_text_only."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items of each task.")] = None,
    likelihood: Annotated[bool, typer.Option("--likelihood", help="Take a local model's likeliest option.")] = False,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest reply.")] = None,
    out: Out = Path("evaluations"),
    prompts: Annotated[
        list[str] | None,
        typer.Option("--prompt", metavar="FILE", help='Your own wording, or "default". Repeat it to compare several.'),
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="For each attempt at a request.")] = 300,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests at once.")] = 8,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the requests, show one, and send none.")] = False,
    controls: Annotated[
        list[ControlName] | None,
        typer.Option("--control", help="Also ask with one thing changed, to tell why it fails. Repeat it for several."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="SHORT", help="A short name for the model, in the report.")
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="|".join(DEVICES), help="For a local model. spread uses every GPU.")
    ] = "auto",
    dtype: Annotated[str, typer.Option(metavar="|".join(DTYPES), help="For a local model's weights.")] = "auto",
    image_splitting: Annotated[
        bool | None,
        typer.Option(
            "--image-splitting/--no-image-splitting",
            help="Override whether a local model cuts pictures into tiles. Off is much faster, and changes its score.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Run the benchmark. A question that the model has answered is never asked again."""
    print(
        api.evaluate(
            release,
            model=model,
            task=[str(task) for task in tasks or ()],
            limit=limit,
            likelihood=likelihood,
            max_tokens=max_tokens,
            out=out,
            prompt=prompts,
            timeout=timeout,
            concurrency=concurrency,
            dry_run=dry_run,
            on_scores=lambda scores: print(f"{scores}\n", flush=True),
            control=[str(control) for control in controls or ()],
            name=name,
            device=device,
            dtype=dtype,
            image_splitting=image_splitting,
        )
    )


def score(
    release: ReleaseArgument,
    answers: Annotated[
        Path,
        typer.Argument(
            metavar="ANSWERS", help="A table of item_id and answer, and rater if people's.", show_default=False
        ),
    ],
    task: Annotated[TaskName, typer.Option(help="The task that they answer.", show_default=False)],
    as_json: AsJson = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model's name. Default: the file's.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also add them to the results there.")] = None,
) -> None:
    """Score answers that were produced elsewhere, by a model or by people."""
    scores = api.score(release, answers, task=str(task), model=model, out=out)
    where = report_lines(scores.report_path, scores.overall) if scores.report_path else []
    if as_json:
        print(scores.model_dump_json())
        for line in where:
            stderr.print(printable(line))
    else:
        print(f"{scores}\n")
        print_lines(*where or ["To keep these scores and compare them with others, add --out evaluations."])


def results(
    release: ReleaseArgument,
    out: Out = Path("evaluations"),
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also split by this column. Repeat it for several.")
    ] = None,
    zero_shot: Annotated[bool, typer.Option(help="Run the search encoder as a baseline, once.")] = True,
    names: Annotated[
        list[str] | None, typer.Option("--name", metavar="MODEL=SHORT", help="A short name. Repeat it for several.")
    ] = None,
) -> None:
    """Rewrite the report, the tables and the figures from the stored replies."""
    short_names = {}
    for assignment in names or ():
        model, equals, short = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--name {assignment}: write it as MODEL=SHORT, such as openai/gpt-6-luna=Luna.")
        short_names[model.strip()] = short
    print(api.results(release, out=out, by=by, zero_shot=zero_shot, name=short_names))


class ExportFormat(StrEnum):
    CHAT = "chat"
    LMMS_EVAL = "lmms-eval"


def export(
    release: ReleaseArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.", show_default=False)],
    format: Annotated[
        ExportFormat,
        typer.Option(help="chat is the train split, for TRL. lmms-eval is the test split.", show_default=False),
    ],
    tasks: Annotated[list[TaskName] | None, typer.Option("--task", help="Repeat it for several. Default: all.")] = None,
) -> None:
    """Write a release's questions as they are asked, for training or for another harness."""
    from visual_explica.recipes.shared.withholding import require_no_withheld_picture

    require_no_withheld_picture(release, recipe_of(release))
    chosen = [ALL_TASKS[name] for name in dict.fromkeys(tasks or ())]
    if format is ExportFormat.LMMS_EVAL:
        _export_for_lmms_eval(release, folder, chosen)
    else:
        _export_chats(release, folder, chosen)


def _export_for_lmms_eval(release: Path, folder: Path, chosen: Sequence[Task]) -> None:
    from visual_explica.evaluation.advice import warn_of_tasks_left_out
    from visual_explica.evaluation.items import default_tasks
    from visual_explica.evaluation.lmms_export import GROUP, export_lmms_tasks

    recipe = recipe_of(release)
    rated = [task.name for task in chosen if not task.target]
    if rated:
        raise InputError(f"{rated[0]} has no right answers, and needs several temperatures. Use `evaluate` for it.")
    if not chosen:
        warn_of_tasks_left_out(release, recipe.tasks)
    tasks = chosen or [task for task in default_tasks(release, recipe.tasks) if task.target]
    if not tasks:
        raise InputError(f"{release} has no task that could give a score.")
    counts = export_lmms_tasks(release, folder, tasks)
    print(f"Wrote {', '.join(f'{name} ({count:,})' for name, count in counts.items())}. Run them with:")
    print(f"    python -m lmms_eval --include_path {shlex.quote(str(folder))} --tasks {GROUP} --model MODEL")


def _export_chats(release: Path, folder: Path, chosen: Sequence[Task]) -> None:
    from visual_explica.evaluation.chat_export import export_chats

    recipe = recipe_of(release)
    if recipe.no_training:
        raise InputError(recipe.no_training)
    counts = export_chats(release, folder, [task for task in recipe.tasks if not chosen or task in chosen])
    print(f"Wrote {', '.join(f'{count:,} {task}' for task, count in counts.items())} conversations. Load them with:")
    print(f'    datasets.load_dataset({str(folder)!r}, split="train")')
