"""Scores replies: the paper's metrics, the iconicity gap and the grayscale gap."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from visual_explica.core.pairs import Connective
from visual_explica.core.scores import Scores
from visual_explica.evaluation.bootstrap import Mask, Resampler, Values, figure
from visual_explica.evaluation.questions import Row, Task, options_for, target_for
from visual_explica.evaluation.replies import Reply, final_answer

OUT_OF_FORMAT = "out_of_format"

_Statistics = Iterator[tuple[str, Values]]


def score_replies(task: Task, model: str, rows: Sequence[Row], replies: Sequence[Reply]) -> Scores:
    """A rating may have several replies, which are averaged. Any other row has one."""
    by_key, replied = {row["key"]: row for row in rows}, {reply.key for reply in replies}
    answers = [(by_key[r.key], final_answer(task, r.text)) for r in replies if r.key in by_key and r.text is not None]
    scores = Scores(
        task=task.value,
        model=model,
        answered=len(answers),
        out_of_format=sum(answer is None for _, answer in answers),
        failed=sum(reply.text is None for reply in replies if reply.key in by_key),
        missing_ids=sorted(by_key.keys() - replied),
        unknown_ids=sorted(replied - by_key.keys()),
    )
    if task is Task.ACCEPTABILITY:
        _add_ratings(scores, [(row, float(answer)) for row, answer in answers if answer])
    elif answers:
        _Choices(task, answers).add_to(scores)
    return scores


class _Choices:
    def __init__(self, task: Task, answers: Sequence[tuple[Row, str | None]]) -> None:
        self._task = task
        self._rows = [row for row, _ in answers]
        self._given = np.array([answer or OUT_OF_FORMAT for _, answer in answers])
        self._targets = np.array([target_for(task, row) for row in self._rows])
        self._resampler = Resampler([row["pair_id"] for row in self._rows])
        self._all = np.ones(len(answers), bool)
        # Where the two orders disagree on the earlier event, no consistent model can get both right.
        self._consistent = self._is("earlier_agrees", True)
        self._headline = self._consistent if task in (Task.DIRECTION, Task.SHORTCUT) else self._all

    def add_to(self, scores: Scores) -> None:
        options, targets = options_for(self._task), self._targets[self._headline]
        scores.figures = {name: figure(statistic) for name, statistic in self._statistics()}
        scores.accuracy = scores.figures["accuracy"].value
        scores.baselines = {"chance": 1 / len(options)}
        if len(targets):
            scores.baselines["majority"] = max(Counter(targets).values()) / len(targets)
        scores.counts = {"in_headline": len(targets)}
        scores.confusion = {
            target: {
                given: int(((self._targets == target) & (self._given == given)).sum())
                for given in (*options, OUT_OF_FORMAT)
            }
            for target in options
        }

    def _statistics(self) -> _Statistics:
        yield "accuracy", self._accuracy(self._headline)
        if self._headline is self._consistent:
            yield "accuracy_all_items", self._accuracy(self._all)
        if self._task is Task.RELATION:
            for relation in options_for(self._task):
                yield f"accuracy_{relation}", self._accuracy(self._is("relation", relation))
        for connective in Connective:
            yield f"accuracy_{connective}", self._accuracy(self._headline & self._is("connective", connective))
        if options_for(self._task) == tuple(Connective):
            for connective in Connective:
                yield f"f1_{connective}", self._resampler.f1(self._given == connective, self._targets == connective)
        yield from self._gap("iconicity_gap", "direction", "iconic", "anti_iconic", self._all)
        if self._task is Task.SHORTCUT:
            yield from self._grayscale()

    def _grayscale(self) -> _Statistics:
        for condition in ("color", "earlier_gray", "later_gray"):
            yield f"accuracy_{condition}", self._accuracy(self._consistent & self._is("condition", condition))
        color = self._is("condition", "color")
        yield "color_to_gray_drop", self._accuracy(self._consistent & color) - self._accuracy(self._consistent & ~color)
        yield from self._gap("grayscale_gap", "condition", "earlier_gray", "later_gray", self._all)
        for direction in ("iconic", "anti_iconic"):
            among = self._is("direction", direction)
            yield from self._gap(f"grayscale_gap_{direction}", "condition", "earlier_gray", "later_gray", among)

    def _gap(self, name: str, column: str, first: str, second: str, among: Mask) -> _Statistics:
        for suffix, rows in (("", among & self._consistent), ("_all_items", among)):
            yield (
                name + suffix,
                self._accuracy(rows & self._is(column, first)) - self._accuracy(rows & self._is(column, second)),
            )

    def _accuracy(self, among: Mask) -> Values:
        return self._resampler.mean(self._given == self._targets, among)

    def _is(self, column: str, value: object) -> Mask:
        return np.array([row[column] == value for row in self._rows])


def _add_ratings(scores: Scores, ratings: Sequence[tuple[Row, float]]) -> None:
    """A reply out of format is no rating, so it is counted and left out."""
    if not ratings:
        return
    given = defaultdict(list)
    for row, rating in ratings:
        given[row["key"]].append(rating)
    rows = list({row["key"]: row for row, _ in ratings}.values())
    model = _min_max(np.array([fmean(given[row["key"]]) for row in rows]))
    human = _min_max(np.array([row[f"rating_{row['connective']}"] for row in rows], float))
    resampler, rated = Resampler([row["pair_id"] for row in rows]), np.isfinite(human)

    scores.figures = {"pearson": figure(resampler.pearson(model, human, rated))}
    for connective in Connective:
        among = np.array([row["connective"] == connective for row in rows])
        scores.figures[f"pearson_{connective}"] = figure(resampler.pearson(model, human, among & rated))
        scores.ratings[connective.value] = {"people": human[among & rated].tolist(), "model": model[among].tolist()}
    first, third = np.percentile(model, [25, 75])
    outliers = [row for row, rating in zip(rows, model, strict=True) if rating < first - 1.5 * (third - first)]
    scores.counts = {
        "rated_items": len(rows),
        "low_outliers": len(outliers),
        "low_outliers_socially_challenging": sum(row["socially_challenging"] for row in outliers),
    }


def _min_max(values: Values) -> Values:
    known = values[np.isfinite(values)]
    return (values - known.min()) / (np.ptp(known) or 1) if len(known) else values
