"""Sends requests through Inspect, and stops as soon as it is clear that none will succeed."""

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
from visual_explica.evaluation.inspect_tasks import inspect_task
from visual_explica.evaluation.requests import Request
from visual_explica.evaluation.scoring import Outcome, Reply, failed_reply
from visual_explica.evaluation.tasks import Task

# Inspect's own default is to retry for ever.
_RETRIES = 3
_MAX_FAILURES_IN_A_ROW = 10
_MAX_ERROR_CHARACTERS = 500
_STOP_REASONS = {"max_tokens": Outcome.TRUNCATED, "model_length": Outcome.TRUNCATED, "content_filter": Outcome.BLOCKED}
# Some providers answer a wrong key with 400 or 403. They also give those to single requests, so the words decide.
_CREDENTIALS_ERROR = re.compile(
    r"api.?key|credential|unauthori[sz]ed|authenticat|permission.denied|access token", re.IGNORECASE
)


@dataclass(frozen=True)
class Limits:
    """Limits bound a run's requests.

    `max_tokens` is the longest reply, `seconds` the time for one request with its retries, and `at_once` the number of
    concurrent requests.
    """

    max_tokens: int | None
    seconds: float | None
    at_once: int


def open_model(name: str, *, is_local: bool, likelihood: bool) -> Model:
    """Returns Inspect's model of this name, or raises InputError if it cannot be used."""
    try:
        if is_local:
            return get_model(f"{PROVIDER}/{name}", memoize=False, likelihood=likelihood)
        return get_model(name, memoize=False)
    except (PrerequisiteError, ValueError) as error:
        cause = re.sub(r"\[/?(bold|blue|red)\]", "", str(error))  # Inspect's messages have markup for Rich.
        raise InputError(f"Cannot use the model {name}: {cause}") from error


def reply_of(key: str, output: ModelOutput) -> Reply:
    """Returns a model's output as a reply. Inspect sets the model's thoughts aside, so they are put back in front."""
    if not output.choices:
        return failed_reply(key, output.error or "The reply was empty.")
    parts = output.message.content
    thoughts = [f"<think>{part.reasoning}</think>\n" for part in parts if isinstance(part, ContentReasoning)]
    return Reply(key, "".join(thoughts) + output.completion, _STOP_REASONS.get(output.stop_reason))


def ask_model(
    model: Model,
    task: Task,
    requests: Sequence[Request],
    *,
    limits: Limits,
    log_folder: Path,
    on_reply: Callable[[Request, Reply], None],
) -> ExplainedError | None:
    """Sends the requests, and calls `on_reply` with each reply as it comes.

    Returns the error that stopped the run early, or None if every request was sent.
    """
    asker = _Asker(str(model), requests, limits.seconds, on_reply)

    # Inspect cannot register a method as a solver, so this wraps it.
    @solver
    def ask_and_keep() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            return await asker.solve(state, generate)

        return solve

    with redirect_stdout(sys.stderr):
        logs = inspect_ai.eval(
            inspect_task(task, requests, ask_and_keep(), task.name),
            model=model,
            log_dir=str(log_folder),
            max_tokens=limits.max_tokens,
            max_retries=_RETRIES,
            max_connections=limits.at_once,
            max_samples=limits.at_once,
            log_images=False,
            ctl_server=False,
            display="rich" if sys.stderr.isatty() else "none",
        )
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt
    if asker.fatal_error:
        return asker.fatal_error
    if logs[0].error:
        return ExplainedError(logs[0].error.message)
    return None


class _Asker:
    """Sends one request for each of Inspect's samples, until `fatal_error` is set.

    The first request goes alone, so that a wrong key costs only one.
    """

    def __init__(
        self,
        model_name: str,
        requests: Sequence[Request],
        seconds: float | None,
        on_reply: Callable[[Request, Reply], None],
    ) -> None:
        self._model_name = model_name
        self._requests_by_name = {request.name: request for request in requests}
        self._seconds = seconds
        self._on_reply = on_reply
        self._first_request_done: anyio.Event | None = None
        self._failures_in_a_row = 0
        self.fatal_error: ExplainedError | None = None

    async def solve(self, state: TaskState, generate: Generate) -> TaskState:
        """Sends the sample's request and passes on its reply. Raises the fatal error once there is one."""
        if self._first_request_done is None:
            self._first_request_done = anyio.Event()
        else:
            await self._first_request_done.wait()
        try:
            if not self.fatal_error:
                request = self._requests_by_name[str(state.sample_id)]
                reply = await self._send(request, state, generate)
                self._on_reply(request, reply)
        finally:
            self._first_request_done.set()
        if self.fatal_error:
            raise self.fatal_error
        return state

    async def _send(self, request: Request, state: TaskState, generate: Generate) -> Reply:
        """Returns the reply to one request. An error becomes a failed reply."""
        key = request.row["key"]
        status = None
        try:
            with anyio.fail_after(self._seconds):
                answered = await generate(state, temperature=request.temperature)
                reply = reply_of(key, answered.output)
        except TimeoutError:
            reply = failed_reply(key, f"No reply came within {self._seconds:g} s, which --timeout raises.")
        except Exception as error:  # noqa: BLE001 - each provider has its own exception classes
            cause = error.__cause__ or error
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
            reply = failed_reply(key, f"{type(cause).__name__}: {cause}"[:_MAX_ERROR_CHARACTERS])
        self._track_failures(reply, status)
        return reply

    def _track_failures(self, reply: Reply, status: object) -> None:
        """Sets `fatal_error` if the credentials are refused, or if too many requests in a row have failed."""
        if reply.is_failure:
            self._failures_in_a_row += 1
        else:
            self._failures_in_a_row = 0

        if _refuses_credentials(reply, status):
            self.fatal_error = InputError(
                f"{self._model_name} refuses the credentials, so the run stopped. {reply.error}"
            )
        elif self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            self.fatal_error = ServiceError(
                f"{_MAX_FAILURES_IN_A_ROW} requests in a row to {self._model_name} failed, so the run stopped. "
                f"The last error: {reply.error}"
            )


def _refuses_credentials(reply: Reply, status: object) -> bool:
    """Returns whether a reply and its HTTP status say that the key is wrong."""
    if status == 401:
        return True
    if status not in (400, 403) or not reply.is_failure:
        return False
    message = (reply.error or "").partition(":")[2]  # This leaves out the name of the exception's class.
    return bool(_CREDENTIALS_ERROR.search(message))
