"""Says why a model scores as it does, from its answers to a task and to that task's controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.evaluation.controls import TITLES, controls_of, kept_position
from visual_explica.evaluation.positions import FIRST_POSITION, favorite_answer, favorite_in_list, favorite_position
from visual_explica.evaluation.results.comparisons import SIGNIFICANCE_LEVEL, compare_accuracy
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scoring import scored_answers
from visual_explica.evaluation.tasks import Answered, Control, Task

# A control "changes nothing" if the model keeps this much of its lead over guessing. A difference that is merely not
# significant would say so of every small release.
_MOST_OF_THE_LEAD = 0.75

_IF_WORSE = {
    Control.NO_PICTURES: "It needs the pictures.",
    Control.ONE_PICTURE: "It needs both pictures.",
    Control.OTHER_PARTNER: "It relates the two pictures to each other.",
}
_IF_DIFFERENT = {
    Control.ASK_LATER: "The wording matters",
    Control.STACKED: "The layout matters",
    Control.SEPARATE: "The layout matters",
}
_IF_UNCHANGED = {
    Control.NO_PICTURES: "The question alone gives it the answer.",
    Control.ONE_PICTURE: "A single picture gives it the answer.",
    Control.OTHER_PARTNER: "It does as well with a stranger's picture, so it need not relate the two.",
}


@dataclass(frozen=True)
class ControlResult:
    """One run's accuracy under a control and without it, on the rows that it answered both times."""

    model: str
    control: Control
    plain: Figure
    controlled: Figure
    difference: Figure
    first_position: Figure | None
    meaning: str


@dataclass(frozen=True)
class Diagnosis:
    """What the controls of one task show. Each of the `faults` is a few sentences that start with a model's name."""

    task: Task
    results: Sequence[ControlResult]
    faults: Sequence[str]

    def table(self) -> PrintedTable:
        header = ["model", "control", "plain", "with the control", "difference", "first position share", "meaning"]
        rows: list[list[Cell]] = [
            [
                result.model,
                TITLES[result.control],
                result.plain,
                result.controlled,
                result.difference,
                result.first_position,
                result.meaning,
            ]
            for result in self.results
        ]
        caption = (
            f"Controls on {self.task.name}: accuracy on the n items whose replies were read both ways, and the paired "
            "difference. Its 95% interval has Bonferroni's correction for the model's number of controls."
        )
        return PrintedTable(f"{self.task.name}-controls", caption, header, rows)

    def lines(self) -> list[str]:
        lines = []
        for result in self.results:
            figures = f"accuracy {result.controlled.point}, a difference of {result.difference}. "
            if result.difference.value is None:
                figures = ""
            lines.append(f"{result.model}, {self.task.name}, {TITLES[result.control]}: {figures}{result.meaning}")
        return lines


def diagnose(task: Task, runs: Sequence[ScoredRun], controlled: Mapping[Control, Sequence[ScoredRun]]) -> Diagnosis:
    """Sets each model's run beside its runs under the controls."""
    results: list[ControlResult] = []
    faults: list[str] = []
    for plain in runs:
        if plain.scores.kind != "model":
            continue
        partners = {control: _same_model(plain, candidates) for control, candidates in controlled.items()}
        model = _Model(task, plain, {control: run for control, run in partners.items() if run})
        results += model.results()
        faults += [f"{plain.scores.model}, on {task.name}: {fault}" for fault in model.faults()]
    return Diagnosis(task, results, faults)


def _same_model(plain: ScoredRun, candidates: Sequence[ScoredRun]) -> ScoredRun | None:
    """Returns the longest run that had the same model, wording and limit on tokens."""

    def settings(scored: ScoredRun) -> tuple[object, ...] | None:
        return (scored.run.source, scored.run.prompt, scored.run.max_tokens) if scored.run else None

    matching = [run for run in candidates if run.run and settings(run) == settings(plain)]
    return max(matching, key=lambda run: run.scores.items, default=None)


