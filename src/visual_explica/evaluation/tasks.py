"""The records with which a recipe defines its tasks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from visual_explica.evaluation.reading.rules import read_carefully
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Measures, Scores
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row, Shown, Table

# Raise this with any change to how pictures are put together, so that stored replies are not reused.
PROMPTS_VERSION = 1

# A row may have this cell, which then seeds the order of its options. No column of a release can have such a name.
OPTIONS_SEED = "options seed"

Answered = tuple[Row, str | None]
"""A row, and the answer that was read from a reply to it. The answer is None if the reply is out of format."""

EmbedTexts = Callable[[Sequence[str]], Vectors]
"""Returns a vector for each text, from the encoder that embeds the pictures."""

Showing = Mapping[str, Sequence[Shown | None]]
"""The pictures that are shown for each row, by its key. None stands for a picture that is withheld."""


class Control(StrEnum):
    """A control changes one thing about a task's question, to tell why a model scores as it does."""

    NO_PICTURES = auto()
    ONE_PICTURE = auto()
    OTHER_PARTNER = auto()
    ASK_LATER = auto()
    STACKED = auto()
    SEPARATE = auto()


class View(StrEnum):
    """A view is how a row's pictures are shown: joined into one picture, one by one, or not at all."""

    SIDE_BY_SIDE = auto()
    STACKED = auto()
    SEPARATE = auto()
    HIDDEN = auto()


@dataclass(frozen=True)
class Question:
    """A question is what a task asks about one row.

    People get only the `text`. A model also gets the `instruction` on how to reply. `options` are the possible
    answers, and are empty if there are too many to list.
    """

    text: str
    instruction: str
    options: tuple[str, ...]

    @property
    def prompt(self) -> str:
        """Returns the text and the instruction, as a model gets them."""
        return f"{self.text}\n{self.instruction}"


class Scale(StrEnum):
    """A scale is the range of a figure. Its value is the caption that says which direction is better."""

    SHARE = "From 0 to 1. Higher is better."
    CORRELATION = "From -1 to 1. Higher is better."
    GAP = "From -1 to 1. Nearer to 0 is better."
    POSITION = "From 0 to 1."
    YEARS = "In years. Lower is better."


@dataclass(frozen=True)
class ReportSection:
    """A report section is a set of figures that share a table and a plot.

    `meanings` maps a regular expression for figures' names to the definition of those figures. `labels` maps one to the
    words that a reader sees in place of the name, in which \\1 stands for its first group.
    """

    name: str
    title: str
    scale: Scale
    meanings: Mapping[str, str]
    labels: Mapping[str, str] = field(default_factory=dict)

    def label_for(self, figure: str) -> str:
        """Returns a figure's name in words."""
        label = figure
        for pattern, template in self.labels.items():
            found = re.fullmatch(pattern, figure)
            if found:
                label = found.expand(template)
                break
        return label[0].upper() + label[1:].replace("_", " ")

    def pattern_for(self, figure: str) -> str | None:
        """Returns the first key of `meanings` that matches a figure's name, or None if the figure is not in here."""
        for pattern in self.meanings:
            if re.fullmatch(pattern, figure):
                return pattern
        return None


@dataclass(frozen=True, eq=False)
class Task:
    """A task says what is asked about each row of a table, and how the answers are scored.

    Attributes:
        ask: Returns the question for a row. Its second argument says whether the answer is wanted at once.
        vocabulary: Returns what counts as an answer, given a question's options.
        target: Returns a row's right answer. Without it, no answer is right or wrong, and a row may have several.
        measure: Computes the task's figures from answers.
        peoples_rating: Returns the rating with which a model's rating of a row is compared, if the row has one.
        sections: Hold the figures that `measure` gives beyond accuracy.
        note: Explains the confidence intervals of those figures.
        texts: The columns that the question quotes.
        zero_shot: Answers a row from the vectors of its pictures.
        temperatures: A model is asked each question once at each of these.
        is_control: A control runs only on request.
        in_headline: Says whether a row counts towards accuracy.
        position: Says where a row's right answer stands, so that a limit can keep those positions balanced. It is
            not needed where each group of rows is balanced in itself.
        position_of: Returns the position that an answer to a row chooses, from 0, if answers choose one.
        captions: Returns a caption for each of a row's pictures, given the rows of images.parquet by their ids.
        reworded: The task as the controls that need other words ask it. Only a task with two pictures has these.
        pictures_are_related: Says whether the answer lies in how the two pictures belong together.
        is_grounding: Says whether the task tests that a model sees what the pictures show.
        showing: Chooses other pictures than the rows' own, given all the table's rows.
        reshuffled: Returns the cells with which a row's options or pictures stand in another order, given a seed.
        gives_away: The tasks whose answers for a picture can be told from this task's texts.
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
    position: Callable[[Row], str] = lambda _: ""
    position_of: Callable[[Row, str], int] | None = None
    captions: Callable[[Row, Mapping[str, Row]], Sequence[str]] = lambda _row, _images: ()
    reworded: Mapping[Control, "Task"] = field(default_factory=dict)
    pictures_are_related: bool = False
    is_grounding: bool = False
    showing: Callable[[Sequence[Row]], Showing] | None = None
    peoples_rating: Callable[[Row], float | None] | None = None
    reshuffled: Callable[[Row, str], Row] = lambda _row, _seed: {}
    gives_away: tuple[str, ...] = ()

    def read(self, text: str, options: Sequence[str]) -> str | None:
        """Returns the answer in a reply to a question with these options, or None if it has none."""
        return read_carefully(self.vocabulary(options), text)

    def is_right(self, row: Row, answer: str | None) -> bool:
        """Returns whether this is the row's right answer. In a task without a `target`, it never is."""
        return self.target is not None and answer == self.target(row)


@dataclass(frozen=True)
class Summary:
    """A summary is one model's overall score, as a sentence. `figures` has the numbers in the sentence, by name."""

    sentence: str
    figures: Mapping[str, float]


Overall = Callable[[Mapping[str, Scores]], Summary | None]
"""Sums up one model's scores, which it is given by task name."""
