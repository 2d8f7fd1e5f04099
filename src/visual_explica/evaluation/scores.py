"""How a model, or people, did on one task. The records are a stored format: add fields, never change them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, PrivateAttr, computed_field

from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import Mask, Resampler, Statistic
from visual_explica.release.tables import Row

OUT_OF_FORMAT = "out_of_format"
# A few replies are always unread. More than this share says that a setting is wrong.
_MANY_UNREAD = 0.1

Kind = Literal["model", "people", "baseline"]
"""Who gave a run's replies."""


class Measures(BaseModel):
    """Measures are what a task computes from a set of answers.

    Attributes:
        chance_levels: What the figures that have a chance level of their own come to without any skill or bias.
        majority_levels: What such figures come to for the majority baseline, which always gives one answer.
        confusion: How often each answer was given, by the right answer and then by the given one.
        ratings: People's ratings and the model's, by label, scaled to run from 0 to 1.
        errors: How many years off each answer was, for the replies that gave a year.
    """

    accuracy: float | None = None
    figures: dict[str, Figure] = {}
    baselines: dict[str, float] = {}
    chance_levels: dict[str, float] = {}
    majority_levels: dict[str, float] = {}
    counts: dict[str, int] = {}
    confusion: dict[str, dict[str, int]] = {}
    ratings: dict[str, dict[str, list[float]]] = {}
    errors: list[int] = []
    _statistics: dict[str, Statistic] = PrivateAttr({})

    @classmethod
    def of(cls, statistics: Iterable[tuple[str, Statistic]], **baselines: float) -> Self:
        """Returns measures that have a figure for each named statistic."""
        by_name = dict(statistics)
        figures = {name: statistic.figure() for name, statistic in by_name.items()}
        accuracy = figures["accuracy"].value if "accuracy" in figures else None
        measures = cls(accuracy=accuracy, figures=figures, baselines=baselines)
        measures._statistics = by_name
        return measures

    def add(self, name: str, statistic: Statistic, *, chance: float, majority: float) -> None:
        """Adds a figure that has baselines of its own."""
        self.figures[name] = statistic.figure()
        self.chance_levels[name] = chance
        self.majority_levels[name] = majority
        self._statistics[name] = statistic

    def is_repeat(self, name: str) -> bool:
        """Says whether a figure is one on all items that equals its twin, because no item was left out of that."""
        return name.endswith("_all_items") and self.figures[name] == self.figures.get(name.removesuffix("_all_items"))

    def majority_level(self, name: str) -> float | None:
        """Returns what a figure comes to for the majority baseline, or None if that is not known."""
        return self.baselines.get("majority") if name == "accuracy" else self.majority_levels.get(name)

    def statistic(self, name: str) -> Statistic:
        """Returns the statistic behind a figure, with its bootstrap resamples. Only measures from `of` have them."""
        return self._statistics[name]


class Scores(Measures):
    """Scores are one run's measures on a task, with counts of what became of its requests.

    Attributes:
        answered: The number of replies that are scored.
        out_of_format: How many of those have no answer, and so count as wrong.
        failed: The number of requests that failed. They are not scored.
        blocked: The number of replies that a filter blocked. They are not scored.
        truncated: The number of replies that were cut off before any answer. They are not scored.
        items: The number of rows that the scored replies cover.
        total: The number of rows that the task has.
        verified: The same measures on the rows that most people got right.
        temperature_applied: False if the model takes no temperature. None if that is not known.
        draft: Whether the release is a draft.
    """

    task: str
    model: str
    answered: int
    out_of_format: int
    failed: int
    missing_ids: list[str]
    unknown_ids: list[str]
    kind: Kind = "model"
    prompt: str | None = None
    accuracy_strict: float | None = None
    blocked: int = 0
    truncated: int = 0
    items: int = 0
    total: int = 0
    verified: Measures | None = None
    temperature_applied: bool | None = None
    draft: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """Returns whether every row has a scored reply."""
        return self.items == self.total

    @property
    def unread(self) -> int:
        """Returns the number of replies from which no answer could be read."""
        return self.out_of_format + self.blocked + self.truncated

    @property
    def replies(self) -> int:
        """Returns the number of replies that arrived, whether or not they could be read."""
        return self.answered + self.blocked + self.truncated

    @property
    def has_many_unread(self) -> bool:
        """Returns whether so many replies are unread that the figures say more of those than of the task."""
        return self.unread > _MANY_UNREAD * self.replies


class Choices:
    """Computes statistics on answers to questions that have one right option.

    A mask selects among the answers, and `all` is the mask that selects every one.
    """

    def __init__(
        self, answers: Sequence[tuple[Row, str | None]], target: Callable[[Row], str], resampler: Resampler
    ) -> None:
        self._rows = [row for row, _ in answers]
        self._given = np.array([answer or OUT_OF_FORMAT for _, answer in answers])
        self._targets = np.array([target(row) for row in self._rows])
        self._resampler = resampler
        self.all = np.ones(len(answers), bool)

    def where(self, column: str, value: object) -> Mask:
        """Returns the mask of the answers whose row has this value in this column."""
        return np.array([row[column] == value for row in self._rows])

    def accuracy(self, among: Mask) -> Statistic:
        """Returns the share of the selected answers that are right."""
        return self._resampler.mean(self._given == self._targets, among)

    def f1(self, option: str) -> Statistic:
        """Returns the F1 score of one option, over all answers."""
        return self._resampler.f1(self._given == option, self._targets == option)

    def measures(self, options: Sequence[str], headline: Mask, more: Iterable[tuple[str, Statistic]]) -> Measures:
        """Returns accuracy, its baselines, the confusion matrix and the statistics in `more`.

        Accuracy and its baselines cover only the answers that `headline` selects.
        """
        headline_targets = self._targets[headline]
        baselines = {"chance": 1 / len(options)}
        if len(headline_targets) > 0:
            baselines["majority"] = max(Counter(headline_targets).values()) / len(headline_targets)
        measures = Measures.of([("accuracy", self.accuracy(headline)), *more], **baselines)
        measures.counts = {"in_headline": len(headline_targets)}
        measures.confusion = self._confusion(options)
        return measures

    def _confusion(self, options: Sequence[str]) -> dict[str, dict[str, int]]:
        counts = Counter(zip(self._targets, self._given, strict=True))
        confusion = {}
        for right in options:
            confusion[right] = {given: counts[right, given] for given in (*options, OUT_OF_FORMAT)}
        return confusion
