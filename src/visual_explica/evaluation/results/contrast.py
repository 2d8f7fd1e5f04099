"""Sets a model's answers under one control beside its answers to the plain task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from visual_explica.evaluation.controls import controls_of, kept_position
from visual_explica.evaluation.positions import FIRST_POSITION, favorite_position
from visual_explica.evaluation.results.comparisons import SIGNIFICANCE_LEVEL, compare_accuracy
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scoring import scored_answers
from visual_explica.evaluation.tasks import Answered, Control, Task

# A control "changes nothing" if the model keeps this much of its lead over guessing. A difference that is merely not
# significant would say so of every small release.
_MOST_OF_THE_LEAD = 0.75


class Contrast:
    """A model's two runs, on the rows whose replies could be read both times.

    Attributes:
        doubt: Why nothing is concluded, if a run has so many unread replies that the others may not stand for all.
        comparison: The paired difference, corrected for the model's `control_count` controls. None if in doubt.
        first_position: The share of the answers under the control that choose the first position.
        favorite: The position that those answers mostly choose, if there is one.
        plain: The answers to the plain task.
        controlled: The answers under the control, as if they were to the plain task.
    """

    def __init__(
        self, task: Task, control: Control, plain: ScoredRun, controlled: ScoredRun, control_count: int
    ) -> None:
        self._task = task
        self._control = control
        control_task = controls_of(task)[control]
        readable = replace(plain, parsed_replies=[parsed for parsed in plain.parsed_replies if parsed.answer])
        restated = _restated(controlled, control_task, task)

        self.doubt = _unread_note(controlled, "with the control") or _unread_note(plain, "to the plain task")
        self.first_position = controlled.scores.figures.get(FIRST_POSITION)
        self.comparison = None
        self.favorite = None
        if not self.doubt:
            self.comparison = compare_accuracy(task, restated, readable, control_count)
            self.favorite = favorite_position(control_task, scored_answers(controlled.parsed_replies))

        shared_keys = _keys(readable) & _keys(restated)
        self.plain = _answers_to(shared_keys, readable)
        self.controlled = _answers_to(shared_keys, restated)

    @property
    def is_shown_to_differ(self) -> bool:
        comparison = self.comparison
        return comparison is not None and comparison.p is not None and comparison.p < SIGNIFICANCE_LEVEL

    @property
    def is_better(self) -> bool:
        """Says whether the accuracy is higher under the control, however little."""
        return self.comparison is not None and (self.comparison.difference.value or 0) > 0

    @property
    def beats_guessing(self) -> bool:
        """Says whether the model is shown to beat guessing on the plain task."""
        return self._lead(self.plain) > 0

    @cached_property
    def changes_nothing(self) -> bool:
        """Says whether the model keeps most of its lead over guessing.

        With one picture, it is enough that it does for one side, since a model may look only at the left.
        """
        if self.doubt:
            return False
        if self._keeps_lead(self.plain, self.controlled):
            return True
        if self._control is not Control.ONE_PICTURE:
            return False
        for side in (0, 1):
            if self._keeps_lead(self._showing(side, self.plain), self._showing(side, self.controlled)):
                return True
        return False

    def _showing(self, side: int, answers: Sequence[Answered]) -> list[Answered]:
        """Returns the answers to the rows whose picture on that side is the one that the control keeps."""
        return [(row, answer) for row, answer in answers if kept_position(self._task, row) == side]

    def _keeps_lead(self, plain: Sequence[Answered], controlled: Sequence[Answered]) -> bool:
        lead = self._lead(plain)
        return lead > 0 and self._lead(controlled) >= _MOST_OF_THE_LEAD * lead

    def _lead(self, answers: Sequence[Answered]) -> float:
        """Returns how far the accuracy lies above chance and the majority, or 0 if its interval does not."""
        if not answers:
            return 0
        measures = self._task.measure(answers)
        accuracy = measures.figures["accuracy"]
        guessing = max(measures.baselines.get("chance", 0), measures.baselines.get("majority", 0))
        if accuracy.value is None or accuracy.low is None or accuracy.low <= guessing:
            return 0
        return accuracy.value - guessing


def _restated(run: ScoredRun, control_task: Task, task: Task) -> ScoredRun:
    """Returns a control's readable replies. A right one has the plain task's right answer, and a wrong one none."""
    assert task.target
    replies = []
    for parsed in run.parsed_replies:
        if parsed.answer:
            is_right = control_task.is_right(parsed.row, parsed.answer)
            replies.append(replace(parsed, answer=task.target(parsed.row) if is_right else None))
    return replace(run, parsed_replies=replies)


def _keys(run: ScoredRun) -> set[str]:
    return {row["key"] for row, _ in scored_answers(run.parsed_replies)}


def _answers_to(keys: set[str], run: ScoredRun) -> list[Answered]:
    return [(row, answer) for row, answer in scored_answers(run.parsed_replies) if row["key"] in keys]


def _unread_note(run: ScoredRun, which: str) -> str | None:
    scores = run.scores
    if not scores.has_many_unread:
        return None
    return f"Nothing is concluded, since {scores.unread:,} of its {scores.replies:,} replies {which} could not be read."
