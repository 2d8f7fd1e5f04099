"""The one client for models, which `evaluate`, scenes and the judge share. Inspect speaks each provider's API."""

import asyncio
import json
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.model import ChatMessage, GenerateConfig, Model, get_model
from tenacity import RetryError

from visual_explica.core.errors import InputError
from visual_explica.services.completions import Completion
from visual_explica.services.failures import (
    FailureError,
    PassingError,
    UnusableError,
    failure_inside,
    failure_of,
    retry_after,
)
from visual_explica.services.inspect_output import completion_of, latest_call, sent_temperature
from visual_explica.services.policy import Provider, Service

log = logging.getLogger(__name__)

T = TypeVar("T")

_TOP_TOKENS = 5
_CUT_OFF = "The reply was cut off. Raise the server's limit on a reply's length, or name a model that thinks less."
# A reply that has to be whole gets this many tokens, once the server's own limit has cut one off.
_ROOM_TO_THINK = 16_384
# Inspect fails on a response that has an error object in place of its choices, and then keeps none of its words.
# So this holds the body of the current request's response, if that had status 200.
_LATEST_BODY: ContextVar[bytes | None] = ContextVar("latest body")


def open_model(name: str, **options: Any) -> Model:
    """Returns Inspect's model of this name, or raises InputError if it cannot be used."""
    try:
        return get_model(name, memoize=False, **options)
    except (PrerequisiteError, ValueError) as error:
        cause = re.sub(r"\[/?(bold|blue|red)\]", "", str(error))  # Inspect's messages have markup for Rich.
        raise InputError(f"Cannot use the model {name}: {cause}") from error


def provider_of(model: Model, setting: str) -> Provider:
    """Describes a model for messages. `setting` is the setting or the option that names it."""
    api: Any = model.api
    prefix = getattr(api, "service", None) or str(model).partition("/")[0]
    variable = re.sub(r"\W", "_", prefix).upper()
    address = f"{setting}, and {variable}_BASE_URL if you have set it"
    return Provider(str(model), f"{variable}_API_KEY", address, secrets=(api.api_key or "",))


