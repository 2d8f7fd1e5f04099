"""What a model has said, and what servers mean by the reasons that they give for ending a reply."""

import re
from dataclasses import dataclass
from typing import Literal

from visual_explica.services.failures import UnusableError

Ending = Literal["complete", "truncated", "blocked"]

# These are in lower case and without punctuation, since providers differ in both.
_COMPLETE = re.compile(
    "(natural)?stop(ped|sequence|word|token|str(ing)?)?|eos(token)?|eot|end(turn|ofturn|oftext)?|complete[d]?|done"
    "|finish(ed)?|normal|ok|success|toolcalls?|tooluse|functioncall|none|null"
)
_TRUNCATED = re.compile("length|max(imum)?(output|new|completion)?tokens?|tokenlimit|context(window|limit)|truncat")
_BLOCKED = re.compile(
    "filter|safety|sensitive|refus|prohibited|blocked|blocklist|recitation|spii|guardrail|moderat|policy|toxic"
)


@dataclass(frozen=True)
class Completion:
    """What a model has said to one request.

    Attributes:
        finish_reason: The server's own word for the `ending`.
        temperature: The temperature that was really sent, if one was.
        snapshot: The model that the server says it ran, or a local model with its revision.
        first_tokens: The first token and then its alternatives, with their log-probabilities, if the server gave any.
    """

    text: str
    ending: Ending
    finish_reason: str
    temperature: float | None = None
    snapshot: str | None = None
    first_tokens: tuple[tuple[str, float], ...] = ()


def served_completion(text: str, finish_reason: str) -> Completion:
    """Returns what a server sent with status 200. Raises `UnusableError` if the reason says so, or if it is empty."""
    ending = _ending_of(finish_reason)
    if ending is None:
        raise UnusableError(f"The reply ended with the finish reason {finish_reason!r}.")
    if ending == "complete" and not text.strip():
        raise UnusableError("The reply was empty.")
    return Completion(text, ending, finish_reason or "stop")


def _ending_of(finish_reason: str) -> Ending | None:
    """Returns how a reply ended, or None for a reason that is not known, such as "error" or "abort"."""
    # vLLM gives the token or the text that stopped the reply, such as 151645 or "</s>".
    if re.fullmatch(r"[0-9.]*|<.*>", finish_reason.strip()):
        return "complete"
    # An enum may have been saved with its class, as in "FinishReason.STOP".
    name = re.sub("[^a-z]", "", finish_reason.casefold().rpartition(".")[2]).removeprefix("finishreason")
    if _COMPLETE.fullmatch(name):
        return "complete"
    if _TRUNCATED.search(name):
        return "truncated"
    return "blocked" if _BLOCKED.search(name) else None
