"""Writes a release's tables, figures, report and item browsers from the stored replies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_atomically, write_if_changed
from visual_explica.core.printed_tables import Figure, PrintedTable, cell_text, spreadsheet_text
from visual_explica.core.progress import track
from visual_explica.evaluation.controls import controls_of
from visual_explica.evaluation.items import tasks_left_out
from visual_explica.evaluation.people import verified_by_guessing, verified_column
from visual_explica.evaluation.positions import POSITIONS
from visual_explica.evaluation.results import baselines, plots, summary_tables, tables
from visual_explica.evaluation.results.answers_csv import answer_rows
from visual_explica.evaluation.results.comparisons import compare_models, detectable_difference
from visual_explica.evaluation.results.diagnosis import Diagnosis, diagnose
from visual_explica.evaluation.results.folder import Results, ScoredRun, score_run
from visual_explica.evaluation.results.grounded import Grounding
from visual_explica.evaluation.results.item_browser import build_item_browser
from visual_explica.evaluation.results.methods import methods_paragraph
from visual_explica.evaluation.results.short_names import ShortNames
from visual_explica.evaluation.results.splits import split_table
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Control, Overall, ReportSection, Task
from visual_explica.report.pages import render_page

# A file that matches one of these is deleted once the results no longer have it.
_GENERATED_FILES = ("tables/*.csv", "tables/*.tex", "figures/*.svg", "figures/*.pdf", "items-*.html", "methods.txt")
_COLUMN_LIST = TypeAdapter(list[str])


@dataclass(frozen=True)
class Exhibit:
    """An exhibit is a table, a plot or both, under one title in the report.

    `meanings` has the names of some of its figures, each time with their definition.
    """

    title: str
    table: PrintedTable | None
    plot: plots.Plot | None = None
    meanings: Sequence[tuple[str, str]] = ()

    @property
    def is_empty(self) -> bool:
        """Returns whether there is neither a plot nor a table with rows."""
        return not self.plot and not (self.table and self.table.rows)

    def of_draft(self) -> "Exhibit":
        """Returns the exhibit with its table and its plot marked as those of a draft release."""
        return replace(self, table=self.table and self.table.of_draft(), plot=self.plot and self.plot.of_draft())


class _Part(NamedTuple):
    """The exhibits of one sheet. `scope` says which items they cover, and is empty if they cover all."""

    scope: str
    exhibits: list[Exhibit]


@dataclass(frozen=True)
class _TaskSize:
    """What the report says of a task's size.

    If every model's run is a submission, the `rows` that count are those that `are_hidden`.
    `detectable` is the minimum detectable difference in accuracy. Of the rows that people `decided`, they `verified`
    some, and `by_guessing` is how many guesses would have verified.
    """

    rows: int
    are_hidden: bool
    detectable: float | None
    decided: int
    verified: int
    by_guessing: float


@dataclass(frozen=True)
class WrittenResults:
    """The `scores` of every run in a report, and as sentences the `overall` scores, the `controls` and the `faults`."""

    scores: list[Scores]
    overall: list[str]
    controls: list[str]
    faults: list[str]


def write_results(
    results: Results, tasks: Sequence[Task], overall: Overall, by: Sequence[str] | None = None
) -> WrittenResults:
    """Scores the stored runs again, and writes the report with its tables, figures and item browsers.

    Results are also split by each column in `by`. If that is None, they are split as they were last time.
    """
    with results.lock():
        columns = _remember_columns(results.folder, by)
        names = ShortNames(results)
        runs_by_task = _score_tasks(results, results.within(tasks), names)
        all_scores = [run.scores for runs in runs_by_task.values() for run in runs]
        controlled = {task: _score_controls(results, task, names) for task in runs_by_task}
        diagnoses = [diagnose(task, runs, controlled[task]) for task, runs in runs_by_task.items()]
        faults = [fault for diagnosis in diagnoses for fault in diagnosis.faults]
        methods = methods_paragraph(results.manifest, runs_by_task, diagnoses)
        parts_by_task = _report_parts(results, runs_by_task, diagnoses)
        is_draft = results.manifest.draft
        overview, *across_tasks = _exhibits_across_tasks(results, runs_by_task, columns)
        summaries = summary_tables.overall_summaries(runs_by_task, overall)
        totals = [f"{model}: {summary.sentence}" for model, summary in summaries.items()]

        with_controls = runs_by_task | {
            controls_of(task)[control]: runs for task in controlled for control, runs in controlled[task].items()
        }
        files: dict[str, str | bytes] = {"answers.csv": spreadsheet_text(answer_rows(with_controls, is_draft=is_draft))}
        if methods:
            files["methods.txt"] = f"{methods}\n"
        if summaries:
            overall_table = summary_tables.overall_table(summaries)
            files |= (overall_table.of_draft() if is_draft else overall_table).files()
        files |= _exhibit_files([overview, *across_tasks], parts_by_task)
        for task, runs in runs_by_task.items():
            files[f"items-{task.name}.html"] = build_item_browser(results, task, runs)
        files[results.report.name] = render_page(
            "visual_explica.evaluation",
            "results.html",
            title=f"Results on {results.manifest.name} {results.manifest.version}",
            is_draft=is_draft,
            overview=overview.table,
            across_tasks=across_tasks,
            has_overall=bool(summaries),
            totals=totals,
            left_out=tasks_left_out(results.release, tasks),
            faults=faults,
            methods=methods,
            parts=parts_by_task,
            runs_by_task=runs_by_task,
            sizes={task: _task_size(results, task, runs) for task, runs in runs_by_task.items()},
            baselines=baselines.MEANINGS,
            baselines_shown={name for scores in all_scores for name in (scores.model, *scores.baselines)},
            is_figure=lambda cell: isinstance(cell, Figure),
            cell_text=cell_text,
        )
        _replace_files(results.folder, files)
    return WrittenResults(all_scores, totals, [line for diagnosis in diagnoses for line in diagnosis.lines()], faults)


def _remember_columns(folder: Path, by: Sequence[str] | None) -> list[str]:
    """Saves and returns the columns to split by. If `by` is None, returns those that were saved last."""
    path = folder / "split-by.json"
    if by is None:
        return read_record(path, _COLUMN_LIST, "Delete it.") if path.exists() else []
    columns = list(dict.fromkeys(by))
    write_atomically(path, _COLUMN_LIST.dump_json(columns))
    return columns


def _score_tasks(results: Results, tasks: Sequence[Task], names: ShortNames) -> dict[Task, list[ScoredRun]]:
    """Returns the runs and baselines of each task that anyone has answered, or of all tasks if nobody has."""
    runs_by_task = {}
    for task in results.answered(tasks) or tasks:
        runs = list(map(names.rename, results.rescore(task)))
        text_only = baselines.text_only_run(task, results.rows(task))
        if text_only:
            runs.append(score_run(task, results.rows(task), text_only, is_draft=results.manifest.draft))
        if runs:
            runs_by_task[task] = tables.in_report_order(runs)
    return runs_by_task


def _score_controls(results: Results, task: Task, names: ShortNames) -> dict[Control, list[ScoredRun]]:
    return {control: list(map(names.rename, results.rescore(asked))) for control, asked in controls_of(task).items()}


def _exhibits_across_tasks(
    results: Results, runs_by_task: Mapping[Task, Sequence[ScoredRun]], columns: Sequence[str]
) -> list[Exhibit]:
    """Returns the overview, a table for each of the columns to split by, and the table of replies."""
    all_scores = [run.scores for runs in runs_by_task.values() for run in runs]
    others = [Exhibit(f"By {column}", split_table(column, runs_by_task, results.rows)) for column in columns]
    others.append(Exhibit("Replies", summary_tables.replies_table(all_scores)))
    exhibits = [Exhibit("Overview", summary_tables.overview_table(runs_by_task))]
    exhibits += [exhibit for exhibit in others if not exhibit.is_empty]
    return [exhibit.of_draft() if results.manifest.draft else exhibit for exhibit in exhibits]


def _report_parts(
    results: Results, runs_by_task: Mapping[Task, Sequence[ScoredRun]], diagnoses: Sequence[Diagnosis]
) -> dict[Task, list[_Part]]:
    """Returns a part for each sheet of each task. A task's first part is on all its rows."""
    styles = plots.assign_styles([run.scores for run in chain.from_iterable(runs_by_task.values())])
    groundings = [Grounding(task, results.rows(task), runs) for task, runs in runs_by_task.items() if task.is_grounding]
    parts_by_task = {}
    for diagnosis in diagnoses:
        task = diagnosis.task
        runs = runs_by_task[task]
        rows = results.rows(task)
        grounded = groundings[0].results(task, rows, runs) if groundings and not task.is_grounding else []
        whole, *subsets = tables.list_sheets(task, runs, grounded)
        parts = [_whole_part(whole, runs, styles, diagnosis)]
        for sheet in subsets:
            parts.append(_subset_part(sheet, parts))
        parts = [part for part in parts if part.exhibits or not part.scope]
        if results.manifest.draft:
            parts = [_Part(part.scope, [exhibit.of_draft() for exhibit in part.exhibits]) for part in parts]
        parts_by_task[task] = parts
    return parts_by_task