class ModelClient:
    """Asks a model through its `service`, and stops sending the parameters that the server refuses.

    The first request goes alone, so that a wrong key costs only one. `seconds` is the time for one attempt. If
    `needs_whole_replies`, one that is cut off is a failure.

    Attributes:
        takes_temperature: False once the model has turned out to take none.
    """

    def __init__(
        self,
        model: Model,
        service: Service,
        *,
        seconds: float | None,
        max_tokens: int | None = None,
        needs_whole_replies: bool = False,
        is_local: bool = False,
    ) -> None:
        self.takes_temperature = True
        self._model = model
        self._service = service
        self._seconds = seconds
        self._max_tokens = max_tokens
        self._needs_whole_replies = needs_whole_replies
        self._is_local = is_local
        self._limit_name: str | None = "max_tokens"
        self._gives_probabilities = True
        self._first_request_done: anyio.Event | None = None

    async def wait_for_first(self) -> None:
        """Returns once the first request has ended, or at once if it has not begun."""
        if self._first_request_done:
            await self._first_request_done.wait()

    async def ask(
        self,
        messages: Sequence[ChatMessage],
        temperature: float,
        *,
        with_probabilities: bool = False,
        check: Callable[[Completion], None] = lambda _: None,
    ) -> Completion:
        """Returns the reply, or raises what `Service.call` does. `check` may find that a reply is a failure too."""
        await self.wait_for_first()
        first_request_done = self._first_request_done = self._first_request_done or anyio.Event()

        async def send() -> Completion:
            while True:
                parameters = self._parameters(temperature, with_probabilities)
                try:
                    completion = await self._send(messages, parameters)
                    check(completion)
                    return completion
                except FailureError as failure:
                    self._adapt_to(failure, parameters)
                    if (
                        isinstance(failure, PassingError)
                        or self._parameters(temperature, with_probabilities) == parameters
                    ):
                        raise

        try:
            return await self._service.call_together(send)
        finally:
            first_request_done.set()

    def _parameters(self, temperature: float, with_probabilities: bool) -> dict[str, Any]:
        parameters: dict[str, Any] = {}
        if self.takes_temperature:
            parameters["temperature"] = temperature
        if with_probabilities and self._gives_probabilities:
            parameters |= {"logprobs": True, "top_logprobs": _TOP_TOKENS}
        if self._max_tokens and self._limit_name == "max_tokens":
            parameters["max_tokens"] = self._max_tokens
        elif self._max_tokens and self._limit_name:
            parameters["extra_body"] = {self._limit_name: self._max_tokens}
        return parameters

    async def _send(self, messages: Sequence[ChatMessage], parameters: dict[str, Any]) -> Completion:
        _take_over(self._model)
        _LATEST_BODY.set(None)
        try:
            with anyio.fail_after(self._seconds):
                output = await self._model.generate(list(messages), config=GenerateConfig(**parameters, max_retries=0))
        except TimeoutError:
            raise PassingError(f"No reply came within {self._seconds or 0:g} s.") from None
        except Exception as error:  # noqa: BLE001 - each provider has its own exception classes
            raise self._failure_of(error) from None
        call = latest_call()
        completion = completion_of(output, call, is_local=self._is_local)
        if completion.ending == "truncated" and self._needs_whole_replies:
            self._max_tokens = self._max_tokens or _ROOM_TO_THINK
            raise UnusableError(_CUT_OFF)
        temperature = sent_temperature(call, parameters.get("temperature"))
        if temperature is None:
            self.takes_temperature = False
        return replace(completion, temperature=temperature)

    def _failure_of(self, error: Exception) -> FailureError:
        # Inspect wraps a provider's error in one of these.
        is_wrapped = isinstance(error, RuntimeError | RetryError)
        cause = error.__cause__ if is_wrapped and isinstance(error.__cause__, Exception) else error
        code = getattr(cause, "code", None)
        # The provider's own code for an error may be missing from its message.
        said = f"{cause} ({code})" if isinstance(code, str) and code not in str(cause) else str(cause)
        status = getattr(cause, "status_code", None) or code
        if isinstance(status, int) and status >= 300:
            headers = getattr(getattr(cause, "response", None), "headers", None) or {}
            return failure_of(status, said, retry_after(headers.get("Retry-After")))
        body = _LATEST_BODY.get()
        if body is not None:
            with suppress(ValueError, KeyError, TypeError):
                return failure_inside(json.loads(body)["error"])
            return UnusableError(f"Its reply is no chat completion: {body[:80].decode(errors='replace')!r}")
        if self._model.api.should_retry(cause):
            return PassingError(said)
        if self._is_local:
            return UnusableError(f"{type(cause).__name__}: {said}")
        return failure_of(None, said)

    def _adapt_to(self, failure: FailureError, sent: dict[str, Any]) -> None:
        """Changes what is sent from now on, if the server has said that it does not take a parameter."""
        said = str(failure).casefold()
        if failure.status in (400, 403, 422) and "logprob" in said:
            self._gives_probabilities = False
        refuses_zero = failure.status in (400, 422) and sent.get("temperature") == 0
        if (failure.refuses_a_parameter or refuses_zero) and "temperature" in said:
            self.takes_temperature = False
        if failure.refuses_a_parameter and "max_tokens" in said:
            if "max_tokens" in sent:
                self._limit_name = "max_completion_tokens"  # Reasoning models want the limit under this name.
        elif failure.refuses_a_parameter and "max_completion_tokens" in said and self._max_tokens and self._limit_name:
            log.warning("%s takes no limit on a reply's length, so none is applied.", self._model)
            self._limit_name = None
        elif failure.status in (400, 422) and self._needs_whole_replies and self._max_tokens and "token" in said:
            self._limit_name = None  # The model's context is shorter than the room that was asked for.


def _take_over(model: Model) -> None:
    """Has the provider's own library leave the retrying to the policy, and pass on each response's body."""
    client: Any = getattr(model.api, "client", None)
    if hasattr(client, "max_retries"):
        client.max_retries = 0
    hooks = getattr(getattr(client, "_client", None), "event_hooks", {}).get("response")
    if hooks is not None and _note_body not in hooks:
        hooks.append(_note_body)


async def _note_body(response: Any) -> None:
    is_stream = "event-stream" in response.headers.get("Content-Type", "")
    if response.status_code == 200 and not is_stream:
        _LATEST_BODY.set(await response.aread())


def outside_event_loop(run: Callable[[], T], on_interrupt: Callable[[], None]) -> T:
    """Calls `run`, which starts an event loop. In Jupyter, which runs one already, that takes another thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(run).result()
            except KeyboardInterrupt:
                on_interrupt()
                raise
    return run()
