"""Writes a release's tables, figures, report and browser of items from the stored replies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_atomically, write_if_changed
from visual_explica.core.printed_tables import Figure, PrintedTable, cell_text, spreadsheet_text
from visual_explica.core.progress import track
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.people import verified_by_guessing, verified_column
from visual_explica.evaluation.results import baselines, plots, tables
from visual_explica.evaluation.results.comparisons import compare_models, detectable_difference
from visual_explica.evaluation.results.folder import Results, ScoredRun, score_run
from visual_explica.evaluation.scoring import ParsedReply
from visual_explica.evaluation.tasks import Overall, ReportSection, Summary, Task
from visual_explica.release.tables import Row
from visual_explica.report.pages import render_page

_PACKAGE = "visual_explica.evaluation"
_WRITTEN = ("tables/*.csv", "tables/*.tex", "figures/*.svg", "figures/*.pdf", "items-*.html")
_COLUMNS = TypeAdapter(list[str])
_MAX_CHOICES = 12


@dataclass(frozen=True)
class Exhibit:
    """A table, a plot or both. `meanings` define the figures."""

    title: str
    table: PrintedTable | None
    plot: plots.Plot | None = None
    meanings: Sequence[tuple[str, str]] = ()


def write_results(
    results: Results, tasks: Sequence[Task], overall: Overall, by: Sequence[str] | None = None
) -> list[str]:
    """Returns each model's overall score, as a sentence. Without `by`, results are split as they were last."""
    with results.lock():
        columns, entries = _splitting(results, by), _entries(results, tasks)
        styles = plots.assign_styles([tables.ResultRow(e.scores, e.scores) for each in entries.values() for e in each])
        parts = {task: list(_parts(task, results.rows(task), entries[task], columns, styles)) for task in entries}
        overview, summaries = tables.overview(entries), _summaries(entries, overall)
        totals = [f"{model}: {each.sentence}" for model, each in summaries.items()]
        exhibits = [Exhibit("", overview), *(e for each in parts.values() for _, listed in each for e in listed)]
        files: dict[str, str | bytes] = {"answers.csv": spreadsheet_text(tables.long_rows(entries))}
        files |= tables.overall_table(summaries).files() if summaries else {}
        for exhibit in track(exhibits, "Writing tables and plots"):
            files |= {
                **(exhibit.table.files() if exhibit.table else {}),
                **(exhibit.plot.files() if exhibit.plot else {}),
            }
        files |= {f"items-{task.name}.html": _browser(results, task, listed) for task, listed in entries.items()}
        files[results.report.name] = render_page(
            _PACKAGE,
            "results.html",
            title=f"Results on {results.manifest.name} {results.manifest.version}",
            is_draft=results.manifest.draft,
            overview=overview,
            totals=totals,
            parts=parts,
            entries=entries,
            sizes={task: _size(results, task) for task in entries},
            baselines=baselines.MEANINGS,
            is_figure=lambda cell: isinstance(cell, Figure),
            cell_text=cell_text,
        )
        for name, content in files.items():
            write_if_changed(results.folder / name, content.encode() if isinstance(content, str) else content)
        for path in (path for pattern in _WRITTEN for path in results.folder.glob(pattern)):
            if path.relative_to(results.folder).as_posix() not in files:
                path.unlink()
    return totals


def _splitting(results: Results, by: Sequence[str] | None) -> list[str]:
    path = results.folder / "split-by.json"
    if by is None:
        return read_record(path, _COLUMNS, "Delete it.") if path.exists() else []
    write_atomically(path, _COLUMNS.dump_json(columns := list(dict.fromkeys(by))))
    return columns


def _entries(results: Results, tasks: Sequence[Task]) -> dict[Task, list[ScoredRun]]:
    """Of the tasks that anyone has answered, or of all if nobody has, with the baselines."""
    entries = {task: results.entries(task) for task in results.answered(tasks) or tasks}
    for task, listed in entries.items():
        if run := baselines.text_only_run(task, results.rows(task)):
            listed.append(score_run(task, results.rows(task), run))
    return {task: tables.in_order(listed) for task, listed in entries.items() if listed}


