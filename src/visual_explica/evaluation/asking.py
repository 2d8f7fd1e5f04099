"""Sends requests through Inspect, and stops as soon as it is clear that none will succeed."""

import asyncio
import logging
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import anyio
import inspect_ai
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.log import EvalLog
from inspect_ai.model import Model, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.models import model_name
from visual_explica.core.printable import whole_characters
from visual_explica.evaluation.inspect_provider import PROVIDER
from visual_explica.evaluation.inspect_tasks import inspect_task
from visual_explica.evaluation.local_options import OUT_OF_MEMORY, LocalOptions, is_out_of_memory
from visual_explica.evaluation.model_output import error_in, latest_call, reply_of, sent_temperature
from visual_explica.evaluation.requests import Request
from visual_explica.evaluation.scoring import Reply, failed_reply
from visual_explica.evaluation.tasks import Task

log = logging.getLogger(__name__)

T = TypeVar("T")

# Inspect's own default is to retry for ever.
_RETRIES = 3
_MAX_FAILURES_IN_A_ROW = 10
_MAX_ERROR_CHARACTERS = 500
# How providers say that an account has run out of money. Waiting does not help, although OpenAI gives it status 429.
_NO_CREDIT = re.compile(
    r"insufficient.(quota|credits?|balance|funds)|credit balance is too low|payment required|billing.hard.limit"
    r"|out of credits",
    re.IGNORECASE,
)
# How they say that they do not take a parameter.
_UNSUPPORTED = re.compile(
    r"unsupported|not (\w+ )?(support|allow|permit|accept)|unrecogni[sz]ed|unknown (param|field|arg)|deprecated"
    r"|only .{0,30}\b(default|allowed|supported|set to 1)",
    re.IGNORECASE,
)
# Some providers answer a wrong key with 400 or 403. A bad request gets those too, so the message is read.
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


def open_model(name: str, *, is_local: bool, likelihood: bool, local: LocalOptions | None = None) -> Model:
    """Returns Inspect's model of this name, or raises InputError if it cannot be used."""
    try:
        if is_local:
            return get_model(
                f"{PROVIDER}/{name}", memoize=False, likelihood=likelihood, **asdict(local or LocalOptions())
            )
        model = get_model(name, memoize=False)
    except (PrerequisiteError, ValueError) as error:
        cause = re.sub(r"\[/?(bold|blue|red)\]", "", str(error))  # Inspect's messages have markup for Rich.
        raise InputError(f"Cannot use the model {name}: {cause}") from error
    _never_retry_without_credit(model)
    return model


def _never_retry_without_credit(model: Model) -> None:
    """Inspect would take an empty account for a rate limit, and ask again."""
    api: Any = model.api
    should_retry = api.should_retry
    api.should_retry = lambda error: False if _NO_CREDIT.search(described(error)) else should_retry(error)


def has_no_credit(error: str) -> bool:
    return bool(_NO_CREDIT.search(error))


def described(error: BaseException) -> str:
    """Returns a provider's error as text, with the provider's own code for it, which its message may leave out."""
    code = getattr(error, "code", None)
    has_own_code = isinstance(code, str) and code not in str(error)
    return f"{type(error).__name__}: {error}" + (f" ({code})" if has_own_code else "")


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

    If the model turns out to take no temperature, each row is asked only once. Returns the error that stopped the run
    early, or None.
    """
    asker = _Asker(model, requests, limits, on_reply)

    # Inspect cannot register a method as a solver, so this wraps it.
    @solver
    def ask_and_keep() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            return await asker.solve(state, generate)

        return solve

    def evaluate() -> list[EvalLog]:
        return inspect_ai.eval(
            inspect_task(task, requests, ask_and_keep(), task.name),
            model=model,
            log_dir=str(log_folder),
            max_retries=_RETRIES,
            max_connections=limits.at_once,
            max_samples=limits.at_once,
            log_images=False,
            log_model_api=True,
            ctl_server=False,
            display="rich" if sys.stderr.isatty() else "none",
        )

    with redirect_stdout(sys.stderr):
        logs = outside_event_loop(evaluate, on_interrupt=asker.stop)
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt
    if asker.fatal_error:
        return asker.fatal_error
    if logs[0].error:
        return ExplainedError(logs[0].error.message)
    return None


def outside_event_loop(evaluate: Callable[[], T], on_interrupt: Callable[[], None]) -> T:
    """Calls `evaluate`, which starts an event loop. In Jupyter, which runs one already, that takes another thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(evaluate).result()
            except KeyboardInterrupt:
                on_interrupt()
                raise
    return evaluate()


