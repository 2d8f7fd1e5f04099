"""Runs a task's requests as an Inspect evaluation, and stops as soon as it is clear that none will succeed."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import inspect_ai
from inspect_ai.log import EvalLog
from inspect_ai.model import Model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.models import is_out_of_memory
from visual_explica.evaluation.inspect_provider import PROVIDER
from visual_explica.evaluation.inspect_tasks import inspect_task
from visual_explica.evaluation.local_options import OUT_OF_MEMORY
from visual_explica.evaluation.requests import Request
from visual_explica.evaluation.scoring import Outcome, Reply, reply_of
from visual_explica.evaluation.tasks import Task
from visual_explica.services.failures import PostponedError, RefusedError
from visual_explica.services.inspect_output import latest_event
from visual_explica.services.model_client import ModelClient, outside_event_loop, provider_of
from visual_explica.services.policy import Service


@dataclass(frozen=True)
class Limits:
    """Limits bound a run's requests.

    `max_tokens` is the longest reply, `seconds` the time for one attempt at a request, and `at_once` the most
    concurrent requests.
    """

    max_tokens: int | None
    seconds: float | None
    at_once: int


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
            return await asker.solve(state)

        return solve

    def evaluate() -> list[EvalLog]:
        return inspect_ai.eval(
            inspect_task(task, requests, ask_and_keep(), task.name),
            model=model,
            log_dir=str(log_folder),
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


class _Asker:
    """Sends one request for each of Inspect's samples, until `fatal_error` is set."""

    def __init__(
        self, model: Model, requests: Sequence[Request], limits: Limits, on_reply: Callable[[Request, Reply], None]
    ) -> None:
        self._model_name = str(model)
        self._is_local = self._model_name.startswith(f"{PROVIDER}/")
        self._requests_by_name = {request.name: request for request in requests}
        self._on_reply = on_reply
        self._service = Service(provider_of(model, "--model"), at_once=limits.at_once, patience=limits.seconds)
        self._client = ModelClient(
            model, self._service, seconds=limits.seconds, max_tokens=limits.max_tokens, is_local=self._is_local
        )
        self.fatal_error: ExplainedError | None = None

    def stop(self) -> None:
        """Keeps any further request from being sent."""
        self.fatal_error = ExplainedError("The run was interrupted.")

    async def solve(self, state: TaskState) -> TaskState:
        """Sends the sample's request and passes on its reply. Raises the fatal error once there is one."""
        await self._client.wait_for_first()
        request = self._requests_by_name[str(state.sample_id)]
        is_needless = request.is_repeat and not self._client.takes_temperature
        if not self.fatal_error and not is_needless:
            reply = await self._ask(request, state)
            self._on_reply(request, replace(reply, date=datetime.now(UTC).date().isoformat()))
            event = latest_event()
            if event and event.output.choices:  # This is for Inspect's own log.
                state.output = event.output
                state.messages.append(event.output.message)
        if self.fatal_error:
            raise self.fatal_error
        return state

    async def _ask(self, request: Request, state: TaskState) -> Reply:
        key = request.row["key"]
        try:
            completion = await self._client.ask(state.messages, request.temperature)
        except RefusedError as refusal:
            return Reply(key, None, Outcome.BLOCKED, error=str(refusal))
        except InputError as error:
            self.fatal_error = error
            return Reply(key, None, error=str(error))
        except PostponedError as error:
            if self._is_local and is_out_of_memory(error.cause):
                self.fatal_error = InputError(f"{self._model_name} {OUT_OF_MEMORY}")
            elif self._service.is_resting:
                self.fatal_error = ServiceError(f"{error.cause} The run has stopped. Run it again to go on.")
            return Reply(key, None, error=error.cause)
        return reply_of(key, completion)