def _whole_part(sheet: tables.Sheet, runs: Sequence[ScoredRun], styles: plots.Styles, diagnosis: Diagnosis) -> _Part:
    exhibits = []
    for section, figures in sheet.sections():
        is_plotted = section is not tables.AGREEMENT and section is not POSITIONS
        plot = plots.interval_plot(sheet, section, figures, styles) if is_plotted else None
        exhibits.append(replace(_section_exhibit(sheet, section, figures), plot=plot))
    exhibits.insert(1, Exhibit("Controls", diagnosis.table()))
    exhibits += [
        Exhibit("Answers by the right answer", table=sheet.confusion_table(), plot=plots.confusion_plot(sheet)),
        Exhibit("Ratings beside people's", table=None, plot=plots.ratings_plot(sheet, styles)),
        Exhibit("Errors in years", table=None, plot=plots.errors_plot(sheet, styles)),
        Exhibit("Comparisons", summary_tables.comparison_table(sheet.task, compare_models(sheet.task, runs))),
        Exhibit("Wordings", summary_tables.wording_table(sheet.task, runs)),
    ]
    return _Part("", [exhibit for exhibit in exhibits if not exhibit.is_empty])


def _subset_part(sheet: tables.Sheet, earlier: Sequence[_Part]) -> _Part:
    """Returns the sheet's tables, other than those whose rows all stand in an earlier table of the task."""
    shown = [exhibit.table for part in earlier for exhibit in part.exhibits if exhibit.table]
    exhibits = []
    for section, figures in sheet.sections():
        exhibit = _section_exhibit(sheet, section, figures)
        if exhibit.table and not any(table.holds(exhibit.table) for table in shown):
            exhibits.append(exhibit)
    return _Part(sheet.scope.removeprefix(", "), exhibits)


