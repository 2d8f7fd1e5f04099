"""Tables that sum up whole runs: the overview, overall scores, paired comparisons and the effect of wording."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from statistics import fmean

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.core.templates import listed
from visual_explica.evaluation.results.comparisons import SIGNIFICANCE_LEVEL, Comparison
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.results.tables import in_report_order, spaced
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Overall, Summary, Task

# What the overview adds to a task's name, by its main figure.
_UNITS = {"accuracy": "", "kendall_tau": " (tau)", "pearson": " (r)"}
# The fields of `Scores` that the table of replies shows.
_REQUEST_COUNTS = ("items", "total", "answered", "out_of_format", "truncated", "blocked", "failed")


def overview_table(runs_by_task: Mapping[Task, Sequence[ScoredRun]]) -> PrintedTable:
    """Returns a table of each model's main figure on each task, above chance and the majority baseline.

    A model that is incomplete on any task is marked. If any has many unread replies, a last column counts them.
    """
    all_runs = in_report_order(list(chain.from_iterable(runs_by_task.values())))
    has_unread = any(run.scores.has_many_unread for run in all_runs)
    rows = []
    for model, scores_by_task in _scores_by_model_and_task(all_runs).items():
        row: list[Cell] = [_model_label(model, scores_by_task.values())]
        for task in runs_by_task:
            scores = scores_by_task.get(task.name)
            row.append(main_figure(scores) if scores else None)
        if has_unread:
            row.append(_unread_replies(scores_by_task.values()))
        rows.append(row)

    header, titles = task_headings(runs_by_task)
    chance: list[Cell] = ["chance"]
    majority: list[Cell] = ["majority"]
    for runs in runs_by_task.values():
        widest = _widest(runs)
        figure = _main_figure_name(widest)
        chance.append(_level(widest.baselines.get("chance") if figure == "accuracy" else 0.0))
        majority.append(_level(widest.majority_level(figure)))
    caption = "Each task's accuracy, or the correlation named. Higher is better. Intervals are 95%, and n counts items."
    if has_unread:
        header.append("unread replies")
        titles.append("unread replies")
        chance.append(None)
        majority.append(None)
        caption += " An unread reply counts as wrong, unless it was cut off or blocked."
    caption += submissions_note(runs_by_task)
    rows = [*rows, chance, majority] if rows else []
    return PrintedTable("overview", caption, ["model", *header], rows, ["model", *titles])


def submissions_note(runs_by_task: Mapping[Task, Sequence[ScoredRun]]) -> str:
    """Returns a caption's sentence on the runs that answered a hidden edition, if there are any."""
    all_runs = chain.from_iterable(runs_by_task.values())
    models = dict.fromkeys(scored.scores.model for scored in all_runs if scored.run and scored.run.hidden_keys)
    return f" The rows for {listed(models)} cover only the items of the hidden edition's test split." if models else ""


def task_headings(runs_by_task: Mapping[Task, Sequence[ScoredRun]]) -> tuple[list[str], list[str]]:
    """Returns the heading of each task's main figure in a CSV file, and the one that readers see."""
    figures = {task.name: _main_figure_name(_widest(runs)) for task, runs in runs_by_task.items()}
    header = [f"{task}: {spaced(figure)}" for task, figure in figures.items()]
    return header, [spaced(task) + _UNITS[figure] for task, figure in figures.items()]


def _widest(runs: Sequence[ScoredRun]) -> Scores:
    return max((run.scores for run in runs), key=lambda scores: scores.items)


def replies_table(all_scores: Sequence[Scores]) -> PrintedTable:
    """Returns what became of each run's requests, with the tasks' own counts, such as the outliers among ratings."""
    all_scores = [scores for scores in all_scores if scores.kind != "baseline"]
    count_names = dict.fromkeys(name for scores in all_scores for name in scores.counts if name != "in_headline")
    rows: list[list[Cell]] = []
    for scores in all_scores:
        request_counts = [getattr(scores, name) for name in _REQUEST_COUNTS]
        rows.append([scores.task, scores.model, *request_counts, *map(scores.counts.get, count_names)])
    header = ["task", "model", *map(spaced, (*_REQUEST_COUNTS, *count_names))]
    return PrintedTable("replies", "What became of the requests.", header, rows)


def _level(value: float | None) -> Figure | None:
    return None if value is None else Figure(value=value)


def _unread_replies(all_scores: Iterable[Scores]) -> str:
    counts = [f"{scores.unread:,} of {scores.replies:,} on {scores.task}" for scores in all_scores if scores.unread]
    return "; ".join(counts)


