"""A recipe's tasks as Inspect AI tasks."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.requests import Request, Wording, list_requests
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task

# Inspect stores a scorer's arguments in its logs, so they name their task.
_REGISTERED: dict[str, Task] = {}


def inspect_task(task: Task, requests: Sequence[Request], ask: Solver, name: str | None = None) -> inspect_ai.Task:
    """The task must have been registered."""
    group = task.table.group

    def sample(request: Request) -> Sample:
        row, pictures = request.row, (ContentImage(image=str(path)) for path in request.pictures)
        content: list[Content] = [*pictures, ContentText(text=request.prompt)]
        return Sample(
            input=[ChatMessageUser(content=content, metadata={"options": list(request.options)})],
            target=task.target(row) if task.target else "",
            id=request.name,
            metadata={"key": row["key"], group: row[group], "temperature": request.temperature},
        )

    return inspect_ai.Task(
        dataset=list(map(sample, requests)),
        solver=ask,
        scorer=exact_option(task.name) if task.target else rating(task.name),
        metrics=[accuracy(), stderr(cluster=group)] if task.target else None,
        version=PROMPTS_VERSION,
        name=name,
    )


@solver
def at_sample_temperature() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await generate(state, temperature=state.metadata["temperature"])

    return solve


@scorer(metrics=[accuracy()])
def exact_option(task: str) -> Scorer:
    """Accuracy over all items. `visual-explica evaluate` adds the other metrics."""

    async def score(state: TaskState, target: Target) -> Score:
        answer = _read(task, state)
        return Score(value=CORRECT if answer == target.text else INCORRECT, answer=answer or "out of format")

    return score


@scorer(metrics=[mean()])
def rating(task: str = "acceptability") -> Scorer:
    """The share of replies that are a rating. `visual-explica evaluate` correlates them with people's."""

    async def score(state: TaskState, target: Target) -> Score:
        answer = _read(task, state)
        return Score(value=int(answer is not None), answer=answer or "out of format")

    return score


def _read(task: str, state: TaskState) -> str | None:
    return _REGISTERED[task].read(state.output.completion, (state.user_prompt.metadata or {}).get("options", ()))


@cache
def register(task: Task) -> Callable[..., inspect_ai.Task]:
    _REGISTERED[task.name] = task

    @inspect_ai.task(name=task.name)
    def registered(release: str, items: int | None = None, direct: bool = False) -> inspect_ai.Task:
        folder = Path(release).resolve()
        requests = list_requests(folder, task, task_rows(folder, task, items), Wording(), direct=direct)
        return inspect_task(task, requests, at_sample_temperature())

    return registered