class _Contrast:
    """A model's answers with a control and without. A control's right answer is restated as the plain task's.

    Only the rows whose replies could be read both times are compared. If a run has many that could not, those that are
    left may not stand for all, and `doubt` says that nothing is concluded.
    """

    def __init__(self, task: Task, control: Control, plain: ScoredRun, controlled: ScoredRun, count: int) -> None:
        assert task.target
        asked = controls_of(task)[control]
        restated = [
            replace(parsed, answer=task.target(parsed.row) if asked.is_right(parsed.row, parsed.answer) else None)
            for parsed in controlled.parsed_replies
            if parsed.answer
        ]
        self.doubt = _unread_note(controlled, "with the control") or _unread_note(plain, "to the plain task")
        plain = replace(plain, parsed_replies=[parsed for parsed in plain.parsed_replies if parsed.answer])
        self._task = task
        self._control = control
        self.comparison = compare_accuracy(task, replace(controlled, parsed_replies=restated), plain, count)
        if self.doubt:
            self.comparison = None
        self.first_position = controlled.scores.figures.get(FIRST_POSITION)
        self.favorite = None if self.doubt else favorite_position(asked, scored_answers(controlled.parsed_replies))
        plain_answers = scored_answers(plain.parsed_replies)
        control_answers = scored_answers(restated)
        shared = {row["key"] for row, _ in plain_answers} & {row["key"] for row, _ in control_answers}
        self.plain = [(row, answer) for row, answer in plain_answers if row["key"] in shared]
        self.controlled = [(row, answer) for row, answer in control_answers if row["key"] in shared]

    @property
    def direction(self) -> int:
        """Returns 1 if the control is shown to help, -1 if it is shown to harm, and otherwise 0."""
        if self.comparison is None or self.comparison.p is None or self.comparison.p >= SIGNIFICANCE_LEVEL:
            return 0
        return 1 if (self.comparison.difference.value or 0) > 0 else -1

    @cached_property
    def changes_nothing(self) -> bool:
        """With one picture, that may hold for one side alone: a model may look only at the left."""
        if self.doubt:
            return False
        if self._keeps_lead(self.plain, self.controlled):
            return True
        if self._control is not Control.ONE_PICTURE:
            return False
        return any(self._keeps_lead(self._side(self.plain, side), self._side(self.controlled, side)) for side in (0, 1))

    def _side(self, answers: Sequence[Answered], side: int) -> list[Answered]:
        return [(row, answer) for row, answer in answers if kept_position(self._task, row) == side]

    def _keeps_lead(self, plain: Sequence[Answered], controlled: Sequence[Answered]) -> bool:
        lead = _lead(self._task, plain)
        return lead > 0 and _lead(self._task, controlled) >= _MOST_OF_THE_LEAD * lead


def _unread_note(run: ScoredRun, which: str) -> str | None:
    scores = run.scores
    if not scores.has_many_unread:
        return None
    return f"Nothing is concluded, since {scores.unread:,} of its {scores.replies:,} replies {which} could not be read."


def _lead(task: Task, answers: Sequence[Answered]) -> float:
    """Returns how far the accuracy lies above chance and the majority, or 0 if its interval does not."""
    if not answers:
        return 0
    measures = task.measure(answers)
    accuracy = measures.figures["accuracy"]
    guessing = max(measures.baselines.get("chance", 0), measures.baselines.get("majority", 0))
    if accuracy.value is None or accuracy.low is None or accuracy.low <= guessing:
        return 0
    return accuracy.value - guessing