def _section_exhibit(sheet: tables.Sheet, section: ReportSection, figures: Sequence[str]) -> Exhibit:
    names_by_pattern = defaultdict(list)
    for name in figures:
        pattern = section.pattern_for(name) or ""
        names_by_pattern[pattern].append(section.label_for(name))
    meanings = [("; ".join(names), section.meanings[pattern]) for pattern, names in names_by_pattern.items()]
    return Exhibit(section.title, sheet.section_table(section, figures), meanings=meanings)


def _exhibit_files(
    across_tasks: Sequence[Exhibit], parts_by_task: Mapping[Task, Sequence[_Part]]
) -> dict[str, str | bytes]:
    """Renders every exhibit, and returns the files' contents by their relative paths."""
    exhibits = list(across_tasks)
    for part in chain.from_iterable(parts_by_task.values()):
        exhibits += part.exhibits
    files: dict[str, str | bytes] = {}
    for exhibit in track(exhibits, "Writing tables and plots"):
        if exhibit.table:
            files |= exhibit.table.files()
        if exhibit.plot:
            files |= exhibit.plot.files()
    return files


def _task_size(results: Results, task: Task, runs: Sequence[ScoredRun]) -> _TaskSize:
    rows = results.rows(task)
    models_runs = [scored.run for scored in runs if scored.run and scored.scores.kind == "model"]
    are_submissions = bool(models_runs) and all(run.hidden_keys for run in models_runs)
    if are_submissions:
        hidden_keys = {key for run in models_runs for key in run.hidden_keys or ()}
        rows = [row for row in rows if row["key"] in hidden_keys]
    decided = [row for row in rows if row.get(verified_column(task)) is not None]
    raters = results.manifest.raters if results.manifest.study_sha256 else 1
    return _TaskSize(
        rows=len(rows),
        are_hidden=are_submissions,
        detectable=detectable_difference(task, rows),
        decided=len(decided),
        verified=sum(row[verified_column(task)] for row in decided),
        by_guessing=verified_by_guessing(task, decided, raters),
    )


def _replace_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Writes the files that have changed, and deletes generated files that are no longer among them."""
    for name, content in files.items():
        write_if_changed(folder / name, content.encode() if isinstance(content, str) else content)
    for pattern in _GENERATED_FILES:
        for path in folder.glob(pattern):
            if path.relative_to(folder).as_posix() not in files:
                path.unlink()
