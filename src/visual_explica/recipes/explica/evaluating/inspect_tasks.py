"""The benchmark as Inspect AI tasks. Inspect finds this module through the package's entry point."""

from collections.abc import Callable
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.evaluation.questions import PROMPTS_VERSION, RATING_TEMPERATURES, Task, ask, target_for
from visual_explica.evaluation.replies import final_answer
from visual_explica.recipes.explica.evaluating.items import picture_files, task_rows


def _make_task(task: Task, release: Path, limit: int | None, direct: bool) -> inspect_ai.Task:
    rows = task_rows(release, task, limit)
    files = picture_files(release, task, rows)
    temperatures = RATING_TEMPERATURES if task is Task.ACCEPTABILITY and not direct else (0.0,)
    samples = []
    for row in rows:
        question = ask(task, row, direct=direct)
        content: list[Content] = [
            *(ContentImage(image=str(path)) for path in files[row["key"]]),
            ContentText(text=question.prompt),
        ]
        samples += [
            Sample(
                input=[ChatMessageUser(content=content, metadata={"options": list(question.options)})],
                target=target_for(task, row) or "",
                id=row["key"] if len(temperatures) == 1 else f"{row['key']}-{temperature}",
                metadata={"key": row["key"], "pair_id": row["pair_id"], "temperature": temperature},
            )
            for temperature in temperatures
        ]
    return inspect_ai.Task(
        dataset=samples,
        solver=at_sample_temperature(),
        scorer=rating() if task is Task.ACCEPTABILITY else exact_option(task.value),
        version=PROMPTS_VERSION,
    )


@solver
def at_sample_temperature() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await generate(state, temperature=state.metadata["temperature"])

    return solve


@scorer(metrics=[accuracy(), stderr(cluster="pair_id")])
def exact_option(task: str) -> Scorer:
    """Accuracy over all items. `visual-explica evaluate` adds the other metrics."""

    async def score(state: TaskState, target: Target) -> Score:
        answer = final_answer(Task(task), state.output.completion)
        return Score(value=CORRECT if answer == target.text else INCORRECT, answer=answer or "out of format")

    return score


@scorer(metrics=[mean()])
def rating() -> Scorer:
    """The share of replies that are a rating. `visual-explica evaluate` correlates them with people's."""

    async def score(state: TaskState, target: Target) -> Score:
        answer = final_answer(Task.ACCEPTABILITY, state.output.completion)
        return Score(value=int(answer is not None), answer=answer or "out of format")

    return score


def _register(task: Task) -> Callable[..., inspect_ai.Task]:
    @inspect_ai.task(name=task.value)
    def registered(release: str, items: int | None = None, direct: bool = False) -> inspect_ai.Task:
        return _make_task(task, Path(release).resolve(), items, direct)

    return registered


TASKS = {task: _register(task) for task in Task}
