"""Draws a sheet's plots. Each run is labelled, so that no plot depends on color alone."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from visual_explica.core.printed_tables import DRAFT
from visual_explica.core.resampling import Values
from visual_explica.evaluation.results.tables import ResultRow, Sheet, answer_label
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import ReportSection, Scale

# Paul Tol's muted scheme, which stays distinct with the common color blindnesses, and an orange of his.
_COLORS = ("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE", "#882255", "#44AA99", "#EE7733", "#AA4499", "#999933")
_MARKERS = "osD^vP<X>h*"
_MATPLOTLIB_SETTINGS: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "0",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
}
# Without a date in it, the same plot always gives the same bytes.
_METADATA_BY_FORMAT = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_AXIS_RANGES = {Scale.SHARE: (-0.04, 1.04), Scale.CORRELATION: (-1.08, 1.08), Scale.GAP: (-1.08, 1.08)}
_AXIS_RANGES[Scale.POSITION] = _AXIS_RANGES[Scale.SHARE]
_PANELS_PER_ROW = 4
_TITLE_INCHES = 0.2
_ERROR_BOUNDS_IN_YEARS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500)
# The bandwidth of the kernel density estimate is about one point of the rating scale.
_BANDWIDTH = 0.08


@dataclass(frozen=True)
class Style:
    """A style is the color and the marker that one model has in every plot."""

    color: str
    marker: str


Styles = Mapping[str, Style]
"""Each model's style, by its name."""

_PEOPLE_STYLE = Style("#000000", "*")
_BASELINE_STYLE = Style("#777777", "x")


@dataclass(frozen=True)
class Plot:
    """A plot is a drawing with a title and a caption, which is drawn only when its files are wanted.

    `name` is their stem.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[], Canvas]

    def of_draft(self) -> "Plot":
        """Returns the plot of a draft release, which says so in the drawing too."""
        return replace(self, title=f"{self.title}\nOn a draft release", caption=f"{DRAFT} {self.caption}")

    def files(self) -> dict[str, bytes]:
        """Draws the plot, and returns it as SVG and as PDF by the files' relative paths."""
        files = {}
        # Matplotlib warns of every letter that the font lacks.
        with matplotlib.rc_context(_MATPLOTLIB_SETTINGS), warnings.catch_warnings(action="ignore"):
            canvas = self.draw()
            canvas.set_figheight(canvas.get_figheight() + _TITLE_INCHES * len(self.title.splitlines()))
            canvas.suptitle(self.title, fontsize=9, fontweight="bold")
            for file_format, metadata in _METADATA_BY_FORMAT.items():
                buffer = io.BytesIO()
                canvas.savefig(buffer, format=file_format, metadata=metadata)
                canvas.set_layout_engine("none")  # The second format keeps the layout of the first.
                files[f"figures/{self.name}.{file_format}"] = buffer.getvalue()
        return files


def assign_styles(all_scores: Sequence[Scores]) -> Styles:
    """Returns a style for each run's name. People are black, baselines are gray, and models take turns at colors."""
    styles = {scores.model: _PEOPLE_STYLE if scores.kind == "people" else _BASELINE_STYLE for scores in all_scores}
    models = sorted({scores.model for scores in all_scores if scores.kind == "model"})
    for index, model in enumerate(models):
        styles[model] = Style(_COLORS[index % len(_COLORS)], _MARKERS[index % len(_MARKERS)])
    return styles


