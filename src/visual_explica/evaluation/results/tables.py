"""Sets the runs of a task side by side."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from visual_explica.core.errors import InputError
from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.evaluation.people import verified_column
from visual_explica.evaluation.results.comparisons import Comparison
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import Measures, Scores
from visual_explica.evaluation.scoring import ParsedReply, score_readings
from visual_explica.evaluation.tasks import ReportSection, Scale, Summary, Task
from visual_explica.release.tables import Row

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
        "majority_accuracy": "The share of items that more than half of their raters got right.",
        "accuracy_all_items": "Accuracy without leaving out the items whose labels contradict each other.",
        "balanced_accuracy": "The mean of the accuracies for each right answer.",
        "within_five_years": "The share of answers that are at most five years off.",
    },
)
AGREEMENT = ReportSection(
    "agreement",
    "Agreement among people",
    Scale.CORRELATION,
    {"krippendorff_alpha": "How far raters agree beyond chance: by distance for ratings and years, and else exactly."},
)
_MAX_VALUES = 30


@dataclass(frozen=True)
class ResultRow:
    """A row of a table and of a plot. `group` is the value of the column by which results are split, if they are."""

    scores: Scores
    measures: Measures
    readings: Sequence[ParsedReply] = ()
    group: str | None = None

    @property
    def name(self) -> str:
        return self.scores.model + (
            "" if self.scores.complete else f" [incomplete: {self.scores.items} of {self.scores.total}]"
        )

    @property
    def label(self) -> str:
        return self.name if self.group is None else f"{self.group}: {self.name}"


@dataclass(frozen=True)
class Sheet:
    """Some runs on some of a task's rows. `suffix` ends its files' names, and `scope` its captions."""

    task: Task
    lines: Sequence[ResultRow]
    suffix: str = ""
    scope: str = ""
    column: str | None = None

    def sections(self) -> Iterator[tuple[ReportSection, list[str]]]:
        """Those that any line has a figure for, with the figures' names."""
        names = dict.fromkeys(
            name for line in self.lines for name, each in line.measures.figures.items() if each.n != 0
        )
        for section in (ACCURACY, *self.task.sections, AGREEMENT):
            found = [name for pattern in section.meanings for name in names if section.pattern_for(name) == pattern]
            if found:
                yield section, found

    def name(self, part: str) -> str:
        return f"{self.task.name}-{part}{self.suffix}"

    def caption(self, title: str) -> str:
        return f"{title}, on {self.task.name}{self.scope}."

    def table(self, section: ReportSection, figures: Sequence[str]) -> PrintedTable:
        lines = [line for line in self.lines if not line.measures.figures.keys().isdisjoint(figures)]
        rows = [[*self._start(line), *(line.measures.figures.get(name) for name in figures)] for line in lines]
        if section is ACCURACY and not self.column:
            fullest = max(self.lines, key=lambda line: line.scores.items).measures
            n, blank = fullest.figures.get("accuracy", Figure(value=None)).n, [None] * (len(figures) - 1)
            rows += [[name, Figure(value=value, n=n), *blank] for name, value in fullest.baselines.items()]
        caption = f"{self.caption(section.title)} {section.scale} Intervals are 95%, and n counts items."
        return PrintedTable(self.name(section.name), caption, [*self._header(), *map(spaced, figures)], rows)

    def confusion(self) -> PrintedTable | None:
        matrices = [(line, line.measures.confusion) for line in self.lines if line.measures.confusion]
        given = list(dict.fromkeys(each for _, matrix in matrices for counts in matrix.values() for each in counts))
        given.sort(key=lambda each: each == "out_of_format")
        rows: list[list[Cell]] = [
            [*self._start(line), right, *(counts.get(each, 0) for each in given)]
            for line, matrix in matrices
            for right, counts in matrix.items()
        ]
        header = [*self._header(), "right answer", *map(answer_label, given)]
        return (
            PrintedTable(self.name("confusion"), self.caption("Answers by the right answer"), header, rows)
            if rows
            else None
        )

    def replies(self) -> PrintedTable:
        """Ratings' outliers are counts too, and so stand here."""
        lines = [line for line in self.lines if line.scores.kind != "baseline"]
        own = ("items", "total", "answered", "out_of_format", "truncated", "blocked", "failed")
        more = [
            name for name in dict.fromkeys(n for line in lines for n in line.scores.counts) if name != "in_headline"
        ]
        rows = [
            [line.scores.model, *(getattr(line.scores, name) for name in own), *map(line.scores.counts.get, more)]
            for line in lines
        ]
        header = ["model", *map(spaced, (*own, *more))]
        return PrintedTable(self.name("replies"), self.caption("What became of the requests"), header, rows)

    def _header(self) -> list[str]:
        return [*filter(None, [self.column]), "model"]

    def _start(self, line: ResultRow) -> list[Cell]:
        return [line.name] if line.group is None else [line.group, line.name]


