"""Tables that set the runs of one task side by side: on all rows, or on the verified or the grounded ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.evaluation.positions import POSITIONS
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import OUT_OF_FORMAT, Measures, Scores
from visual_explica.evaluation.tasks import ReportSection, Scale, Task

ACCURACY = ReportSection(
    "accuracy",
    "Accuracy",
    Scale.SHARE,
    {
        "accuracy": "The share of answers that are right, reading each reply as a careful person would. "
        'A reply with no answer is wrong. For people it is the mean over their answers, with "cannot tell" as wrong.',
        "accuracy_strict": "The same by the paper's rule, that the final line must be an option and nothing else.",
        "accuracy_with_unanswered": "The same as accuracy, but with blocked and truncated replies as wrong.",
        "accuracy_verified": "Accuracy on the items that most people got right. A person's answer is in it if most of "
        "the other people got the item right, so that it has no say in its own selection.",
        "accuracy_grounded": "Accuracy on the pairs whose pictures the model matched to their sentences in grounding. "
        "If it is much higher, the model fails by not seeing, rather than by not reasoning.",
        "majority_accuracy": "The share of items that more than half of their raters got right.",
        "accuracy_all_items": "Accuracy without leaving out the items whose labels contradict each other.",
        "balanced_accuracy": "The mean of the accuracies for each right answer.",
        "within_five_years": "The share of answers that are at most five years off.",
    },
    {
        "accuracy_strict": "by the strict rule",
        "accuracy_with_unanswered": "with unanswered as wrong",
        "accuracy_verified": "on verified items",
        "accuracy_grounded": "on pairs that it grounds",
        "majority_accuracy": "by majority vote",
        "accuracy_all_items": "with contradictory pairs",
    },
)
AGREEMENT = ReportSection(
    "agreement",
    "Agreement among people",
    Scale.CORRELATION,
    {"krippendorff_alpha": "How far raters agree beyond chance: by distance for ratings and years, and else exactly."},
    {"krippendorff_alpha": "Krippendorff's alpha"},
)
_KINDS_IN_ORDER = ("people", "model", "baseline")


@dataclass(frozen=True)
class ResultRow:
    """A result row is one run's row in a table and in a plot.

    `scores` says whose run it is and how complete, and `measures` has the figures to show.
    """

    scores: Scores
    measures: Measures

    @property
    def name(self) -> str:
        """Returns the run's name, with a note if it is incomplete."""
        if self.scores.complete:
            return self.scores.model
        return f"{self.scores.model} [incomplete: {self.scores.items} of {self.scores.total}]"


