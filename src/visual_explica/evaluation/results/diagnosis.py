"""Says why a model scores as it does, from its answers to a task and to that task's controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.evaluation.controls import TITLES, controls_of
from visual_explica.evaluation.positions import favorite_answer, favorite_in_list, favorite_position
from visual_explica.evaluation.results.contrast import Contrast
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scoring import scored_answers
from visual_explica.evaluation.tasks import Control, Task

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
    meaning: str
    plain: Figure = field(default_factory=lambda: Figure(value=None))
    controlled: Figure = field(default_factory=lambda: Figure(value=None))
    difference: Figure = field(default_factory=lambda: Figure(value=None))
    first_position: Figure | None = None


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
        model = _ModelRuns(task, plain, {control: run for control, run in partners.items() if run})
        results += model.results()
        faults += [f"{plain.scores.model}, on {task.name}: {fault}" for fault in model.faults()]
    return Diagnosis(task, results, faults)


def _same_model(plain: ScoredRun, candidates: Sequence[ScoredRun]) -> ScoredRun | None:
    """Returns the longest run that had the same model, wording and limit on tokens."""

    def settings(scored: ScoredRun) -> tuple[object, ...] | None:
        return (scored.run.source, scored.run.prompt, scored.run.max_tokens) if scored.run else None

    matching = [run for run in candidates if run.run and settings(run) == settings(plain)]
    return max(matching, key=lambda run: run.scores.items, default=None)


class _ModelRuns:
    """One model's run on a task, with its runs under the controls."""

    def __init__(self, task: Task, plain: ScoredRun, controlled: Mapping[Control, ScoredRun]) -> None:
        answers = scored_answers(plain.parsed_replies)
        self._task = task
        self._scores = plain.scores
        self._favorite_position = favorite_position(task, answers)
        self._favorite_answer = favorite_answer(task, answers)
        self._favorite_in_list = favorite_in_list(task, answers)
        self._contrasts = {
            control: Contrast(task, control, plain, run, len(controlled)) for control, run in controlled.items()
        }

    def results(self) -> list[ControlResult]:
        results = []
        for control, contrast in self._contrasts.items():
            if contrast.doubt:
                results.append(ControlResult(self._scores.model, control, meaning=contrast.doubt))
            elif contrast.comparison:
                result = ControlResult(
                    model=self._scores.model,
                    control=control,
                    meaning=self._meaning(control, contrast),
                    plain=self._task.measure(contrast.plain).figures["accuracy"],
                    controlled=self._task.measure(contrast.controlled).figures["accuracy"],
                    difference=contrast.comparison.difference,
                    first_position=contrast.first_position,
                )
                results.append(result)
        return results

    def faults(self) -> list[str]:
        found = [self._unread_fault(), self._habit(), self._shortcut(), *self._sensitivities()]
        return [fault for fault in found if fault]

    def _unread_fault(self) -> str | None:
        scores = self._scores
        if not scores.has_many_unread:
            return None
        return f"No answer could be read from {scores.unread:,} of its {scores.replies:,} replies."

    def _habit(self) -> str | None:
        """Returns what the model mostly answers by, if that is not the pictures."""
        if self._favorite_answer:
            return f"It mostly gives one answer, whatever it is shown. {self._favorite_answer}"
        if self._favorite_position:
            return f"{self._why_that_position() or self._unexplained_position()} {self._favorite_position}"
        if self._favorite_in_list:
            return f"It mostly answers by the order in which the options are listed. {self._favorite_in_list}"
        return None

    def _shortcut(self) -> str | None:
        """Returns how the model gets its answers without relating the two pictures, if it does."""
        no_pictures = self._contrasts.get(Control.NO_PICTURES)
        if no_pictures and no_pictures.changes_nothing:
            return _IF_UNCHANGED[Control.NO_PICTURES]
        if self._task.texts and not no_pictures:  # The question's own sentences could explain the other controls.
            return None
        controls = (Control.ONE_PICTURE, Control.OTHER_PARTNER)
        contrasts = [self._contrasts[control] for control in controls if control in self._contrasts]
        if contrasts and all(contrast.changes_nothing for contrast in contrasts):
            return "It looks at a single picture, and does not relate the two."
        return None

    def _sensitivities(self) -> list[str]:
        """Returns each change of wording or layout that matters, unless a habit explains that."""
        if self._favorite_position or self._favorite_answer:
            return []
        contrasts = {control: self._contrasts[control] for control in _IF_DIFFERENT if control in self._contrasts}
        return [
            self._meaning(control, contrast) for control, contrast in contrasts.items() if contrast.is_shown_to_differ
        ]

    def _why_that_position(self) -> str | None:
        """Returns what asking for the later event says of a favored position."""
        favorite = self._favorite_position
        later = self._contrasts.get(Control.ASK_LATER)
        if not (favorite and later and later.favorite):
            return None
        if later.favorite.position == favorite.position:
            return f"It likes the word {favorite.name}, or that position, whichever event it is asked for."
        picture = ("first", "second")[favorite.position]
        return f"It takes the {picture} picture for the earlier one, whichever it is asked for."

    def _unexplained_position(self) -> str:
        if Control.ASK_LATER in controls_of(self._task) and Control.ASK_LATER not in self._contrasts:
            return "It mostly answers by position, and --control ask_later tells why."
        return "It mostly answers by position."

    def _meaning(self, control: Control, contrast: Contrast) -> str:
        """Returns what a control's result says of the model."""
        explanation = self._why_that_position() if control is Control.ASK_LATER else None
        if explanation:
            return explanation
        if control in _IF_UNCHANGED and contrast.changes_nothing:
            return _IF_UNCHANGED[control]
        if contrast.is_shown_to_differ:
            if control in _IF_WORSE and not contrast.is_better:
                return _IF_WORSE[control]
            cause = _IF_DIFFERENT.get(control, "The pictures mislead it")
            how = "better" if contrast.is_better else "worse"
            return f'{cause}: it does {how} under "{TITLES[control]}".'
        if control in _IF_UNCHANGED and not contrast.beats_guessing:
            return "It is not shown to beat guessing on the plain task, so it has nothing to lose here."
        if self._favorite_position and contrast.favorite:
            return f"No difference is shown. Here too it mostly chooses {contrast.favorite.name}."
        return "No difference is shown."
