"""What servers mean by the reasons that they give for ending a reply."""

import re
from typing import Literal

Ending = Literal["complete", "truncated", "blocked", "failed"]

# These are in lower case and without punctuation, since providers differ in both.
_COMPLETE = re.compile(
    "(natural)?stop(ped|sequence|word|token|str(ing)?)?|eos(token)?|eot|end(turn|ofturn|oftext)?|complete[d]?|done"
    "|finish(ed)?|normal|ok|success|toolcalls?|tooluse|functioncall|none|null"
)
_TRUNCATED = re.compile("length|max(imum)?(output|new|completion)?tokens?|tokenlimit|context(window|limit)|truncat")
_BLOCKED = re.compile(
    "filter|safety|sensitive|refus|prohibited|blocked|blocklist|recitation|spii|guardrail|moderat|policy|toxic"
)


def ending_of(finish_reason: str) -> Ending:
    """Returns how a reply ended. A reason that is not known, such as "error" or "abort", is a failure."""
    # vLLM gives the token or the text that stopped the reply, such as 151645 or "</s>".
    if re.fullmatch(r"[0-9.]*|<.*>", finish_reason.strip()):
        return "complete"
    # An enum may have been saved with its class, as in "FinishReason.STOP".
    name = re.sub("[^a-z]", "", finish_reason.casefold().rpartition(".")[2]).removeprefix("finishreason")
    if _COMPLETE.fullmatch(name):
        return "complete"
    if _TRUNCATED.search(name):
        return "truncated"
    return "blocked" if _BLOCKED.search(name) else "failed"
