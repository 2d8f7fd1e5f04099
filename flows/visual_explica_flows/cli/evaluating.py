"""Commands that measure a model on a release."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, shown
from visual_explica.core.progress import stderr
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.registry import ALL_TASKS, recipe_of
from visual_explica_flows.cli.options import AsJson, ReleaseArgument
from visual_explica_flows.cli.output import print_lines, printable

if TYPE_CHECKING:
    from visual_explica.evaluation.requests import Wording
    from visual_explica.evaluation.results.folder import Results
    from visual_explica.evaluation.runs import Evaluation
    from visual_explica.evaluation.scoring import ParsedReply

_IDS_SHOWN = 10
_REPLIES_SHOWN = 3
# A few replies are always unread. More than this share says that a setting is wrong.
_MANY = 0.1
_STORE = "replies.sqlite"

TaskName = StrEnum("TaskName", {name: name for name in ALL_TASKS})  # type: ignore[misc]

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
        list[TaskName] | None, typer.Option("--task", help="Repeat it for several. Default: all but the controls.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items of each task.")] = None,
    likelihood: Annotated[bool, typer.Option("--likelihood", help="Take a local model's likeliest option.")] = False,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest reply.")] = None,
    out: Out = Path("evaluations"),
    prompts: Annotated[
        list[str] | None,
        typer.Option("--prompt", metavar="FILE", help='Your own wording, or "default". Repeat it to compare several.'),
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="For a request, with its retries.")] = 300,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests at once.")] = 8,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the requests, show one, and send none.")] = False,
) -> None:
    """Run the benchmark. A question that the model has answered is never asked again."""
    from visual_explica.evaluation.items import default_tasks, require_task
    from visual_explica.evaluation.requests import DEFAULT_WORDING, read_wording
    from visual_explica.evaluation.results.folder import Results

    try:
        from visual_explica.evaluation.asking import Limits
        from visual_explica.evaluation.runs import Evaluation
    except ImportError as error:
        raise InputError("`evaluate` needs Inspect AI. Install visual-explica with its `eval` extra.") from error

    results, wordings = Results(release, out), dict.fromkeys(map(read_wording, prompts or [DEFAULT_WORDING]))
    chosen = [ALL_TASKS[name] for name in dict.fromkeys(tasks or ())] or default_tasks(
        release, recipe_of(release).tasks
    )
    runs = [(task, wording) for task in chosen for wording in wordings]
    for task, wording in runs:
        require_task(release, task)
        wording.check(task)
    for task in (task for task in chosen if not task.target):
        if not task.measure([(row, "1") for row in results.rows(task)]).figures["pearson"].n:
            _warn(f"no item has people's ratings to compare {task.name} with. `study --task {task.name}` gathers some.")
    with closing(Cache(None if dry_run and not (out / _STORE).exists() else out / _STORE)) as store:
        evaluation = Evaluation(results, store, model, limit, likelihood, Limits(max_tokens, timeout, concurrency))
        for task in chosen:
            evaluation.adopt_logs(task)
        if dry_run:
            return print_lines(*_estimate(evaluation, runs, max_tokens))
        for task, wording in runs:
            entry = evaluation.run(task, wording)
            _print_scores(entry.scores, entry.readings)
            if entry.scores.failed:
                last = next(each.reply.error for each in reversed(entry.readings) if each.reply.error)
                _warn(f"{entry.scores.failed} requests failed and are not scored. Run this again to retry them. {last}")
    return print_lines(*_write(results))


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
    from visual_explica.evaluation.answer_table import read_answer_table
    from visual_explica.evaluation.items import task_rows
    from visual_explica.evaluation.results.folder import Results, Run, score_run

    asked, folder = ALL_TASKS[task], answers.resolve().parent
    replies = read_answer_table(answers, asked, rows := task_rows(release, asked))
    is_people = any(reply.rater for reply in replies)
    name = model or answers.stem + " (people)" * (is_people and "people" not in answers.stem)
    run = Run(
        task=asked.name,
        model=name,
        kind="people" if is_people else "model",
        source=digest(model or str(folder))[:6],
        other_names=[] if model else [f"{folder.name}/{name}"],
        replies=replies,
    )
    results = Results(release, out) if out else None
    entry = results.add(asked, run) if results else score_run(asked, rows, run)
    for kind, ids in (
        ("have no answer", entry.scores.missing_ids),
        ("are not in the release", entry.scores.unknown_ids),
    ):
        if ids:
            more = f", and {len(ids) - _IDS_SHOWN:,} more that --json lists" if len(ids) > _IDS_SHOWN else ""
            _warn(f"these ids {kind}, and are not scored: {', '.join(ids[:_IDS_SHOWN])}{more}")
    where = (
        _write(results) if results else ["To keep these scores and compare them with others, add --out evaluations."]
    )
    if as_json:
        print(entry.scores.model_dump_json())
        _warn_of_unread(entry.scores, entry.readings)
        for line in where if results else ():
            stderr.print(printable(line))
    else:
        _print_scores(entry.scores, entry.readings)
        print_lines(*where)


def results(
    release: ReleaseArgument,
    out: Out = Path("evaluations"),
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also split by this column. Repeat it for several.")
    ] = None,
    zero_shot: Annotated[bool, typer.Option(help="Run the search encoder as a baseline, once.")] = True,
) -> None:
    """Rewrite the report, the tables and the figures from the stored replies."""
    from visual_explica.evaluation.results.baselines import add_zero_shot_runs
    from visual_explica.evaluation.results.folder import Results
    from visual_explica.evaluation.results.tables import check_columns

    kept = Results(release, out)
    tasks = kept.within(recipe_of(release).tasks)
    check_columns(by or [], [kept.rows(task) for task in tasks])
    if not kept.answered(tasks):
        others = sorted(path.parents[1].name for path in out.glob("*/scores/*.json") if path.parents[1] != kept.folder)
        elsewhere = f" It has results for {others[-1]}, and `evaluate` reuses their replies." if others else ""
        _warn(f"{out} has no answers to this release, so these are baselines alone.{elsewhere}")
    if zero_shot:
        with closing(Cache(out / _STORE)) as store:
            add_zero_shot_runs(kept, kept.answered(tasks) or tasks, store)
    print_lines(*_write(kept, by or []))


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
    from visual_explica.evaluation.chat_export import export_chats
    from visual_explica.evaluation.items import default_tasks
    from visual_explica.evaluation.lmms_export import GROUP, export_lmms_tasks

    recipe = recipe_of(release)
    if format is ExportFormat.LMMS_EVAL:
        chosen = [ALL_TASKS[name] for name in dict.fromkeys(tasks or ())]
        for task in (task for task in chosen if not task.target):
            raise InputError(
                f"{task.name} has no right answers, and needs several temperatures. Use `evaluate` for it."
            )
        counts = export_lmms_tasks(
            release, folder, chosen or [t for t in default_tasks(release, recipe.tasks) if t.target]
        )
        print(f"Wrote {', '.join(f'{name} ({count:,})' for name, count in counts.items())}. Run them with:")
        print(f"    python -m lmms_eval --include_path {shlex.quote(str(folder))} --tasks {GROUP} --model MODEL")
        return
    if recipe.no_training:
        raise InputError(recipe.no_training)
    counts = export_chats(release, folder, [task for task in recipe.tasks if not tasks or task.name in tasks])
    print(f"Wrote {', '.join(f'{count:,} {task}' for task, count in counts.items())} conversations. Load them with:")
    print(f'    datasets.load_dataset({str(folder)!r}, split="train")')


def _write(kept: "Results", by: Sequence[str] | None = None) -> list[str]:
    """Returns the lines that say where it is."""
    from visual_explica.evaluation.results.pages import write_results

    recipe = recipe_of(kept.release)
    totals = write_results(kept, kept.within(recipe.tasks), recipe.overall, by)
    return [*totals, f"The report is {shown(kept.report)}", "Beside it are tables/, figures/ and answers.csv."]


def _estimate(
    evaluation: "Evaluation", runs: Sequence[tuple[Task, "Wording"]], max_tokens: int | None
) -> Iterator[str]:
    estimates = [evaluation.estimate(*run) for run in runs]
    for (task, wording), each in zip(runs, estimates, strict=True):
        stored = each.requests - each.new
        yield f"{task.name}, prompt {wording.name}: {each.new:,} requests, and {stored:,} replies stored"
    new, tokens = sum(each.new for each in estimates), sum(each.tokens for each in estimates)
    replies = f"at most {new * max_tokens:,}" if max_tokens else f"about {new * 100:,} if they have 100 each"
    yield f"In all {new:,} requests, of roughly {tokens:,} tokens. The replies add {replies}. Nothing was sent."
    yield from ("", "One question, after these pictures:", *(f"    {path}" for path in estimates[0].example.pictures))
    yield from estimates[0].example.prompt.splitlines()


def _print_scores(scores: Scores, readings: Sequence["ParsedReply"]) -> None:
    counts = (f"{getattr(scores, name):,} {name}" for name in ("truncated", "blocked", "failed"))
    prompt = f", prompt {scores.prompt}" * (scores.prompt not in (None, "default"))
    scored = f"{scores.answered:,} answered, {scores.out_of_format:,} out of format"
    print_lines(f"{scores.task}{prompt}: {scored}; {', '.join(counts)}")
    if not scores.complete:
        print(f"    Incomplete: these figures cover {scores.items:,} of {scores.total:,} items.")
    print_lines(*(f"    {name:<37} {figure}" for name, figure in scores.figures.items()))
    for name, baseline in scores.baselines.items():
        print(f"    {name + ' baseline':<37} {baseline:.2f}")
    for name, count in scores.counts.items():
        print(f"    {name:<37} {count}")
    print(flush=True)
    _warn_of_unread(scores, readings)


def _warn_of_unread(scores: Scores, readings: Sequence["ParsedReply"]) -> None:
    advice = {
        "out_of_format": "give no answer that can be read, and count as wrong. Ask more plainly with --prompt, or use "
        "--likelihood for a local model",
        "truncated": "ran into the token limit before any answer, and are not scored. Raise --max-tokens",
        "blocked": "were blocked by the provider's filter, and are not scored. Relax that filter, or compare models "
        "by the report's paired differences",
    }
    for outcome, text in advice.items():
        unread = [each.reply.text or each.reply.error or "" for each in readings if each.outcome == outcome]
        if unread and scores.unread > _MANY * len(readings):
            _warn(f"{len(unread):,} of the {len(readings):,} {scores.task} replies {text}. Some end like this:")
            for reply in list(dict.fromkeys(unread))[:_REPLIES_SHOWN]:
                stderr.print(f"    {reply[-160:]!r}" if reply else "    (empty)")


def _warn(text: str) -> None:
    stderr.print(f"Warning: {printable(text)}")
