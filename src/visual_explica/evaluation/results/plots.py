"""A sheet's figures. Each row is labelled, so that no plot depends on color alone."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from visual_explica.evaluation.results.tables import ResultRow, Sheet, answer_label, spaced
from visual_explica.evaluation.tasks import ReportSection, Scale

# Paul Tol's muted scheme, which stays distinct with the common color blindnesses, and an orange of his.
_COLORS = ("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE", "#882255", "#44AA99", "#EE7733", "#AA4499", "#999933")
_MARKERS = "osD^vP<X>h*"
_STYLE: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "0",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
}
_RANGES = {Scale.SHARE: (-0.04, 1.04), Scale.CORRELATION: (-1.08, 1.08), Scale.GAP: (-1.08, 1.08)}
_PANELS = 4
_ERRORS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500)
# About one point of the rating scale.
_BANDWIDTH = 0.08

Styles = Mapping[str, tuple[str, str]]
"""Each model's color and marker."""


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Canvas]

    def files(self) -> dict[str, bytes]:
        found = {}
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of letters that the font lacks.
            canvas = self.draw()
            for kind, metadata in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
                canvas.savefig(data := io.BytesIO(), format=kind, metadata=metadata)
                canvas.set_layout_engine("none")
                found[f"figures/{self.name}.{kind}"] = data.getvalue()
        return found


def assign_styles(lines: Sequence[ResultRow]) -> Styles:
    models = sorted({line.scores.model for line in lines if line.scores.kind == "model"})
    others = {
        line.scores.model: ("#000000", "*") if line.scores.kind == "people" else ("#777777", "x") for line in lines
    }
    return others | {name: (_COLORS[at % len(_COLORS)], _MARKERS[at % len(_MARKERS)]) for at, name in enumerate(models)}


def interval_plot(sheet: Sheet, section: ReportSection, figures: Sequence[str], styles: Styles) -> Plot:
    lines = [line for line in sheet.lines if not line.measures.figures.keys().isdisjoint(figures)]
    labels = [fill(line.label, 44, break_long_words=False) for line in lines]
    height = 0.9 + len(lines) * (0.08 + 0.14 * max(label.count("\n") + 1 for label in labels))

    def draw() -> Canvas:
        canvas, panels = _panels(
            len(figures), (1.9, height), margin=0.075 * max(map(len, "\n".join(labels).split("\n")))
        )
        for name, axes in zip(figures, panels, strict=True):
            for row, line in enumerate(lines):
                color, marker = styles[line.scores.model]
                if (each := line.measures.figures.get(name)) and each.value is not None:
                    if each.low is not None:
                        axes.plot([each.low, each.high], [row, row], color=color, linewidth=2)
                    inside = color if line.scores.complete else "white"
                    axes.plot(each.value, row, marker, color=color, markerfacecolor=inside, markersize=7)
            chance = lines[0].measures.baselines.get("chance") if name.startswith("accuracy") else None
            if (mark := chance if section.scale is Scale.SHARE else 0) is not None:
                axes.axvline(mark, color="#777777", linestyle=":", linewidth=1)
            unit = "years" if section.scale is Scale.YEARS else section.scale.name.lower()
            axes.set(
                title=fill(spaced(name), 26),
                xlabel=unit,
                xlim=_RANGES.get(section.scale),
                ylim=(len(lines) - 0.5, -0.5),
            )
            axes.set_yticks(range(len(lines)), labels)
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 5, 10]))
            axes.grid(color="#eeeeee")
        return canvas

    notes = "Lines are 95% intervals, a hollow mark is an incomplete run, and the dotted line is chance."
    return Plot(sheet.name(section.name), f"{sheet.caption(section.title)} {notes}", draw)


def confusion_plot(sheet: Sheet) -> Plot | None:
    lines = [line for line in sheet.lines if line.measures.confusion]

    def draw() -> Canvas:
        side = 1.3 + 0.3 * max(len(line.measures.confusion) for line in lines)
        canvas, panels = _panels(len(lines), (side + 0.4, side + 0.2), share=False)
        for line, axes in zip(lines, panels, strict=True):
            matrix = line.measures.confusion
            counts = np.array([list(row.values()) for row in matrix.values()])
            shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            axes.pcolormesh(*(np.arange(n + 1) - 0.5 for n in counts.shape[::-1]), shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), count in np.ndenumerate(counts):
                ink = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, count, ha="center", va="center", color=ink, fontsize=8, in_layout=False)
            axes.set_xticks(
                range(counts.shape[1]), map(answer_label, next(iter(matrix.values()))), rotation=40, ha="right"
            )
            axes.set_yticks(range(len(matrix)), matrix)
            axes.set(
                title=fill(line.label, 28), xlabel="answer given", ylabel="right answer", ylim=(len(matrix) - 0.5, -0.5)
            )
        return canvas

    caption = f"{sheet.caption('Answers by the right answer')} A dark diagonal is good."
    return Plot(sheet.name("confusion"), caption, draw) if lines else None


def ratings_plot(sheet: Sheet, styles: Styles) -> Plot | None:
    cases = [(line, label, each) for line in sheet.lines for label, each in line.measures.ratings.items()]

    def draw() -> Canvas:
        canvas, panels = _panels(len(cases), (2.2, 1.8))
        grid = np.linspace(0, 1, 51)
        for (line, label, ratings), axes in zip(cases, panels, strict=True):
            for who, color, dashes in (("people", "black", "--"), ("model", styles[line.scores.model][0], "-")):
                if ratings[who]:
                    kernels = np.exp(-0.5 * ((grid[:, None] - np.array(ratings[who])) / _BANDWIDTH) ** 2)
                    axes.plot(grid, kernels.mean(axis=1) / (_BANDWIDTH * np.sqrt(2 * np.pi)), dashes, color=color)
            axes.set(title=f"{fill(line.label, 30)}\n{label}", xlabel="rating, scaled", ylabel="density", xlim=(0, 1))
        return canvas

    caption = f"{sheet.caption('Ratings')} The dashed line is people's, as the release has them. Alike is good."
    return Plot(sheet.name("ratings"), caption, draw) if cases else None


def errors_plot(sheet: Sheet, styles: Styles) -> Plot | None:
    errors = [(line, line.measures.errors) for line in sheet.lines if line.measures.errors]

    def draw() -> Canvas:
        canvas, [axes] = _panels(1, (7, max(3, 0.22 * len(errors))))
        for line, each in errors:
            color, marker = styles[line.scores.model]
            shares = [sum(error <= bound for error in each) / len(each) for bound in _ERRORS]
            axes.plot(range(len(_ERRORS)), shares, marker=marker, color=color, label=line.label)
        axes.set_xticks(range(len(_ERRORS)), _ERRORS)
        axes.set(xlabel="years off, at most", ylabel="share of the years given", ylim=_RANGES[Scale.SHARE])
        canvas.legend(loc="outside right upper", frameon=False)
        return canvas

    return Plot(sheet.name("errors"), f"{sheet.caption('Errors in years')} Higher is better.", draw) if errors else None


def _panels(
    count: int, size: tuple[float, float], margin: float = 0.3, *, share: bool = True
) -> tuple[Canvas, list[Any]]:
    """`size` is one panel's, in inches."""
    columns, rows = min(count, _PANELS), ceil(count / _PANELS)
    canvas = Canvas((margin + 0.3 + columns * size[0], rows * size[1]), layout="constrained")
    panels = list(canvas.subplots(rows, columns, sharey=share, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return canvas, panels[:count]
