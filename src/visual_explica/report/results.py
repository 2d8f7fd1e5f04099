"""The page that compares models on one release."""

from collections.abc import Sequence

import numpy as np

from visual_explica.core.pairs import Connective
from visual_explica.core.scores import Scores
from visual_explica.core.templates import templates

# About one point of the rating scale.
_BANDWIDTH = 0.08
_GRID = np.linspace(0, 1, 51)


def results_page(title: str, scores: Sequence[Scores], *, is_draft: bool) -> str:
    tasks = {
        task: [each for each in scores if each.task == task] for task in dict.fromkeys(each.task for each in scores)
    }
    return (
        templates("visual_explica.report")
        .get_template("results.html")
        .render(
            title=title,
            tasks=tasks,
            models=sorted({each.model for each in scores}),
            connectives=list(Connective),
            is_draft=is_draft,
            density=_density,
        )
    )


def _density(ratings: Sequence[float]) -> str:
    """An SVG line's points in a 100 x 40 box, on a scale that just holds ratings that are all the same."""
    heights = np.exp(-0.5 * ((_GRID[:, None] - np.array(ratings)) / _BANDWIDTH) ** 2).mean(axis=1)
    return " ".join(f"{100 * x:.0f},{39 - 38 * y:.1f}" for x, y in zip(_GRID, heights, strict=True))