def interval_plot(sheet: Sheet, section: ReportSection, figures: Sequence[str], styles: Styles) -> Plot:
    """Returns a plot with a panel for each figure, which shows each run's value and 95% confidence interval."""
    results = sheet.rows_with_any(figures)
    repeats = _repeats(figures, results)
    figures = [name for name in figures if name not in repeats]
    labels = [fill(result.name, 44, break_long_words=False) for result in results]
    most_lines = max(label.count("\n") + 1 for label in labels)
    longest_line = max(len(line) for label in labels for line in label.split("\n"))
    height = 0.9 + len(results) * (0.08 + 0.14 * most_lines)
    unit = "share" if section.scale is Scale.POSITION else section.scale.name.lower()

    def draw() -> Canvas:
        canvas, panels = _make_panels(len(figures), width=1.9, height=height, margin=0.075 * longest_line)
        for name, axes in zip(figures, panels, strict=True):
            _draw_intervals(axes, name, results, styles)
            chance = sheet.chance_level(section, name)
            if chance is not None:
                axes.axvline(chance, color="#777777", linestyle=":", linewidth=1)
            majority = sheet.majority_level(name)
            if majority not in (None, chance):
                axes.axvline(majority, color="#777777", linestyle="--", linewidth=1)
            axes.set(
                title=fill(section.label_for(name), 26),
                xlabel=unit,
                xlim=_AXIS_RANGES.get(section.scale),
                ylim=(len(results) - 0.5, -0.5),
            )
            axes.set_yticks(range(len(results)), labels)
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 5, 10]))
            axes.grid(color="#eeeeee")
        return canvas

    notes = "Lines are 95% intervals, a hollow mark is an incomplete run, and the dotted line is chance."
    notes += " A dashed line is the majority baseline, where that differs."
    if repeats:
        notes += " A panel that would repeat another is left out."
    return _plot(sheet, section.name, section.title, notes, draw)


def _plot(sheet: Sheet, part: str, title: str, notes: str, draw: Callable[[], Canvas]) -> Plot:
    return Plot(sheet.file_stem(part), f"{sheet.task.name}: {title}", f"{sheet.caption(title)} {notes}", draw)


def _draw_intervals(axes: Any, figure_name: str, results: Sequence[ResultRow], styles: Styles) -> None:
    for y, result in enumerate(results):
        figure = result.measures.figures.get(figure_name)
        if figure is None or figure.value is None:
            continue
        style = styles[result.scores.model]
        if figure.low is not None:
            axes.plot([figure.low, figure.high], [y, y], color=style.color, linewidth=2)
        face_color = style.color if result.scores.complete else "white"
        axes.plot(figure.value, y, style.marker, color=style.color, markerfacecolor=face_color, markersize=7)


def _repeats(figures: Sequence[str], results: Sequence[ResultRow]) -> set[str]:
    """Returns the variants of a figure, such as accuracy_strict, that equal it for every run that has them."""
    all_figures = [result.measures.figures for result in results]
    return {
        variant
        for base, variant in permutations(figures, 2)
        if variant.startswith(f"{base}_")
        and all(of_run[variant] == of_run.get(base) for of_run in all_figures if variant in of_run)
    }


def confusion_plot(sheet: Sheet) -> Plot | None:
    """Returns a plot of each run's confusion matrix, or None if no run has one."""
    results = [result for result in sheet.result_rows if result.measures.confusion]
    if not results:
        return None

    def draw() -> Canvas:
        side = 1.3 + 0.3 * max(len(result.measures.confusion) for result in results)
        canvas, panels = _make_panels(len(results), width=side + 0.4, height=side + 0.2, share_y=False)
        for result, axes in zip(results, panels, strict=True):
            _draw_confusion(axes, result)
        return canvas

    return _plot(sheet, "confusion", "Answers by the right answer", "A dark diagonal is good.", draw)


