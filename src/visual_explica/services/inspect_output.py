"""Turns what Inspect got from a model into a completion, or into a failure.

Inspect leaves out some of what decides whether a reply is an answer, so the raw request and response are read too.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ContentReasoning, ContentText, ModelCall, ModelOutput

from visual_explica.core.models import model_name
from visual_explica.core.printable import whole_characters
from visual_explica.services.completions import Completion, served_completion
from visual_explica.services.failures import UnusableError, failure_inside, failure_of

_ONLY_REASONING = (
    "The reply holds only reasoning, and no answer. If the server is your own, it may have the wrong reasoning parser."
)


def latest_event() -> ModelEvent | None:
    """Returns Inspect's record of the current task's last request."""
    events = [event for event in transcript().events if isinstance(event, ModelEvent)]
    return events[-1] if events else None


def latest_call() -> ModelCall | None:
    """Returns the current task's last raw exchange with the server, if the provider records one."""
    event = latest_event()
    return event.call if event else None


def completion_of(output: ModelOutput, call: ModelCall | None = None, *, is_local: bool = False) -> Completion:
    """Returns a model's output as a completion, or raises a `FailureError`.

    Inspect sets the model's thoughts aside, so they are put back in front.
    """
    _require_no_error(call)
    if not output.choices:
        raise failure_of(None, output.error or "The reply was empty.")
    parts = output.message.content
    # Redacted reasoning is ciphertext, of which `text` has only the readable summary.
    thoughts = "".join(f"{part.text}\n" for part in parts if isinstance(part, ContentReasoning))
    text = whole_characters(thoughts + output.completion)
    if any(isinstance(part, ContentText) and part.refusal and part.text for part in parts):
        completion = Completion(text, "blocked", "refusal")
    elif is_local and output.stop_reason == "stop":
        completion = Completion(text, "complete", "stop")  # With no server in between, silence is the model's own.
    else:
        completion = served_completion(text, _finish_reason(output, call))
        if completion.ending == "complete" and not output.completion.strip():
            raise UnusableError(_ONLY_REASONING)
    snapshot = whole_characters(model_name(output.model or "")) or None
    return replace(completion, snapshot=snapshot, first_tokens=_first_tokens(output))


def _require_no_error(call: ModelCall | None) -> None:
    """Raises the failure for an error object that a gateway has put into a response."""
    response = _response(call)
    error = response.get("error") or _first_choice(response).get("error")
    if error:
        raise failure_inside(error)


def sent_temperature(call: ModelCall | None, asked: float | None) -> float | None:
    """Returns the temperature in the raw request. Inspect drops it for some reasoning models."""
    if call is None:
        return asked
    # Some providers nest the sampling settings one level down.
    for settings in (call.request, *call.request.values()):
        temperature = settings.get("temperature") if isinstance(settings, dict) else None
        if isinstance(temperature, int | float):
            return float(temperature)
    return None


def _first_tokens(output: ModelOutput) -> tuple[tuple[str, float], ...]:
    """Returns the first token and then its alternatives. LMDeploy's list lacks the token itself, and others' has it."""
    log_probabilities = output.choices[0].logprobs
    first = log_probabilities.content[0] if log_probabilities and log_probabilities.content else None
    if not first or not first.top_logprobs:
        return ()
    others = [(other.token, other.logprob) for other in first.top_logprobs if other.token != first.token]
    return ((first.token, first.logprob), *others)


def _finish_reason(output: ModelOutput, call: ModelCall | None) -> str:
    """Inspect calls every reason that it does not know "unknown", so the server's own word is looked up."""
    choice = _first_choice(_response(call))
    if output.stop_reason == "unknown" and "finish_reason" in choice:
        return str(choice["finish_reason"] or "")
    return output.stop_reason


def _response(call: ModelCall | None) -> Mapping[str, Any]:
    return call.response if call and isinstance(call.response, dict) else {}


def _first_choice(response: Mapping[str, Any]) -> Mapping[str, Any]:
    choices = response.get("choices")
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
