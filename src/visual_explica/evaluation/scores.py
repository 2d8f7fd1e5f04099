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

Kind = Literal["model", "people", "baseline"]


class Measures(BaseModel):
    """`confusion` counts answers by right answer. `ratings` has people's and the model's by label, scaled to 0-1.

    `errors` are those of the years that were given.
    """

    accuracy: float | None = None
    figures: dict[str, Figure] = {}
    baselines: dict[str, float] = {}
    counts: dict[str, int] = {}
    confusion: dict[str, dict[str, int]] = {}
    ratings: dict[str, dict[str, list[float]]] = {}
    errors: list[int] = []
    _statistics: dict[str, Statistic] = PrivateAttr({})

    @classmethod
    def of(cls, statistics: Iterable[tuple[str, Statistic]], **baselines: float) -> Self:
        named = dict(statistics)
        figures = {name: statistic.figure() for name, statistic in named.items()}
        measures = cls(accuracy=figures.get("accuracy", Figure(value=None)).value, figures=figures, baselines=baselines)
        measures._statistics = named
        return measures

    def statistic(self, name: str) -> Statistic:
        return self._statistics[name]


class Scores(Measures):
    """`answered` replies are scored, those `out_of_format` as wrong. They cover `items` of the task's `total` rows.

    Requests that `failed`, and replies that were `blocked` or `truncated` before any answer, are not scored.
    `verified` has the same measures on the rows that most people got right.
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        return self.items == self.total

    @property
    def unread(self) -> int:
        return self.out_of_format + self.blocked + self.truncated


class Choices:
    """Answers to questions that have one right option."""

    def __init__(
        self, answers: Sequence[tuple[Row, str | None]], target: Callable[[Row], str], resampler: Resampler
    ) -> None:
        self._rows = [row for row, _ in answers]
        self._given = np.array([answer or OUT_OF_FORMAT for _, answer in answers])
        self._targets = np.array([target(row) for row in self._rows])
        self._resampler = resampler
        self.all = np.ones(len(answers), bool)

    def where(self, column: str, value: object) -> Mask:
        return np.array([row[column] == value for row in self._rows])

    def accuracy(self, among: Mask) -> Statistic:
        return self._resampler.mean(self._given == self._targets, among)

    def f1(self, option: str) -> Statistic:
        return self._resampler.f1(self._given == option, self._targets == option)

    def measures(self, options: Sequence[str], headline: Mask, more: Iterable[tuple[str, Statistic]]) -> Measures:
        """Accuracy and its baselines are over the rows in `headline`."""
        targets, confusion = self._targets[headline], Counter(zip(self._targets, self._given, strict=True))
        majority = {"majority": max(Counter(targets).values()) / len(targets)} if len(targets) else {}
        measures = Measures.of([("accuracy", self.accuracy(headline)), *more], chance=1 / len(options), **majority)
        measures.counts = {"in_headline": len(targets)}
        measures.confusion = {
            right: {given: confusion[right, given] for given in (*options, OUT_OF_FORMAT)} for right in options
        }
        return measures
