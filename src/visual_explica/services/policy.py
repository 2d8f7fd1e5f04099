"""What each kind of failure gets, for every service. The bulk downloader has its own rules, for millions of hosts."""

import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.kept_models import kept_model
from visual_explica.core.printable import whole_characters
from visual_explica.services.failures import (
    FailureError,
    Fault,
    PassingError,
    PostponedError,
    RefusedError,
    RejectedError,
    SetupError,
)

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIED_AGAIN = "`serve` tries again by itself, and so does the next build."

# A request is repeated for this long after its first failure. That outlasts a limit per minute, and most restarts.
PATIENCE_SECONDS = 120.0
# Each request that uses up the patience halves it, so that a few which always fail cannot take hours.
_LEAST_PATIENCE_SECONDS = 10.0
_FIRST_BACKOFF_SECONDS = 1.0
_LONGEST_BACKOFF_SECONDS = 20.0
# A longer wait for a quota leaves the work pending instead.
_LONGEST_WAIT_SECONDS = 180.0
# After so many requests in a row without a result, the service is left alone for a while.
_MAX_GIVEN_UP = 3
_MAX_UNUSABLE = 10
_MAX_REJECTED = 3
_REST_SECONDS = 60.0
_REST_AFTER_STOP_SECONDS = 600.0
_MAX_CHARACTERS = 400


@dataclass(frozen=True)
class Provider:
    """Names a service for messages, with what to check if it refuses the `key` or is not at its `address`.

    `secrets` are taken out of whatever it says.
    """

    name: str
    key: str
    address: str
    secrets: Sequence[str] = field(default=(), repr=False)


