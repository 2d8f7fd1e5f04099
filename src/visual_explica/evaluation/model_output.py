"""Turns what Inspect got from a model into a reply.

Inspect leaves out some of what decides whether a reply is an answer, so the raw request and response are read too.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ContentReasoning, ContentText, ModelCall, ModelOutput

from visual_explica.core.printable import whole_characters
from visual_explica.evaluation.scoring import Outcome, Reply, failed_reply, served_reply

_ONLY_REASONING = (
    "The reply holds only reasoning, and no answer. If the server is your own, it may have the wrong reasoning parser."
)


def latest_call() -> ModelCall | None:
    """Returns the current sample's last raw exchange with the server, if the provider records one."""
    events = [event for event in transcript().events if isinstance(event, ModelEvent)]
    return events[-1].call if events else None


def reply_of(key: str, output: ModelOutput, call: ModelCall | None = None, *, is_local: bool = False) -> Reply:
    """Returns a model's output as a reply. Inspect sets the model's thoughts aside, so they are put back in front."""
    error = error_in(call)
    if error or not output.choices:
        return failed_reply(key, error or whole_characters(output.error or "The reply was empty."))
    parts = output.message.content
    # Redacted reasoning is ciphertext, of which `text` has only the readable summary.
    thoughts = "".join(f"{part.text}\n" for part in parts if isinstance(part, ContentReasoning))
    text = whole_characters(thoughts + output.completion)
    if any(isinstance(part, ContentText) and part.refusal and part.text for part in parts):
        return Reply(key, text, Outcome.BLOCKED, finish_reason="refusal")
    if is_local and output.stop_reason == "stop":  # With no server in between, saying nothing is the model's own doing.
        return Reply(key, text, finish_reason="stop")
    reply = served_reply(key, text, _finish_reason(output, call))
    if thoughts and not output.completion.strip() and not reply.stop and not reply.is_failure:
        return replace(reply, text=None, error=_ONLY_REASONING)
    return reply


def error_in(call: ModelCall | None) -> str | None:
    """Returns the error object that a gateway has put into a response, as text."""
    response = (call.response if call else None) or {}
    error = response.get("error") or _first_choice(response).get("error")
    return whole_characters(f"The server sent an error: {error}") if error else None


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


def _finish_reason(output: ModelOutput, call: ModelCall | None) -> str:
    """Inspect calls every reason that it does not know "unknown", so the server's own word is looked up."""
    choice = _first_choice((call.response if call else None) or {})
    if output.stop_reason == "unknown" and "finish_reason" in choice:
        return str(choice["finish_reason"] or "")
    return output.stop_reason


def _first_choice(response: Mapping[str, Any]) -> Mapping[str, Any]:
    choices = response.get("choices")
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