def overall_summaries(runs_by_task: Mapping[Task, Sequence[ScoredRun]], overall: Overall) -> dict[str, Summary]:
    """Returns the overall score of each model that has one, by its label in the report. Baselines are left out."""
    runs = [run for run in chain.from_iterable(runs_by_task.values()) if run.scores.kind != "baseline"]
    summaries = {}
    for model, scores_by_task in _scores_by_model_and_task(runs).items():
        summary = overall(scores_by_task)
        if summary:
            summaries[_model_label(model, scores_by_task.values())] = summary
    return summaries


def overall_table(summaries: Mapping[str, Summary]) -> PrintedTable:
    """Returns a table of each model's overall score and its parts. There must be at least one summary."""
    rows: list[list[Cell]] = [[model, *summary.figures.values()] for model, summary in summaries.items()]
    first_summary = next(iter(summaries.values()))
    header = ["model", *first_summary.figures]
    return PrintedTable("overall", "The overall score and its parts, out of 100. Higher is better.", header, rows)


def comparison_table(task: Task, comparisons: Sequence[Comparison]) -> PrintedTable:
    """Returns a table of the paired comparisons, each with a verdict in words."""
    header = ["first", "second", "figure", "first minus second", "corrected p", "detectable", "verdict"]
    rows: list[list[Cell]] = [
        [
            comparison.first,
            comparison.second,
            spaced(comparison.figure),
            comparison.difference,
            comparison.p,
            comparison.detectable,
            _verdict(comparison),
        ]
        for comparison in comparisons
    ]
    caption = (
        f"Paired t-tests on {task.name}, on the n items that both answered, with standard errors from a cluster "
        f"bootstrap. The 95% intervals and p have Bonferroni's correction for {len(rows)} comparisons. Detectable is "
        "the minimum detectable effect at 80% power."
    )
    return PrintedTable(f"{task.name}-comparisons", caption, header, rows)


def _verdict(comparison: Comparison) -> str:
    if comparison.p is None:
        return "too few items, or none that varies"
    if comparison.p >= SIGNIFICANCE_LEVEL:
        return "no difference shown"
    first_is_higher = (comparison.difference.value or 0) > 0
    higher_is_better = comparison.figure != "mae"
    return "the first is better" if first_is_higher == higher_is_better else "the second is better"


def wording_table(task: Task, runs: Sequence[ScoredRun]) -> PrintedTable | None:
    """Returns a table of how far the main figure varies with the wording.

    It has the models that answered the same items in several wordings, and is None if no model did.
    """
    # Runs are comparable if they have the same source and the same rows, so both of these are keyed by that.
    values_by_wording: dict[tuple[str, frozenset[str]], dict[str, float]] = defaultdict(dict)
    model_names = {}
    for scored_run in runs:
        run = scored_run.run
        figure = main_figure(scored_run.scores)
        if run and run.prompt and figure and figure.value is not None:
            keys = frozenset(reply.key for reply in run.replies)
            values_by_wording[run.source, keys][run.prompt] = figure.value
            model_names[run.source, keys] = run.marked(run.base_model or run.model)

    rows: list[list[Cell]] = []
    for (source, keys), values in values_by_wording.items():
        if len(values) > 1:
            rows.append([model_names[source, keys], len(keys), *_wording_cells(values)])
    if not rows:
        return None
    header = ["model", "items", "wordings", "mean", "lowest", "highest", "spread", "best wording"]
    caption = f"How much the prompt's wording moves the main figure of {task.name}. A smaller spread is better."
    return PrintedTable(f"{task.name}-wordings", caption, header, rows)


def _wording_cells(values_by_wording: Mapping[str, float]) -> list[Cell]:
    """Returns the cells of the wording table from "wordings" to "best wording"."""
    values = list(values_by_wording.values())
    lowest = min(values)
    highest = max(values)
    best_wording = max(values_by_wording, key=lambda wording: values_by_wording[wording])
    return [len(values), fmean(values), lowest, highest, highest - lowest, best_wording]


def _scores_by_model_and_task(runs: Iterable[ScoredRun]) -> dict[str, dict[str, Scores]]:
    grouped: dict[str, dict[str, Scores]] = defaultdict(dict)
    for run in runs:
        grouped[run.scores.model][run.scores.task] = run.scores
    return grouped


def _model_label(model: str, all_scores: Iterable[Scores]) -> str:
    """Returns the model's name, with a note if any of its runs is incomplete."""
    if all(scores.complete for scores in all_scores):
        return model
    return f"{model} [incomplete]"


def _main_figure_name(scores: Scores) -> str:
    for name in ("kendall_tau", "accuracy"):
        if name in scores.figures:
            return name
    return "pearson"


def main_figure(scores: Scores) -> Figure | None:
    return scores.figures.get(_main_figure_name(scores))