@dataclass(frozen=True)
class Sheet:
    """A sheet holds the results on some or all of a task's items, from which one set of tables and plots is made.

    `suffix` ends the names of its files, and `scope` ends its captions. Both are empty for the sheet on all items.
    """

    task: Task
    result_rows: Sequence[ResultRow]
    suffix: str = ""
    scope: str = ""

    def sections(self) -> Iterator[tuple[ReportSection, list[str]]]:
        """Yields each report section that any run has a figure for, with the names of those figures."""
        available = self._figure_names()
        for section in (ACCURACY, POSITIONS, *self.task.sections, AGREEMENT):
            names = []
            for pattern in section.meanings:
                names += [name for name in available if section.pattern_for(name) == pattern]
            if names:
                yield section, names

    def rows_with_any(self, figures: Sequence[str]) -> list[ResultRow]:
        """Returns the result rows that have at least one of these figures."""
        return [result for result in self.result_rows if any(name in result.measures.figures for name in figures)]

    def file_stem(self, part: str) -> str:
        """Returns the file name, without its extension, of one of the sheet's tables or plots."""
        return f"{self.task.name}-{part}{self.suffix}"

    def caption(self, title: str) -> str:
        """Returns a caption's first sentence, which has the title, the task and the scope."""
        return f"{title}, on {self.task.name}{self.scope}."

    def section_table(self, section: ReportSection, figures: Sequence[str]) -> PrintedTable:
        """Returns a table of these figures for each run. That of accuracy ends with baselines."""
        rows: list[list[Cell]] = []
        for result in self.rows_with_any(figures):
            values = [result.measures.figures.get(name) for name in figures]
            rows.append([result.name, *values])
        if section is ACCURACY:
            rows += self._baseline_rows(len(figures))
        if section is POSITIONS:
            rows.append(["chance", *(Figure(value=self.chance_level(section, name)) for name in figures)])
            rows.append(["majority", *(Figure(value=self.majority_level(name)) for name in figures)])
        header = ["model", *map(spaced, figures)]
        titles = ["model", *map(section.label_for, figures)]
        caption = f"{self.caption(section.title)} {section.scale} Intervals are 95%, and n counts items."
        return PrintedTable(self.file_stem(section.name), caption, header, rows, titles)

    def confusion_table(self) -> PrintedTable | None:
        """Returns the confusion matrices of all runs as one table, or None if no run has one."""
        given_answers = self._given_answers()
        rows: list[list[Cell]] = []
        for result in self.result_rows:
            for right_answer, counts in result.measures.confusion.items():
                cells = [counts.get(given, 0) for given in given_answers]
                rows.append([result.name, right_answer, *cells])
        if not rows:
            return None
        header = ["model", "right answer", *map(answer_label, given_answers)]
        return PrintedTable(self.file_stem("confusion"), self.caption("Answers by the right answer"), header, rows)

    def _figure_names(self) -> list[str]:
        """Returns the name of every figure that rests on at least one item in some run, and is no repeat."""
        names = []
        for result in self.result_rows:
            measures = result.measures
            names += [
                name for name, figure in measures.figures.items() if figure.n != 0 and not measures.is_repeat(name)
            ]
        return list(dict.fromkeys(names))

    def chance_level(self, section: ReportSection, figure: str) -> float | None:
        """Returns what the figure comes to without skill or bias, or None if that is not known."""
        measures = self._widest()
        if section is POSITIONS:
            return measures.chance_levels.get(figure)
        if section.scale is not Scale.SHARE:
            return 0
        return measures.baselines.get("chance") if figure.startswith("accuracy") else None

    def majority_level(self, figure: str) -> float | None:
        """Returns what the figure comes to for the majority baseline, or None if that is not known."""
        return self._widest().majority_level(figure)

    def _widest(self) -> Measures:
        """Returns the measures of the run that covers the most items."""
        return max(self.result_rows, key=lambda result: result.scores.items).measures

    def _baseline_rows(self, figure_count: int) -> list[list[Cell]]:
        """Returns a row for each baseline, such as chance."""
        measures = self._widest()
        accuracy = measures.figures.get("accuracy")
        n = accuracy.n if accuracy else None
        blanks = [None] * (figure_count - 1)
        return [[name, Figure(value=value, n=n), *blanks] for name, value in measures.baselines.items()]

    def _given_answers(self) -> list[str]:
        """Returns the columns of all the confusion matrices, with that for no answer last."""
        answers: list[str] = []
        for result in self.result_rows:
            for counts in result.measures.confusion.values():
                answers.extend(counts)
        return sorted(dict.fromkeys(answers), key=lambda answer: answer == OUT_OF_FORMAT)


def spaced(name: str) -> str:
    """Returns a name with spaces in place of its underscores."""
    return name.replace("_", " ")


def answer_label(given: str) -> str:
    """Returns the heading of a confusion matrix's column for this answer."""
    return "no answer" if given == OUT_OF_FORMAT else given


def in_report_order(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Sorts runs into people, models and baselines. Within each, complete runs come first, and then names decide."""

    def sort_key(run: ScoredRun) -> tuple[int, bool, str]:
        scores = run.scores
        return _KINDS_IN_ORDER.index(scores.kind), not scores.complete, scores.model

    return sorted(runs, key=sort_key)


def list_sheets(task: Task, runs: Sequence[ScoredRun], grounded: Sequence[ResultRow]) -> list[Sheet]:
    """Returns the sheet on all rows, and those on the verified and on the grounded ones if there are any."""
    sheets = [Sheet(task, [ResultRow(run.scores, run.scores) for run in runs])]
    verified = [ResultRow(run.scores, run.scores.verified) for run in runs if run.scores.verified]
    if verified:
        sheets.append(Sheet(task, verified, suffix="-verified", scope=", verified items only"))
    if grounded:
        sheets.append(Sheet(task, grounded, suffix="-grounded", scope=", only the pairs that each model grounds"))
    return sheets
