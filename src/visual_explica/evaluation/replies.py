"""Takes the final answer from a reply."""

import re
from dataclasses import dataclass

from visual_explica.evaluation.questions import Task, options_for

_MARKER = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)
_POSITION_NAMES = ({"a", "left", "first"}, {"b", "right", "second"})


@dataclass(frozen=True)
class Reply:
    """`key` is the row's key in the release. `text` is None if the request failed."""

    key: str
    text: str | None


def final_answer(task: Task, text: str) -> str | None:
    """The line after the last "Answer:", or else the last line. None unless that is exactly an option.

    Case and punctuation aside, nothing is forgiven: "so, I think" is out of format.
    """
    *before, tail = _MARKER.split(text)
    lines = [line for line in tail.splitlines() if re.search(r"[^\W_]", line)] or [""]
    line = lines[0] if before else lines[-1]
    if task is Task.ACCEPTABILITY:
        number = re.fullmatch(r"[^\w-]*([0-9]+(?:[.,][0-9]+)?)\W*", line)
        rating = float(number[1].replace(",", ".")) if number else 0
        return f"{rating:g}" if 1 <= rating <= 10 else None
    word, options = " ".join(re.findall(r"[^\W_]+", line.casefold())), options_for(task)
    if task in (Task.DIRECTION, Task.SHORTCUT):
        return next((option for option, names in zip(options, _POSITION_NAMES, strict=True) if word in names), None)
    return word if word in options else None