class _Asker:
    """Sends one request for each of Inspect's samples, until `fatal_error` is set.

    The first request goes alone, so that a wrong key costs only one.
    """

    def __init__(
        self, model: Model, requests: Sequence[Request], limits: Limits, on_reply: Callable[[Request, Reply], None]
    ) -> None:
        self._model_name = str(model)
        self._is_local = self._model_name.startswith(f"{PROVIDER}/")
        self._requests_by_name = {request.name: request for request in requests}
        self._seconds = limits.seconds
        self._on_reply = on_reply
        self._length_limit: dict[str, Any] = {"max_tokens": limits.max_tokens} if limits.max_tokens else {}
        self._takes_temperature = True
        self._first_request_done: anyio.Event | None = None
        self._failures_in_a_row = 0
        self.fatal_error: ExplainedError | None = None

    def stop(self) -> None:
        """Keeps any further request from being sent."""
        self.fatal_error = ExplainedError("The run was interrupted.")

    async def solve(self, state: TaskState, generate: Generate) -> TaskState:
        """Sends the sample's request and passes on its reply. Raises the fatal error once there is one."""
        if self._first_request_done is None:
            self._first_request_done = anyio.Event()
        else:
            await self._first_request_done.wait()
        try:
            request = self._requests_by_name[str(state.sample_id)]
            is_needless = request.is_repeat and not self._takes_temperature
            if not self.fatal_error and not is_needless:
                self._on_reply(request, await self._ask(request, state, generate))
        finally:
            self._first_request_done.set()
        if self.fatal_error:
            raise self.fatal_error
        return state

    async def _ask(self, request: Request, state: TaskState, generate: Generate) -> Reply:
        """Returns the reply to one request. If the server refuses a parameter, it is sent again without that."""
        while True:
            parameters = self._parameters(request)
            reply, status = await self._send(request.row["key"], state, generate, parameters)
            if status in (400, 422):
                self._drop_refused_parameter(reply.error or "")
            if not reply.is_failure or self._parameters(request) == parameters:
                break
        if not reply.is_failure and reply.finish_reason and reply.temperature is None:
            self._takes_temperature = False
        self._track_failures(reply, status)
        return reply

    def _parameters(self, request: Request) -> dict[str, Any]:
        temperature = {"temperature": request.temperature} if self._takes_temperature else {}
        return temperature | self._length_limit

    async def _send(
        self, key: str, state: TaskState, generate: Generate, parameters: dict[str, Any]
    ) -> tuple[Reply, object]:
        """Returns the reply, and the HTTP status if there was an error. An error becomes a failed reply."""
        try:
            with anyio.fail_after(self._seconds):
                answered = await generate(state, **parameters)
        except TimeoutError:
            return failed_reply(key, f"No reply came within {self._seconds:g} s, which --timeout raises."), None
        except Exception as error:  # noqa: BLE001 - each provider has its own exception classes
            cause = error.__cause__ or error
            status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
            message = described(cause)
            if status is None:  # Inspect fails on a response that has an error object in place of its choices.
                message = error_in(latest_call()) or message
            return failed_reply(key, whole_characters(message[:_MAX_ERROR_CHARACTERS])), status
        call = latest_call()
        reply = reply_of(key, answered.output, call, is_local=self._is_local)
        reply = replace(
            reply,
            temperature=sent_temperature(call, parameters.get("temperature")),
            snapshot=whole_characters(model_name(answered.output.model or "")) or None,
            date=datetime.now(UTC).date().isoformat(),
        )
        return reply, None

    def _drop_refused_parameter(self, error: str) -> None:
        """Changes what is sent from now on, if the error says that the server does not take a parameter."""
        if not _UNSUPPORTED.search(error):
            return
        if "temperature" in error.casefold():
            self._takes_temperature = False
        if "max_tokens" in error and "max_tokens" in self._length_limit:
            # Reasoning models want the limit under this name.
            self._length_limit = {"extra_body": {"max_completion_tokens": self._length_limit["max_tokens"]}}
        elif "max_completion_tokens" in error and "max_tokens" not in error and self._length_limit:
            log.warning("%s takes no limit on a reply's length, so --max-tokens is not applied.", self._model_name)
            self._length_limit = {}

    def _track_failures(self, reply: Reply, status: object) -> None:
        """Sets `fatal_error` if memory or credit runs out, the key is refused, or many requests in a row fail."""
        if reply.is_failure:
            self._failures_in_a_row += 1
        else:
            self._failures_in_a_row = 0

        if self._is_local and is_out_of_memory(reply.error or ""):
            self.fatal_error = InputError(f"{self._model_name} {OUT_OF_MEMORY}")
        elif _refuses_credentials(reply, status):
            self.fatal_error = InputError(
                f"{self._model_name} refuses the credentials, so the run stopped. {reply.error}"
            )
        elif reply.is_failure and (status == 402 or _NO_CREDIT.search(reply.error or "")):
            self.fatal_error = InputError(
                f"The account for {self._model_name} has no credit, so the run stopped. {reply.error}"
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
