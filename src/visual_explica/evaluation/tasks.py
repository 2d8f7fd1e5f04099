"""What a recipe says of each of its tasks, and the plain ways to read a reply."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from visual_explica.evaluation.scores import Measures, Scores
from visual_explica.release.tables import Row, Table

# Raise this with any change to a prompt, so that old logs are not resumed.
PROMPTS_VERSION = 1

_MARKER = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)

Answered = tuple[Row, str | None]
"""A row, and what its reply was read as. None is out of format."""


class View(StrEnum):
    """How a row's pictures are shown."""

    SIDE_BY_SIDE = auto()
    SEPARATE = auto()
    HIDDEN = auto()


@dataclass(frozen=True)
class Question:
    """It has no `options` if they are too many to list."""

    prompt: str
    options: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Task:
    """`ask` takes a row, and whether the answer is wanted at once. `read` takes a reply and the options.

    Without a `target`, no answer is right or wrong, and a row may have several. `split` names a column and its values,
    for each of which `measure` gives an `accuracy_VALUE`. `note` explains the figures. A control runs only on request.
    """

    name: str
    table: Table
    view: View
    ask: Callable[[Row, bool], Question]
    read: Callable[[str, Sequence[str]], str | None]
    target: Callable[[Row], str] | None
    measure: Callable[[Sequence[Answered]], Measures]
    split: tuple[str, Sequence[str]]
    note: str
    temperatures: tuple[float, ...] = (0.0,)
    is_control: bool = False


Overall = Callable[[Mapping[str, Scores]], str | None]
"""Sums up one model's scores, by their tasks' names, in a sentence."""


@dataclass(frozen=True)
class Reply:
    """`key` is the row's key in the release. `text` is None if the request failed."""

    key: str
    text: str | None


def score_replies(task: Task, model: str, rows: Sequence[Row], replies: Sequence[Reply]) -> Scores:
    by_key, replied = {row["key"]: row for row in rows}, {reply.key for reply in replies}
    texts = [(by_key[each.key], each.text) for each in replies if each.key in by_key and each.text is not None]
    answers = [(row, task.read(text, task.ask(row, False).options)) for row, text in texts]
    return Scores(
        task=task.name,
        model=model,
        answered=len(answers),
        out_of_format=sum(answer is None for _, answer in answers),
        failed=sum(reply.text is None for reply in replies if reply.key in by_key),
        missing_ids=sorted(by_key.keys() - replied),
        unknown_ids=sorted(replied - by_key.keys()),
        **dict(task.measure(answers) if answers else Measures()),
    )


def read_option(options: Mapping[str, Collection[str]], text: str) -> str | None:
    """`options` has the other names of each. Case and punctuation aside, "so, I think" is out of format."""
    word = words_of(final_line(text))
    return next((option for option, names in options.items() if word == option or word in names), None)


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def read_number(low: float, high: float, text: str) -> str | None:
    found = re.fullmatch(r"[^\w-]*([0-9]+(?:[.,][0-9]+)?)\W*", final_line(text))
    return f"{number:g}" if found and low <= (number := float(found[1].replace(",", "."))) <= high else None


def final_line(text: str) -> str:
    """The line after the last "Answer:", or else the last line."""
    *before, tail = _MARKER.split(text)
    lines = [line for line in tail.splitlines() if re.search(r"[^\W_]", line)] or [""]
    return lines[0] if before else lines[-1]