def _summaries(entries: Mapping[Task, Sequence[ScoredRun]], overall: Overall) -> dict[str, Summary]:
    by_model = defaultdict(list)
    for entry in (each for listed in entries.values() for each in listed if each.scores.kind != "baseline"):
        by_model[entry.scores.model].append(entry.scores)
    return {
        model + " [incomplete]" * any(not each.complete for each in scores): summary
        for model, scores in by_model.items()
        if (summary := overall({each.task: each for each in scores}))
    }


def _parts(
    task: Task, rows: Sequence[Row], entries: Sequence[ScoredRun], columns: Sequence[str], styles: plots.Styles
) -> Iterator[tuple[str, list[Exhibit]]]:
    """Each sheet's scope and exhibits. The first is on all rows."""
    for sheet in tables.list_sheets(task, rows, entries, columns):
        exhibits = [_section(sheet, section, figures, styles) for section, figures in sheet.sections()]
        exhibits += [
            Exhibit("Answers by the right answer", sheet.confusion(), plots.confusion_plot(sheet)),
            Exhibit("Ratings beside people's", None, plots.ratings_plot(sheet, styles)),
            Exhibit("Errors in years", None, plots.errors_plot(sheet, styles)),
        ]
        if not sheet.suffix:
            exhibits += [
                Exhibit("Comparisons", tables.comparison_table(task, compare_models(task, entries))),
                Exhibit("Wordings", tables.wording_table(task, entries)),
                Exhibit("Replies", sheet.replies()),
            ]
        yield (
            sheet.scope.removeprefix(", "),
            [each for each in exhibits if each.plot or (each.table and each.table.rows)],
        )


def _section(sheet: tables.Sheet, section: ReportSection, figures: Sequence[str], styles: plots.Styles) -> Exhibit:
    by_pattern = defaultdict(list)
    for name in figures:
        by_pattern[section.pattern_for(name) or ""].append(tables.spaced(name))
    meanings = [(", ".join(names), section.meanings[pattern]) for pattern, names in by_pattern.items()]
    plot = None if section is tables.AGREEMENT else plots.interval_plot(sheet, section, figures, styles)
    return Exhibit(section.title, sheet.table(section, figures), plot, meanings)


def _size(results: Results, task: Task) -> dict[str, float | None]:
    rows = results.rows(task)
    decided = [row for row in rows if row.get(verified_column(task)) is not None]
    return {
        "rows": len(rows),
        "detectable": detectable_difference(task, rows),
        "decided": len(decided),
        "verified": sum(row[verified_column(task)] for row in decided),
        "by_guessing": verified_by_guessing(
            task, decided, results.manifest.raters if results.manifest.study_sha256 else 1
        ),
    }


def _browser(results: Results, task: Task, entries: Sequence[ScoredRun]) -> str:
    replies: dict[str, dict[int, list[ParsedReply]]] = defaultdict(lambda: defaultdict(list))
    for number, entry in enumerate(entries):
        for reading in entry.readings:
            replies[reading.row["key"]][number].append(reading)
    rows = [row for row in results.rows(task) if any(entries[n].scores.kind != "baseline" for n in replies[row["key"]])]
    files = PictureFiles(results.release).write(task, rows)
    for path in {path for shown in files.values() for path in shown}:
        if not (copy := results.folder / _address(path)).exists():
            write_atomically(copy, path.read_bytes())

    def is_wrong(readings: Sequence[ParsedReply]) -> bool:
        """Of people, if most were not right. A rating is wrong only if there is none."""
        right = [task.is_right(e.row, e.answer) if task.target else bool(e.answer) for e in readings if e.is_scored]
        return bool(right) and 2 * sum(right) <= len(right)

    columns = [each for each in tables.splitting_columns(rows, _MAX_CHOICES) if "image" not in each] if rows else []
    choices = {name: sorted({tables.value_of(row, name) for row in rows}, key=tables.naturally) for name in columns}
    return render_page(
        _PACKAGE,
        "items.html",
        title=f"Items of {task.name}",
        task=task,
        rows=rows,
        entries=entries,
        replies=replies,
        pictures={key: list(map(_address, shown)) for key, shown in files.items()},
        answers=sorted({task.target(row) for row in rows}) if task.target else [],
        choices={column: values for column, values in choices.items() if len(values) > 1},
        value_of=tables.value_of,
        is_wrong=is_wrong,
    )


def _address(picture: Path) -> str:
    return f"pictures/{picture.name[:16]}.jpg"
