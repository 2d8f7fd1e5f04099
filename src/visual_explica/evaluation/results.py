"""The folder of one release's scores, with a report that sets the models side by side."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, read_record, write_atomically
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.tasks import Overall, Task
from visual_explica.release.files import read_manifest
from visual_explica.report.pages import render_page

# About one point of the rating scale.
_BANDWIDTH = 0.08
_GRID = np.linspace(0, 1, 51)


class Results:
    """`tasks` are all that the release has, in the order of the report."""

    def __init__(self, release: Path, root: Path, tasks: Sequence[Task], overall: Overall) -> None:
        self._overall = overall
        self._tasks = tasks
        self.release = release.resolve()
        self._manifest = read_manifest(release)
        self.folder = root.resolve() / f"{self._manifest.version}-{self._manifest.inputs_sha256[:8]}"
        self.report = self.folder / "report.html"
        if self.folder.is_relative_to(self.release):
            raise InputError("A release never changes, so results cannot go inside it. Choose a folder with --out.")

    def add(self, scores: Scores) -> Scores:
        write_atomically(
            self.folder / "scores" / f"{scores.task}-{digest(scores.model)[:12]}.json", scores.model_dump_json()
        )
        write_atomically(self.report, self._page(self._stored()))
        return scores

    def overall(self, model: str) -> str | None:
        return self._overall({each.task: each for each in self._stored() if each.model == model})

    def _stored(self) -> list[Scores]:
        paths, fix = self.folder.glob("scores/[!.]*.json"), "Delete it, and score that run again."
        return sorted((read_record(path, TypeAdapter(Scores), fix) for path in paths), key=lambda each: each.model)

    def _page(self, scores: Sequence[Scores]) -> str:
        by_task = ((task, [each for each in scores if each.task == task.name]) for task in self._tasks)
        return render_page(
            "visual_explica.evaluation",
            "results.html",
            title=f"Results on {self._manifest.name} {self._manifest.version}",
            tasks={task: runs for task, runs in by_task if runs},
            models=sorted({each.model for each in scores}),
            is_draft=self._manifest.draft,
            overall=self.overall,
            density=_density,
        )


def _density(ratings: Sequence[float]) -> str:
    """An SVG line's points in a 100 x 40 box, on a scale that just holds ratings that are all the same."""
    heights = np.exp(-0.5 * ((_GRID[:, None] - np.array(ratings)) / _BANDWIDTH) ** 2).mean(axis=1)
    return " ".join(f"{100 * x:.0f},{39 - 38 * y:.1f}" for x, y in zip(_GRID, heights, strict=True))