class Service:
    """Sends requests to one provider under the policy.

    A call returns a result or raises one of three errors. `RefusedError` is for the caller to store. `PostponedError`
    leaves the work pending. `InputError` stops the run.
    """

    def __init__(self, provider: Provider, *, at_once: int = 1, patience: float | None = None) -> None:
        self._provider = provider
        self._patience = min(PATIENCE_SECONDS, patience or PATIENCE_SECONDS)
        self._most_at_once = at_once
        self._at_once = float(at_once)
        self._slots = anyio.CapacityLimiter(at_once)
        self._next_turn = 0.0
        self._rests_until = 0.0
        self._rest_cause: ExplainedError | None = None
        self._lost_in_a_row = 0
        self._has_answered = False
        self._warnings: set[str] = set()

    @classmethod
    def kept(cls, provider: Provider, *, at_once: int = 1) -> "Service":
        """Returns a service whose waits last from one of `serve`'s builds to the next. Elsewhere it is a new one."""
        return kept_model(("service", provider), lambda: cls(provider, at_once=at_once))

    def call(self, send: Callable[[], T]) -> T:
        """Returns what `send` returns. That makes one request, and raises a `FailureError` if it brings no result."""

        def attempt() -> T:
            time.sleep(self._seconds_to_turn())
            with self._allowing_for_a_restart():
                return send()

        with self._outcome():
            return Retrying(**self._rules())(attempt)

    async def call_together(self, send: Callable[[], Awaitable[T]]) -> T:
        """Does what `call` does, beside other requests. While the service is busy, fewer go at once."""

        async def attempt() -> T:
            async with self._slots:
                await anyio.sleep(self._seconds_to_turn())
                with self._allowing_for_a_restart():
                    return await send()

        with self._outcome():
            result: T = await AsyncRetrying(sleep=anyio.sleep, **self._rules())(attempt)
            return result

    def hold(self, seconds: float) -> None:
        """Sends no request for this long, because the service has asked for that."""
        self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def stop(self, message: str) -> InputError:
        """Returns the error for something that the user has to mend, and sends no more requests for a while."""
        error = InputError(message)
        self._rest(error, _REST_AFTER_STOP_SECONDS)
        return error

    @property
    def is_resting(self) -> bool:
        """Says whether a call would fail without a request."""
        now = time.monotonic()
        return now < self._rests_until or self._next_turn - now > _LONGEST_WAIT_SECONDS

    def _seconds_to_turn(self) -> float:
        """Returns how long the next request has to wait. Raises an error if none may be sent."""
        if self._rest_cause and time.monotonic() < self._rests_until:
            raise self._rest_cause.with_traceback(None)
        wait = self._next_turn - time.monotonic()
        if wait > _LONGEST_WAIT_SECONDS:
            until = datetime.now().astimezone() + timedelta(seconds=wait + 60)
            cause = f"{self._provider.name}'s quota is spent until {until:%Y-%m-%d %H:%M %Z}."
            raise PostponedError(cause, "`serve` goes on then by itself, and so does a later build.")
        return max(0, wait)

    @contextmanager
    def _allowing_for_a_restart(self) -> Iterator[None]:
        """An address that has answered is not wrong, so a 404 from it is taken for a passing failure."""
        try:
            yield
        except SetupError as failure:
            if self._has_answered and failure.may_be_a_restart:
                raise PassingError(str(failure), failure.status) from None
            raise

    def _rules(self) -> dict[str, Any]:
        """Returns tenacity's arguments for one request."""
        first_failure: float | None = None

        def is_out_of_patience(_: RetryCallState) -> bool:
            nonlocal first_failure
            first_failure = first_failure or time.monotonic()
            return time.monotonic() - first_failure > self._patience

        backoff = wait_random_exponential(
            multiplier=_FIRST_BACKOFF_SECONDS, min=_FIRST_BACKOFF_SECONDS / 2, max=_LONGEST_BACKOFF_SECONDS
        )
        return {
            "retry": retry_if_exception_type(PassingError),
            "after": self._slow_down,
            "stop": is_out_of_patience,
            "wait": backoff,
            "reraise": True,
        }

    def _slow_down(self, attempt: RetryCallState) -> None:
        failure = attempt.outcome.exception() if attempt.outcome else None
        if not isinstance(failure, PassingError):
            return
        self.hold(min(failure.wait or 0, timedelta(days=31).total_seconds()))
        self._allow_at_once(self._at_once / 2)
        if attempt.attempt_number > 1:
            self._warn_once("fails for now, so it is asked again for a while.", failure)

    def _warn_once(self, warning: str, failure: FailureError) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s %s %s", self._provider.name, warning, self._said(failure))

    def _allow_at_once(self, number: float) -> None:
        self._at_once = min(self._most_at_once, max(1, number))
        if self._most_at_once > 1:
            self._slots.total_tokens = int(self._at_once)

    @contextmanager
    def _outcome(self) -> Iterator[None]:
        """Notes how a request has ended, and turns its failure into one of the three errors."""
        try:
            yield
        except RefusedError as refusal:
            self._note_answer()
            self._warn_once("refuses some content, which is not sent again.", refusal)
            raise RefusedError(self._said(refusal), refusal.status) from None
        except SetupError as failure:
            raise self._stop_for(failure) from None
        except FailureError as failure:
            raise self._give_up(failure) from failure
        self._note_answer()

    def _note_answer(self) -> None:
        self._has_answered = True
        self._lost_in_a_row = 0
        self._allow_at_once(self._at_once + 1 / self._at_once)

    def _give_up(self, failure: FailureError) -> ExplainedError:
        self._lost_in_a_row += 1
        if isinstance(failure, RejectedError) and not self._has_answered and self._lost_in_a_row >= _MAX_REJECTED:
            return self._stop_for(SetupError(str(failure), failure.status, Fault.REQUEST))
        is_passing = isinstance(failure, PassingError)
        if is_passing:
            self._patience = max(self._patience / 2, min(self._patience, _LEAST_PATIENCE_SECONDS))
        error = PostponedError(f"{self._provider.name} has failed. {self._said(failure)}", TRIED_AGAIN)
        if self._lost_in_a_row >= (_MAX_GIVEN_UP if is_passing else _MAX_UNUSABLE):
            self._rest(error, _REST_SECONDS)
        return error

    def _stop_for(self, failure: SetupError) -> InputError:
        provider = self._provider
        remedies = {
            Fault.KEY: f"Check {provider.key}.",
            Fault.ACCOUNT: f"Ask the provider, or change {provider.key}.",
            Fault.CREDIT: f"Add credit, or change {provider.key}.",
        }
        remedy = remedies.get(failure.fault, f"Check {failure.setting or provider.address}.")
        return self.stop(f"{provider.name} {failure.fault.value}. {remedy}\nThe server says: {self._said(failure)}")

    def _rest(self, cause: ExplainedError, seconds: float) -> None:
        self._rest_cause = cause
        self._rests_until = time.monotonic() + seconds
        self._lost_in_a_row = 0

    def _said(self, failure: FailureError) -> str:
        """Returns the server's words on one line, without any secret."""
        said = str(failure)
        for secret in self._provider.secrets:
            if len(secret) > 7:  # A shorter one, such as "none", stands in for a key that the server does not need.
                said = said.replace(secret, "[key]")
        said = whole_characters(" ".join(said.split())[:_MAX_CHARACTERS])
        return said if said.endswith((".", "!", "?")) else f"{said}."
