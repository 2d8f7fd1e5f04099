"""A recipe's tasks as Inspect AI tasks."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.evaluation.inspect_provider import PROVIDER
from visual_explica.evaluation.items import rows_to_ask
from visual_explica.evaluation.requests import Request, Wording, list_requests
from visual_explica.evaluation.scoring import parse_reply, reply_or_failure
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task
from visual_explica.services.inspect_output import completion_of, latest_call

# Inspect stores a scorer's arguments in its logs, so a scorer takes its task's name and looks the task up here.
_TASKS_BY_NAME: dict[str, Task] = {}


def inspect_task(task: Task, requests: Sequence[Request], ask: Solver, name: str | None = None) -> inspect_ai.Task:
    """Returns an Inspect task that sends the requests with the solver `ask`."""
    _TASKS_BY_NAME.setdefault(task.name, task)
    return inspect_ai.Task(
        dataset=[_sample(task, request) for request in requests],
        solver=ask,
        scorer=exact_option(task.name) if task.target else rating(task.name),
        metrics=[accuracy(), stderr(cluster=task.table.unit)] if task.target else None,
        version=PROMPTS_VERSION,
        name=name,
    )


def _sample(task: Task, request: Request) -> Sample:
    row = request.row
    group = task.table.unit
    content: list[Content] = [ContentImage(image=str(path)) for path in request.pictures]
    content.append(ContentText(text=request.prompt))
    return Sample(
        input=[ChatMessageUser(content=content, metadata={"options": list(request.options)})],
        target=task.target(row) if task.target else "",
        id=request.name,
        metadata={"key": row["key"], group: row[group], "temperature": request.temperature},
    )


@solver
def at_sample_temperature() -> Solver:
    """Returns a solver that asks each sample at the temperature in its metadata."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await generate(state, temperature=state.metadata["temperature"])

    return solve


@scorer(metrics=[accuracy()])
def exact_option(task: str) -> Scorer:
    """Returns a scorer for accuracy over all items. `visual-explica evaluate` adds the other metrics."""

    async def score(state: TaskState, target: Target) -> Score:
        return _score(task, state, lambda answer: CORRECT if answer == target.text else INCORRECT)

    return score


@scorer(metrics=[mean()])
def rating(task: str = "acceptability") -> Scorer:
    """Returns a scorer for the share of replies that are a rating.

    `visual-explica evaluate` also correlates the ratings with people's.
    """

    async def score(state: TaskState, target: Target) -> Score:
        return _score(task, state, lambda answer: int(answer is not None))

    return score


def _score(task_name: str, state: TaskState, value_of: Callable[[str | None], str | int]) -> Score:
    """Reads the reply as `evaluate` does. One that failed, was blocked or was cut off is left unscored."""
    options = (state.user_prompt.metadata or {}).get("options", ())
    is_local = state.model.api == PROVIDER
    reply = reply_or_failure(
        str(state.sample_id), lambda: completion_of(state.output, latest_call(), is_local=is_local)
    )
    parsed = parse_reply(_TASKS_BY_NAME[task_name].vocabulary(options), {}, reply)
    if not parsed.is_scored:
        return Score.unscored(reason=parsed.outcome.value, explanation=reply.error)
    return Score(value=value_of(parsed.answer), answer=parsed.answer or "out of format")


@cache
def register(task: Task) -> Callable[..., inspect_ai.Task]:
    """Registers the task with Inspect under its name, once, and returns the function that builds it.

    That function takes the folder of a `release`, a limit on `items`, and `direct` as in `list_requests`.
    """

    @inspect_ai.task(name=task.name)
    def registered(release: str, items: int | None = None, direct: bool = False) -> inspect_ai.Task:
        folder = Path(release).resolve()
        requests = list_requests(folder, task, rows_to_ask(folder, task, items), Wording(), direct=direct)
        return inspect_task(task, requests, at_sample_temperature())

    return registered
