"""Runs a model on a release."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from visual_explica.api.arguments import (
    PathLike,
    as_list,
    as_path,
    require_choice,
    require_count,
    require_seconds,
)
from visual_explica.api.calls import public_call
from visual_explica.api.records import Estimate, Results, Scores, Submission
from visual_explica.api.reporting import DELETING_THE_STORE, REPLY_STORE, write_report
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.evaluation.controls import CONTROL_NAMES, named_controls
from visual_explica.evaluation.local_options import DEVICES, DTYPES, LocalOptions
from visual_explica.evaluation.tasks import Task
from visual_explica.recipes.registry import ALL_TASKS, recipe_of

if TYPE_CHECKING:
    from visual_explica.evaluation.requests import Request, Wording
    from visual_explica.evaluation.results import folder
    from visual_explica.evaluation.runs import Evaluation
    from visual_explica.evaluation.submissions import HiddenEdition, Part


# A reply's length is not known beforehand, so a dry run assumes this many tokens.
_USUAL_REPLY_TOKENS = 100


@overload
def evaluate(
    release: PathLike,
    *,
    model: str,
    task: str | Sequence[str] | None = ...,
    limit: int | None = ...,
    likelihood: bool = ...,
    max_tokens: int | None = ...,
    out: PathLike = ...,
    prompt: PathLike | Sequence[PathLike] | None = ...,
    timeout: float = ...,
    concurrency: int = ...,
    dry_run: Literal[False] = ...,
    on_scores: Callable[[Scores], None] | None = ...,
    control: str | Sequence[str] | None = ...,
    name: str | None = ...,
    device: str = ...,
    dtype: str = ...,
    image_splitting: bool | None = ...,
) -> Results | Submission: ...


@overload
def evaluate(
    release: PathLike,
    *,
    model: str,
    task: str | Sequence[str] | None = ...,
    limit: int | None = ...,
    likelihood: bool = ...,
    max_tokens: int | None = ...,
    out: PathLike = ...,
    prompt: PathLike | Sequence[PathLike] | None = ...,
    timeout: float = ...,
    concurrency: int = ...,
    dry_run: bool,
    on_scores: Callable[[Scores], None] | None = ...,
    control: str | Sequence[str] | None = ...,
    name: str | None = ...,
    device: str = ...,
    dtype: str = ...,
    image_splitting: bool | None = ...,
) -> Results | Submission | Estimate: ...


@public_call()
def evaluate(
    release: PathLike,
    *,
    model: str,
    task: str | Sequence[str] | None = None,
    limit: int | None = None,
    likelihood: bool = False,
    max_tokens: int | None = None,
    out: PathLike = "evaluations",
    prompt: PathLike | Sequence[PathLike] | None = None,
    timeout: float = 300,
    concurrency: int = 8,
    dry_run: bool = False,
    on_scores: Callable[[Scores], None] | None = None,
    control: str | Sequence[str] | None = None,
    name: str | None = None,
    device: str = "auto",
    dtype: str = "auto",
    image_splitting: bool | None = None,
) -> Results | Submission | Estimate:
    """Runs a model on a release, and writes the report. A question that the model has answered is never asked again.

    Args:
        release: The release's folder. For an edition with hidden answers, it scores the labelled part, and writes a
            submission for each task in place of the report.
        model: Any Inspect AI model, or transformers/NAME to run one here.
        task: One task or several. The default is all but `grounding` and `captioned_text_only`.
        limit: Only this many items of each task.
        likelihood: Take a local model's likeliest option, instead of its reply.
        max_tokens: The longest reply.
        out: The folder in which replies, scores and the report are kept.
        prompt: A file with your own wording, or "default". Several are compared.
        timeout: Seconds for each attempt at a request.
        concurrency: Requests at once.
        dry_run: Send nothing, and return an `Estimate`.
        on_scores: Called with each task's scores as soon as that task is done.
        control: One control or several, or "all". Each is run beside the tasks to which it applies.
        name: A short name for the model, in the report.
        device: Where a local model runs: auto, cuda, mps, cpu, or spread for all GPUs.
        dtype: The type of a local model's weights: auto, float32, bfloat16 or float16.
        image_splitting: Whether a local model's processor cuts each picture into tiles. None leaves that to it.
    """
    from visual_explica.evaluation.requests import Wording
    from visual_explica.evaluation.results import folder
    from visual_explica.evaluation.results.short_names import ShortNames
    from visual_explica.evaluation.submissions import HiddenEdition
    from visual_explica.release.files import is_hidden_edition

    try:
        from visual_explica.evaluation.asking import Limits
        from visual_explica.evaluation.runs import Evaluation
    except ImportError as error:
        raise InputError("`evaluate` needs Inspect AI. Install visual-explica with its `eval` extra.") from error

    require_count("limit", limit)
    require_count("max_tokens", max_tokens)
    require_count("concurrency", concurrency)
    require_seconds("timeout", timeout)
    require_choice("device", device, DEVICES)
    require_choice("dtype", dtype, DTYPES)
    release_folder = as_path("release", release)
    store_file = as_path("out", out) / REPLY_STORE
    limits = Limits(max_tokens, timeout, concurrency)
    local = LocalOptions(device, dtype, image_splitting)

    @contextmanager
    def evaluating(results_folder: Path) -> Iterator[Evaluation]:
        if results_folder.resolve().is_relative_to(release_folder.resolve()):
            raise InputError("A release never changes, so results cannot go inside it. Choose a folder with --out.")
        file = None if dry_run and not store_file.exists() else store_file
        with closing(Cache(file, deleting=DELETING_THE_STORE)) as store:
            yield Evaluation(
                results_folder, store, model, limit=limit, likelihood=likelihood, limits=limits, local=local
            )

    if is_hidden_edition(release_folder):
        if prompt or control:
            raise InputError("A hidden edition's questions are fixed, so it takes neither --prompt nor --control.")
        edition = HiddenEdition(release_folder)
        parts = _planned_parts(edition, as_list(task), limit)
        with evaluating(store_file.parent.resolve() / edition.name) as evaluation:
            if dry_run:
                return _estimate(evaluation, [(part.task, Wording(), part.asked) for part in parts], max_tokens)
            return _submit(evaluation, edition, parts, store_file.parent.resolve(), on_scores)

    kept = folder.Results(release_folder, store_file.parent)
    runs = _planned_runs(release_folder, as_list(task), as_list(prompt))
    control_runs = _planned_controls(runs, as_list(control))
    with evaluating(kept.folder) as evaluation:
        for chosen in dict.fromkeys(chosen for chosen, _ in runs):
            evaluation.adopt_logs(kept.release, chosen)
        if dry_run:
            all_runs = [(*run, evaluation.requests(kept.release, *run)) for run in (*runs, *control_runs)]
            return _estimate(evaluation, all_runs, max_tokens)
        if name is not None:
            ShortNames(kept).change({evaluation.base_model: name}, new_model=evaluation.base_model)
        all_scores = _run_all(evaluation, kept, runs, control_runs, on_scores)
    written = write_report(kept)
    return Results(kept.folder, all_scores, written.overall, written.controls if control else (), written.faults)


def _run_all(
    evaluation: "Evaluation",
    kept: "folder.Results",
    runs: Sequence[tuple[Task, "Wording"]],
    control_runs: Sequence[tuple[Task, "Wording"]],
    on_scores: Callable[[Scores], None] | None,
) -> list[Scores]:
    """Adds each run to the results, and returns the scores of those that are no controls."""
    from visual_explica.evaluation.advice import warn_of_position, warn_of_snapshots, warn_of_unscored

    def run(task: Task, wording: "Wording") -> "folder.ScoredRun":
        requests = evaluation.requests(kept.release, task, wording)
        return evaluation.ask(task, wording, requests, partial(kept.add, task))

    all_scores = []
    for task, wording in runs:
        scored = run(task, wording)
        all_scores.append(Scores(**dict(scored.scores), report_path=kept.report))
        if on_scores:
            on_scores(all_scores[-1])
        warn_of_unscored(scored, was_asked_here=True)
        warn_of_position(task, scored)
        warn_of_snapshots(scored)
    for task, wording in control_runs:
        warn_of_unscored(run(task, wording), was_asked_here=True)
    return all_scores


def _planned_parts(edition: "HiddenEdition", names: Sequence[str], limit: int | None) -> list["Part"]:
    """Returns the questions of the named tasks, or else of all that the edition has."""
    for name in names:
        require_choice("task", name, edition.task_names)
    unknown = [name for name in names or edition.task_names if name not in ALL_TASKS]
    if unknown:
        raise InputError(f"This visual-explica has no task {unknown[0]!r}. Upgrade visual-explica.")
    return [edition.part(ALL_TASKS[name], limit) for name in dict.fromkeys(names or edition.task_names)]


def _submit(
    evaluation: "Evaluation",
    edition: "HiddenEdition",
    parts: Sequence["Part"],
    out: Path,
    on_scores: Callable[[Scores], None] | None,
) -> Submission:
    from visual_explica.evaluation.advice import warn_of_unscored
    from visual_explica.evaluation.requests import Wording

    all_scores = []
    files = {}
    unanswered = 0
    for part in parts:
        run = evaluation.ask(part.task, Wording(), part.asked, lambda run: run)
        files[part.task.name] = part.write_submission(run, edition.folder_for(run, out))
        unanswered += part.count_unanswered(run)
        if part.labelled:
            scored = part.score_labelled(run, is_draft=edition.is_draft)
            all_scores.append(Scores(**dict(scored.scores)))
            if on_scores:
                on_scores(all_scores[-1])
            warn_of_unscored(scored, was_asked_here=True)
    return Submission(all_scores, files, unanswered)


def _planned_runs(
    release: Path, task_names: Sequence[str], prompts: Sequence[PathLike]
) -> list[tuple[Task, "Wording"]]:
    """Returns each task with each wording, once it is clear that all of them can be run."""
    from visual_explica.evaluation.requests import DEFAULT_WORDING, read_wording

    wordings = dict.fromkeys(read_wording(str(prompt)) for prompt in prompts or [DEFAULT_WORDING])
    runs = [(task, wording) for task in _planned_tasks(release, task_names) for wording in wordings]
    for task, wording in runs:
        wording.check(task)
    return runs


def _planned_tasks(release: Path, names: Sequence[str]) -> list[Task]:
    """Returns the named tasks, or else the default ones that can give a figure. It says why it leaves any out."""
    from visual_explica.evaluation.advice import warn_of_missing_ratings, warn_of_tasks_left_out
    from visual_explica.evaluation.fit_tasks import lacks_ratings
    from visual_explica.evaluation.items import default_tasks, task_rows

    for name in names:
        require_choice("task", name, ALL_TASKS)
    tasks = [ALL_TASKS[name] for name in dict.fromkeys(names)]
    if not names:
        warn_of_tasks_left_out(release, recipe_of(release).tasks)
        tasks = default_tasks(release, recipe_of(release).tasks)
    unrated = [task for task in tasks if lacks_ratings(task, task_rows(release, task))]
    for task in unrated:
        warn_of_missing_ratings(task, is_asked=bool(names))
    planned = [task for task in tasks if names or task not in unrated]
    if not planned:
        raise InputError(f"{release} has no task that could give a score.")
    return planned


def _planned_controls(runs: Sequence[tuple[Task, "Wording"]], names: Sequence[str]) -> list[tuple[Task, "Wording"]]:
    """Returns each of the runs under each of the named controls that applies to its task."""
    for name in names:
        require_choice("control", name, CONTROL_NAMES)
        if not any(named_controls(task, [name]) for task, _ in runs):
            fitting = [task.name for task in ALL_TASKS.values() if named_controls(task, [name])]
            raise InputError(f"--control {name} applies to none of the chosen tasks. It is for: {', '.join(fitting)}.")
    return [(asked, wording) for task, wording in runs for asked in named_controls(task, names)]


def _estimate(
    evaluation: "Evaluation", runs: Sequence[tuple[Task, "Wording", Sequence["Request"]]], max_tokens: int | None
) -> Estimate:
    estimates = [evaluation.estimate(*run) for run in runs]
    lines = []
    for (task, wording, _), estimate in zip(runs, estimates, strict=True):
        stored = estimate.requests - estimate.new
        lines.append(f"{task.name}, prompt {wording.name}: {estimate.new:,} requests, and {stored:,} replies stored")
    new = sum(estimate.new for estimate in estimates)
    tokens = sum(estimate.tokens for estimate in estimates)
    if max_tokens:
        replies = f"at most {new * max_tokens:,}"
    else:
        replies = f"about {new * _USUAL_REPLY_TOKENS:,} if they have {_USUAL_REPLY_TOKENS} each"
    example = estimates[0].example
    lines += [
        f"In all {new:,} requests, of roughly {tokens:,} tokens. The replies add {replies}. Nothing was sent.",
        "",
        "One question, after these pictures:",
        *(f"    {path}" for path in example.pictures),
        *example.prompt.splitlines(),
    ]
    total = sum(estimate.requests for estimate in estimates)
    return Estimate(requests=new, stored=total - new, tokens=tokens, description=lines)