def spaced(name: str) -> str:
    return name.replace("_", " ")


def answer_label(given: str) -> str:
    return "no answer" if given == "out_of_format" else given


def in_order(entries: Sequence[ScoredRun]) -> list[ScoredRun]:
    """People, complete runs, incomplete ones, and baselines. Within each, by name."""

    def place(entry: ScoredRun) -> tuple[object, ...]:
        scores = entry.scores
        return ["people", "model", "baseline"].index(scores.kind), not scores.complete, scores.model

    return sorted(entries, key=place)


def list_sheets(task: Task, rows: Sequence[Row], entries: Sequence[ScoredRun], columns: Sequence[str]) -> list[Sheet]:
    """On all rows, on the verified ones, and split by each of the columns that the task has."""
    sheets = [Sheet(task, [ResultRow(each.scores, each.scores, each.readings) for each in entries])]
    verified = [
        ResultRow(each.scores, each.scores.verified, [e for e in each.readings if e.row.get(verified_column(task))])
        for each in entries
        if each.scores.verified
    ]
    if verified:
        sheets.append(Sheet(task, verified, "-verified", ", verified items only"))
    for column in (column for column in columns if column in rows[0]):
        lines = []
        for value, part in _split(rows, column).items():
            for entry in entries:
                if readings := [each for each in entry.readings if value_of(each.row, column) == value]:
                    scores = score_readings(task, entry.scores.model, part, readings, entry.scores.kind)
                    lines.append(ResultRow(scores, scores, readings, value))
        suffix = f"-by-{re.sub(r'[^A-Za-z0-9_]', '-', column)}"
        sheets += [Sheet(task, lines, suffix, f", by {column}", column)] * bool(lines)
    return sheets


def value_of(row: Row, column: str) -> str:
    value = row[column]
    return "(empty)" if value in (None, "") else str(value).lower() if isinstance(value, bool) else str(value)


