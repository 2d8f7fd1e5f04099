"""The folder of one release's scores, with a report that sets the models side by side."""

from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, write_atomically
from visual_explica.core.scores import Scores
from visual_explica.evaluation.answer_table import read_replies
from visual_explica.evaluation.metrics import score_replies
from visual_explica.evaluation.questions import Task
from visual_explica.recipes.explica.evaluating.items import task_rows
from visual_explica.release.layout import read_manifest
from visual_explica.report.results import results_page


class Results:
    def __init__(self, release: Path, root: Path) -> None:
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
        everything = [Scores.model_validate_json(path.read_bytes()) for path in self.folder.glob("scores/*.json")]
        everything.sort(key=lambda each: (list(Task).index(Task(each.task)), each.model))
        title = f"Results on {self._manifest.config['release']['name']} {self._manifest.version}"
        write_atomically(self.report, results_page(title, everything, is_draft=self._manifest.draft))
        return scores


def score_table(release: Path, answers: Path, task: Task, model: str) -> Scores:
    rows = task_rows(release, task)
    scores = score_replies(task, model, rows, read_replies(answers, task, rows))
    if not scores.answered:
        unknown = f" Its ids, such as {scores.unknown_ids[0]!r}, are not this release's." if scores.unknown_ids else ""
        raise InputError(f"{answers} answers no item of {release}.{unknown}")
    return scores
