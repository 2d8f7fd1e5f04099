"""A recipe's tasks as Inspect AI tasks."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.evaluation.items import task_rows, write_picture_files
from visual_explica.evaluation.tasks import PROMPTS_VERSION, Task

# Inspect stores a scorer's arguments in its logs, so they name their task.
_REGISTERED: dict[str, Task] = {}


def _make_task(task: Task, release: Path, limit: int | None, direct: bool) -> inspect_ai.Task:
    rows = task_rows(release, task, limit)
    files = write_picture_files(release, task, rows)
    temperatures = (0.0,) if direct else task.temperatures
    samples, group = [], task.table.group
    for row in rows:
        question = task.ask(row, direct)
        content: list[Content] = [
            *(ContentImage(image=str(path)) for path in files[row["key"]]),
            ContentText(text=question.prompt),
        ]
        samples += [
            Sample(
                input=[ChatMessageUser(content=content, metadata={"options": list(question.options)})],
                target=task.target(row) if task.target else "",
                id=row["key"] if len(temperatures) == 1 else f"{row['key']}-{temperature}",
                metadata={"key": row["key"], group: row[group], "temperature": temperature},
            )
            for temperature in temperatures
        ]
    return inspect_ai.Task(
        dataset=samples,
        solver=at_sample_temperature(),
        scorer=exact_option(task.name) if task.target else rating(task.name),
        metrics=[accuracy(), stderr(cluster=group)] if task.target else None,
        version=PROMPTS_VERSION,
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
        return _make_task(task, Path(release).resolve(), items, direct)

    return registered