def naturally(value: str) -> tuple[float, str]:
    """A key that sorts numbers by size, and text after them."""
    return float(value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else math.inf, value


def splitting_columns(rows: Sequence[Row], most: int = _MAX_VALUES) -> list[str]:
    """Those with few enough values."""
    plain = (name for name, value in rows[0].items() if not isinstance(value, list) and name not in ("item_id", "key"))
    return [name for name in plain if len({row[name] for row in rows}) <= most]


def check_columns(columns: Sequence[str], rows_by_task: Sequence[Sequence[Row]]) -> None:
    usable = sorted({name for rows in rows_by_task for name in splitting_columns(rows)})
    for column in (column for column in columns if column not in usable):
        cause = f"has over {_MAX_VALUES} values" if any(column in rows[0] for rows in rows_by_task) else "is no column"
        raise InputError(f"--by {column} {cause} in this release. It can be split by: {', '.join(usable)}.")


def _split(rows: Sequence[Row], column: str) -> dict[str, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[value_of(row, column)].append(row)
    return {value: parts[value] for value in sorted(parts, key=naturally)} if len(parts) <= _MAX_VALUES else {}


def headline(scores: Measures) -> tuple[str, Figure | None]:
    name = next((name for name in ("kendall_tau", "accuracy") if name in scores.figures), "pearson")
    return name, scores.figures.get(name)


def overview(entries: Mapping[Task, Sequence[ScoredRun]]) -> PrintedTable:
    """A model that is incomplete on any task is marked."""
    cells: dict[str, dict[Task, Scores]] = defaultdict(dict)
    for entry in in_order([each for listed in entries.values() for each in listed]):
        cells[entry.scores.model][next(task for task in entries if task.name == entry.scores.task)] = entry.scores
    rows: list[list[Cell]] = [
        [
            model + " [incomplete]" * any(not each.complete for each in scores.values()),
            *(headline(scores[task])[1] if task in scores else None for task in entries),
        ]
        for model, scores in cells.items()
    ]
    header = [f"{task.name}: {spaced(headline(listed[0].scores)[0])}" for task, listed in entries.items()]
    caption = "Each task's main figure. Higher is better. Intervals are 95%, and n counts items."
    return PrintedTable("overview", caption, ["model", *header], rows)


def overall_table(summaries: Mapping[str, Summary]) -> PrintedTable:
    rows: list[list[Cell]] = [[model, *each.figures.values()] for model, each in summaries.items()]
    header = ["model", *next(iter(summaries.values())).figures]
    return PrintedTable("overall", "The overall score and its parts, out of 100. Higher is better.", header, rows)


def comparison_table(task: Task, comparisons: Sequence[Comparison]) -> PrintedTable:
    def verdict(each: Comparison) -> str:
        if each.p is None:
            return "too few items, or none that varies"
        is_first = ((each.difference.value or 0) > 0) != (each.figure == "mae")
        return "no difference shown" if each.p >= 0.05 else f"the {'first' if is_first else 'second'} is better"

    header = ["first", "second", "figure", "first minus second", "corrected p", "detectable", "verdict"]
    rows: list[list[Cell]] = [
        [each.first, each.second, spaced(each.figure), each.difference, each.p, each.detectable, verdict(each)]
        for each in comparisons
    ]
    caption = (
        f"Paired differences on {task.name}, on the n items that both answered. The 95% intervals and p are corrected "
        f"for {len(rows)} comparisons by Bonferroni's rule. A true difference of the size under detectable would be "
        "shown four times in five."
    )
    return PrintedTable(f"{task.name}-comparisons", caption, header, rows)


def wording_table(task: Task, entries: Sequence[ScoredRun]) -> PrintedTable | None:
    """For the models that answered the same items in several wordings."""
    runs: dict[object, dict[str, float]] = defaultdict(dict)
    names: dict[object, tuple[str | None, int]] = {}
    for entry in entries:
        figure, run = headline(entry.scores)[1], entry.run
        if run and run.prompt and figure and figure.value is not None:
            key = run.source, frozenset(reply.key for reply in run.replies)
            runs[key][run.prompt], names[key] = figure.value, (run.base_model, len(key[1]))
    rows: list[list[Cell]] = [
        [
            *names[key],
            len(each),
            fmean(values),
            min(values),
            max(values),
            max(values) - min(values),
            max(each, key=each.__getitem__),
        ]
        for key, each in runs.items()
        if len(values := list(each.values())) > 1
    ]
    header = ["model", "items", "wordings", "mean", "lowest", "highest", "spread", "best wording"]
    caption = f"How much the prompt's wording moves the main figure of {task.name}. A smaller spread is better."
    return PrintedTable(f"{task.name}-wordings", caption, header, rows) if rows else None


def long_rows(entries: Mapping[Task, Sequence[ScoredRun]]) -> Iterator[list[object]]:
    """A row for each reply, with the release's columns, after the header."""
    readings = [(task, entry, each) for task, listed in entries.items() for entry in listed for each in entry.readings]
    columns = list(
        dict.fromkeys(
            name for listed in entries.values() for e in listed for each in e.readings[:1] for name in each.row
        )
    )
    own = ["task", "model", "kind", "prompt", "rater", "outcome", "reply", "error", "reading", "strict_reading"]
    own += ["right_answer", "correct", "correct_strict"]
    yield [*own, *(f"item_{name}" if name in own else name for name in columns)]
    for task, entry, each in readings:
        reply, scores, is_judged = each.reply, entry.scores, task.target and each.is_scored
        right = [int(task.is_right(each.row, given)) if is_judged else None for given in (each.answer, each.strict)]
        values = (";".join(map(str, v)) if isinstance(v := each.row.get(name), list) else v for name in columns)
        said = (
            each.outcome.value,
            reply.text,
            reply.error,
            each.answer,
            each.strict,
            task.target and task.target(each.row),
        )
        yield [task.name, scores.model, scores.kind, scores.prompt, reply.rater, *said, *right, *values]
