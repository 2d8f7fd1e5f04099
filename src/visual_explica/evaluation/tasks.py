"""What a recipe says of each of its tasks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from visual_explica.evaluation.reading import Vocabulary, read_carefully
from visual_explica.evaluation.scores import Measures, Scores
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row, Table

# Raise this with any change to how pictures are put together, so that stored replies are not reused.
PROMPTS_VERSION = 1

Answered = tuple[Row, str | None]
"""A row, and what its reply was read as. None is out of format."""

EmbedTexts = Callable[[Sequence[str]], Vectors]


class View(StrEnum):
    """How a row's pictures are shown."""

    SIDE_BY_SIDE = auto()
    SEPARATE = auto()
    HIDDEN = auto()


@dataclass(frozen=True)
class Question:
    """People get the `text`, and a model also the `instruction` on how to reply. `options` may be too many to list."""

    text: str
    instruction: str
    options: tuple[str, ...]

    @property
    def prompt(self) -> str:
        return f"{self.text}\n{self.instruction}"


class Scale(StrEnum):
    """The values say which way is good."""

    SHARE = "From 0 to 1. Higher is better."
    CORRELATION = "From -1 to 1. Higher is better."
    GAP = "From -1 to 1. Nearer to 0 is better."
    YEARS = "In years. Lower is better."


@dataclass(frozen=True)
class ReportSection:
    """Figures that share a table and a plot. `meanings` defines them, by a pattern for their names."""

    name: str
    title: str
    scale: Scale
    meanings: Mapping[str, str]

    def pattern_for(self, figure: str) -> str | None:
        return next((pattern for pattern in self.meanings if re.fullmatch(pattern, figure)), None)


@dataclass(frozen=True, eq=False)
class Task:
    """`ask` takes a row, and whether the answer is wanted at once. `vocabulary` takes a question's options.

    Without a `target`, no answer is right or wrong, and a row may have several. `sections` hold the figures that
    `measure` gives beyond accuracy, and `note` explains their intervals. `texts` are the columns that the question
    quotes. `zero_shot` answers from the vectors of a row's pictures. A control runs only on request. Accuracy is over
    the rows `in_headline`.
    """

    name: str
    table: Table
    view: View
    ask: Callable[[Row, bool], Question]
    vocabulary: Callable[[Sequence[str]], Vocabulary]
    target: Callable[[Row], str] | None
    measure: Callable[[Sequence[Answered]], Measures]
    sections: Sequence[ReportSection] = ()
    note: str = ""
    texts: tuple[str, ...] = ()
    zero_shot: Callable[[Row, Vectors, EmbedTexts], str] | None = None
    temperatures: tuple[float, ...] = (0.0,)
    is_control: bool = False
    in_headline: Callable[[Row], bool] = lambda _: True

    def read(self, text: str, options: Sequence[str]) -> str | None:
        return read_carefully(self.vocabulary(options), text)

    def is_right(self, row: Row, answer: str | None) -> bool:
        return self.target is not None and answer == self.target(row)


@dataclass(frozen=True)
class Summary:
    """`figures` are the numbers in the sentence, by name."""

    sentence: str
    figures: Mapping[str, float]


Overall = Callable[[Mapping[str, Scores]], Summary | None]
"""Sums up one model's scores, which are by their tasks' names."""
