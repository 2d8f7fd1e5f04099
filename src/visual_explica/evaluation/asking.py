"""Sends requests through Inspect, and stops as soon as it is plain that none will succeed."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import anyio
import inspect_ai
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.model import ContentReasoning, Model, ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.evaluation.inspect_provider import PROVIDER
from visual_explica.evaluation.inspect_tasks import inspect_task, register
from visual_explica.evaluation.requests import Request
from visual_explica.evaluation.scoring import Outcome, Reply, failed_reply
from visual_explica.evaluation.tasks import Task

# Inspect's own default is to retry for ever.
_RETRIES = 3
_FAILURES_IN_A_ROW = 10
_STOPS = {"max_tokens": Outcome.TRUNCATED, "model_length": Outcome.TRUNCATED, "content_filter": Outcome.BLOCKED}
# Some providers answer a wrong key with 400 or 403, which they also give to single requests.
_CREDENTIALS = re.compile(
    r"api.?key|credential|unauthori[sz]ed|authenticat|permission.denied|access token", re.IGNORECASE
)


@dataclass(frozen=True)
class Limits:
    """`seconds` are for one request, with its retries."""

    max_tokens: int | None
    seconds: float | None
    at_once: int


def open_model(name: str, *, is_local: bool, likelihood: bool) -> Model:
    try:
        if is_local:
            return get_model(f"{PROVIDER}/{name}", memoize=False, likelihood=likelihood)
        return get_model(name, memoize=False)
    except (PrerequisiteError, ValueError) as error:
        cause = re.sub(r"\[/?(bold|blue|red)\]", "", str(error))
        raise InputError(f"Cannot use the model {name}: {cause}") from error


def reply_of(key: str, output: ModelOutput) -> Reply:
    """Inspect sets a model's thoughts aside, and they are kept with the reply."""
    if not output.choices:
        return failed_reply(key, output.error or "The reply was empty.")
    parts = output.message.content
    thoughts = (f"<think>{each.reasoning}</think>\n" for each in parts if isinstance(each, ContentReasoning))
    return Reply(key, "".join(thoughts) + output.completion, _STOPS.get(output.stop_reason))


def ask_model(
    model: Model,
    task: Task,
    requests: Sequence[Request],
    limits: Limits,
    logs: Path,
    keep: Callable[[Request, Reply], None],
) -> ExplainedError | None:
    """`keep` gets each reply as it comes. Returns why the rest were not asked, if that is so."""
    register(task)
    asker = _Asker(str(model), {each.name: each for each in requests}, limits.seconds, keep)

    @solver
    def ask_and_keep() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:  # Inspect cannot register a method.
            return await asker.solve(state, generate)

        return solve

    with redirect_stdout(sys.stderr):
        done = inspect_ai.eval(
            inspect_task(task, requests, ask_and_keep(), task.name),
            model=model,
            log_dir=str(logs),
            max_tokens=limits.max_tokens,
            max_retries=_RETRIES,
            max_connections=limits.at_once,
            max_samples=limits.at_once,
            log_images=False,
            ctl_server=False,
            display="rich" if sys.stderr.isatty() else "none",
        )
    if not done or done[0].status == "cancelled":
        raise KeyboardInterrupt
    return asker.fatal or (ExplainedError(done[0].error.message) if done[0].error else None)


class _Asker:
    """The first request goes alone, so that a wrong key costs one."""

    def __init__(
        self, model: str, requests: dict[str, Request], seconds: float | None, keep: Callable[[Request, Reply], None]
    ) -> None:
        self._model = model
        self._requests = requests
        self._seconds = seconds
        self._keep = keep
        self._first_is_back: anyio.Event | None = None
        self._failures = 0
        self.fatal: ExplainedError | None = None

    async def solve(self, state: TaskState, generate: Generate) -> TaskState:
        if self._first_is_back:
            await self._first_is_back.wait()
        self._first_is_back = self._first_is_back or anyio.Event()
        try:
            if not self.fatal:
                request = self._requests[str(state.sample_id)]
                self._keep(request, await self._reply(request, state, generate))
        finally:
            self._first_is_back.set()
        if self.fatal:
            raise self.fatal
        return state

    async def _reply(self, request: Request, state: TaskState, generate: Generate) -> Reply:
        key, status = request.row["key"], None
        try:
            with anyio.fail_after(self._seconds):
                reply = reply_of(key, (await generate(state, temperature=request.temperature)).output)
        except TimeoutError:
            reply = failed_reply(key, f"No reply came within {self._seconds:g} s, which --timeout raises.")
        except Exception as error:  # noqa: BLE001 - each provider has its own
            cause = error.__cause__ or error
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
            reply = failed_reply(key, f"{type(cause).__name__}: {cause}"[:500])
        self._failures = self._failures + 1 if reply.text is None and not reply.stop else 0
        said = (reply.error or "").partition(":")[2]
        if status == 401 or (status in (400, 403) and self._failures and _CREDENTIALS.search(said)):
            self.fatal = InputError(f"{self._model} refuses the credentials, so the run stopped. {reply.error}")
        elif self._failures >= _FAILURES_IN_A_ROW:
            many = f"{_FAILURES_IN_A_ROW} requests in a row to {self._model} failed, so the run stopped."
            self.fatal = ServiceError(f"{many} The last error: {reply.error}")
        return reply