def _draw_confusion(axes: Any, result: ResultRow) -> None:
    """Draws the counts, each shaded by its share of the answers to items with the same right answer."""
    matrix = result.measures.confusion
    right_answers = list(matrix)
    given_answers = list(matrix[right_answers[0]])
    counts = np.array([list(row.values()) for row in matrix.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    x_edges = np.arange(len(given_answers) + 1) - 0.5
    y_edges = np.arange(len(right_answers) + 1) - 0.5
    axes.pcolormesh(x_edges, y_edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (y, x), count in np.ndenumerate(counts):
        text_color = "white" if shares[y, x] > 0.6 else "black"
        axes.text(x, y, count, ha="center", va="center", color=text_color, fontsize=8, in_layout=False)
    axes.set_xticks(range(len(given_answers)), map(answer_label, given_answers), rotation=40, ha="right")
    axes.set_yticks(range(len(right_answers)), right_answers)
    axes.set(
        title=fill(result.name, 28),
        xlabel="answer given",
        ylabel="right answer",
        ylim=(len(right_answers) - 0.5, -0.5),
    )


def ratings_plot(sheet: Sheet, styles: Styles) -> Plot | None:
    """Returns a plot of each run's distribution of ratings beside people's, by label, or None if people gave none."""
    results_and_labels = [(result, label) for result in sheet.result_rows for label in result.measures.ratings]
    if not any(result.measures.ratings[label]["people"] for result, label in results_and_labels):
        return None

    def draw() -> Canvas:
        canvas, panels = _make_panels(len(results_and_labels), width=2.2, height=1.8)
        grid = np.linspace(0, 1, 51)
        for (result, label), axes in zip(results_and_labels, panels, strict=True):
            ratings = result.measures.ratings[label]
            if ratings["people"]:
                axes.plot(grid, _density(ratings["people"], grid), "--", color="black")
            if ratings["model"]:
                axes.plot(grid, _density(ratings["model"], grid), "-", color=styles[result.scores.model].color)
            axes.set(title=f"{fill(result.name, 30)}\n{label}", xlabel="rating, scaled", ylabel="density", xlim=(0, 1))
        return canvas

    notes = "The dashed line is people's, as the release has them. Alike is good."
    return _plot(sheet, "ratings", "Ratings", notes, draw)


def _density(ratings: Sequence[float], grid: Values) -> Values:
    """Returns a Gaussian kernel density estimate of the ratings at each point of the grid."""
    kernels = np.exp(-0.5 * ((grid[:, None] - np.array(ratings)) / _BANDWIDTH) ** 2)
    return np.asarray(kernels.mean(axis=1) / (_BANDWIDTH * np.sqrt(2 * np.pi)))


def errors_plot(sheet: Sheet, styles: Styles) -> Plot | None:
    """Returns a plot of the cumulative distribution of each run's errors in years, or None if no run gave years."""
    results = [result for result in sheet.result_rows if result.measures.errors]
    if not results:
        return None

    def draw() -> Canvas:
        canvas, [axes] = _make_panels(1, width=7, height=max(3, 0.22 * len(results)))
        positions = range(len(_ERROR_BOUNDS_IN_YEARS))
        for result in results:
            style = styles[result.scores.model]
            shares = [_share_within(result.measures.errors, bound) for bound in _ERROR_BOUNDS_IN_YEARS]
            axes.plot(positions, shares, marker=style.marker, color=style.color, label=result.name)
        axes.set_xticks(positions, _ERROR_BOUNDS_IN_YEARS)
        axes.set(xlabel="years off, at most", ylabel="share of the years given", ylim=_AXIS_RANGES[Scale.SHARE])
        canvas.legend(loc="outside right upper", frameon=False)
        return canvas

    return _plot(sheet, "errors", "Errors in years", "Higher is better.", draw)


def _share_within(errors: Sequence[int], bound: int) -> float:
    return sum(error <= bound for error in errors) / len(errors)


def _make_panels(
    count: int, *, width: float, height: float, margin: float = 0.3, share_y: bool = True
) -> tuple[Canvas, list[Any]]:
    """Returns a canvas and its grid of `count` panels.

    `width` and `height` are those of one panel, and `margin` is the room for labels on the left, all in inches.
    """
    columns = min(count, _PANELS_PER_ROW)
    rows = ceil(count / _PANELS_PER_ROW)
    canvas = Canvas((margin + 0.3 + columns * width, rows * height), layout="constrained")
    panels = list(canvas.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return canvas, panels[:count]