class _Model:
    """One model's run on a task, with its runs under the controls."""

    def __init__(self, task: Task, plain: ScoredRun, controlled: Mapping[Control, ScoredRun]) -> None:
        self._task = task
        self._name = plain.scores.model
        self._favorite = favorite_position(task, scored_answers(plain.parsed_replies))
        self._answer = favorite_answer(task, scored_answers(plain.parsed_replies))
        self._scores = plain.scores
        self._listed = favorite_in_list(task, scored_answers(plain.parsed_replies))
        self._contrasts = {
            control: _Contrast(task, control, plain, run, len(controlled)) for control, run in controlled.items()
        }

    def results(self) -> list[ControlResult]:
        results = []
        undefined = Figure(value=None)
        for control, contrast in self._contrasts.items():
            if contrast.doubt:
                results.append(
                    ControlResult(self._name, control, undefined, undefined, undefined, None, contrast.doubt)
                )
            elif contrast.comparison:
                result = ControlResult(
                    model=self._name,
                    control=control,
                    plain=self._task.measure(contrast.plain).figures["accuracy"],
                    controlled=self._task.measure(contrast.controlled).figures["accuracy"],
                    difference=contrast.comparison.difference,
                    first_position=contrast.first_position,
                    meaning=self._meaning(control, contrast),
                )
                results.append(result)
        return results

    def faults(self) -> list[str]:
        faults = []
        if self._scores.has_many_unread:
            faults.append(
                f"No answer could be read from {self._scores.unread:,} of its {self._scores.replies:,} replies."
            )
        if self._answer:
            faults.append(f"It mostly gives one answer, whatever it is shown. {self._answer}")
        elif self._favorite:
            faults.append(f"{self._position_fault() or self._unexplained_position()} {self._favorite}")
        elif self._listed:
            faults.append(f"It mostly answers by the order in which the options are listed. {self._listed}")
        unchanged = {control for control in _IF_UNCHANGED if self._changes_nothing(control)}
        if Control.NO_PICTURES in unchanged:
            faults.append(_IF_UNCHANGED[Control.NO_PICTURES])
        elif self._looks_at_one_picture(unchanged):
            faults.append("It looks at a single picture, and does not relate the two.")
        for control in _IF_DIFFERENT:
            contrast = self._contrasts.get(control)
            if contrast and contrast.direction and not (self._favorite or self._answer):
                faults.append(self._meaning(control, contrast))
        return faults

    def _changes_nothing(self, control: Control) -> bool:
        return control in self._contrasts and self._contrasts[control].changes_nothing

    def _looks_at_one_picture(self, unchanged: set[Control]) -> bool:
        """Both controls must agree, if both were run. A question's own sentences could explain them too."""
        if self._task.texts and Control.NO_PICTURES not in self._contrasts:
            return False
        were_run = {Control.ONE_PICTURE, Control.OTHER_PARTNER} & self._contrasts.keys()
        return bool(were_run) and were_run <= unchanged

    def _position_fault(self) -> str | None:
        """Returns what asking for the later event says of a favored position."""
        later = self._contrasts.get(Control.ASK_LATER)
        if not (self._favorite and later and later.favorite):
            return None
        if later.favorite.position == self._favorite.position:
            return f"It likes the word {self._favorite.name}, or that position, whichever event it is asked for."
        picture = ("first", "second")[self._favorite.position]
        return f"It takes the {picture} picture for the earlier one, whichever it is asked for."

    def _unexplained_position(self) -> str:
        can_ask = Control.ASK_LATER in controls_of(self._task) and Control.ASK_LATER not in self._contrasts
        return "It mostly answers by position" + (", and --control ask_later tells why." if can_ask else ".")

    def _meaning(self, control: Control, contrast: _Contrast) -> str:
        if control is Control.ASK_LATER and (fault := self._position_fault()):
            return fault
        if control in _IF_UNCHANGED and contrast.changes_nothing:
            return _IF_UNCHANGED[control]
        if contrast.direction < 0 and control in _IF_WORSE:
            return _IF_WORSE[control]
        if contrast.direction:
            how = "better" if contrast.direction > 0 else "worse"
            return f'{_IF_DIFFERENT.get(control, "The pictures mislead it")}: it does {how} under "{TITLES[control]}".'
        if control in _IF_UNCHANGED and not _lead(self._task, contrast.plain):
            return "It is not shown to beat guessing on the plain task, so it has nothing to lose here."
        if self._favorite and contrast.favorite:
            return f"No difference is shown. Here too it mostly chooses {contrast.favorite.name}."
        return "No difference is shown."
