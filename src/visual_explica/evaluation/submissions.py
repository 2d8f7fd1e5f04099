"""Asks the questions of an edition with hidden answers, scores its labelled part, and writes the submission."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, write_atomically
from visual_explica.core.printed_tables import Figure, spreadsheet_text
from visual_explica.evaluation.items import cached_picture
from visual_explica.evaluation.questions_edition import QUESTION_COLUMNS, questions_table
from visual_explica.evaluation.requests import Request
from visual_explica.evaluation.results.folder import Run, ScoredRun, score_run
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.scoring import Outcome, Reply
from visual_explica.evaluation.tasks import Answered, Question, Task
from visual_explica.release.files import CARD, read_questions_listing, read_rows
from visual_explica.release.tables import LABELLED, TEST, Row

_FINISH_REASONS = {None: "stop", Outcome.TRUNCATED: "length", Outcome.BLOCKED: "content_filter"}


class HiddenEdition:
    """An edition with hidden answers. `name` tells it from any other."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listing = read_questions_listing(folder)
        self.task_names = self._listing.tasks
        data_hashes = [found for name, found in self._listing.files.items() if name.startswith("data/")]
        self.name = f"{self._listing.version}-hidden-{digest(data_hashes)[:8]}"

    @property
    def is_draft(self) -> bool:
        if self._listing.draft is not None:
            return self._listing.draft
        card = self._folder / CARD
        return card.is_file() and b"> **Draft:" in card.read_bytes()

    def part(self, task: Task, limit: int | None) -> "Part":
        """Returns a task's questions, of which the first `limit` of each split are to be asked."""
        rows: dict[str, list[Row]] = {LABELLED: [], TEST: []}
        asked = []
        for split, its_rows in rows.items():
            for row in self._read(task, split):
                images = row.pop("images")
                if limit is None or len(its_rows) < limit:
                    pictures = [cached_picture(image["bytes"]) for image in images]
                    asked.append(Request(row["key"], row, row["question"], pictures, tuple(row["options"]), 0.0))
                its_rows.append(row)
        return Part(_as_published(task), labelled=rows[LABELLED], hidden=rows[TEST], asked=asked)

    def folder_for(self, run: Run, out: Path) -> Path:
        """Returns where a submission goes: in `out`, unless another model's or edition's is there."""
        owner = f"{self.name}-{run.source}"
        marker = out / ".submissions-of"
        if not marker.exists() and not any(out.glob("submission-*.csv")):
            write_atomically(marker, owner)
        if marker.exists() and marker.read_text() == owner:
            return out
        return out / f"{re.sub(r'[^A-Za-z0-9]+', '-', run.base_model or run.model)}-{digest(owner)[:6]}"

    def _read(self, task: Task, split: str) -> Iterator[Row]:
        """Yields a split's questions in the edition's own random order."""
        for name in self._listing.files_of(task.name, split):
            for row in read_rows(self._folder / name):
                if not row.keys() >= QUESTION_COLUMNS.keys():
                    raise InputError(f"{self._folder / name} is no table of questions. Copy the edition again.")
                yield row | {"key": row["item_id"]}


@dataclass(frozen=True)
class Part:
    """One task of an edition. Only its `labelled` questions have their answers."""

    task: Task
    labelled: Sequence[Row]
    hidden: Sequence[Row]
    asked: Sequence[Request]

    def score_labelled(self, run: Run, *, is_draft: bool) -> ScoredRun:
        labelled_run = run.model_copy(update={"replies": _replies_to(self.labelled, run)})
        return score_run(self.task, self.labelled, labelled_run, is_draft=is_draft)

    def write_submission(self, run: Run, folder: Path) -> Path:
        """Writes the replies to the hidden questions. An error's text stays out, as it may name a private server."""
        rows = [("item_id", "answer", "finish_reason")]
        for reply in _replies_to(self.hidden, run):
            rows.append((reply.key, reply.text or "", "error" if reply.is_failure else _FINISH_REASONS[reply.stop]))
        path = folder / f"submission-{self.task.name}.csv"
        write_atomically(path, spreadsheet_text(rows))
        return path

    def count_unanswered(self, run: Run) -> int:
        """Returns how many hidden questions were not asked, or failed."""
        return len(self.hidden) - sum(not reply.is_failure for reply in _replies_to(self.hidden, run))


def _replies_to(rows: Sequence[Row], run: Run) -> list[Reply]:
    keys = {row["key"] for row in rows}
    return [reply for reply in run.replies if reply.key in keys]


def _as_published(task: Task) -> Task:
    """Returns the task for an edition's rows, which have only a question, its options, and perhaps its answer."""
    return Task(
        name=task.name,
        table=questions_table(task),
        view=task.view,
        ask=lambda row, _direct: Question(row["question"], "", tuple(row["options"])),
        vocabulary=task.vocabulary,
        target=lambda row: row["answer"] or "",
        measure=_accuracy,
    )


def _accuracy(answers: Sequence[Answered]) -> Measures:
    """It has no interval, since an edition does not say which questions are about the same pictures."""
    accuracy = sum(answer == row["answer"] for row, answer in answers) / len(answers)
    measures = Measures(accuracy=accuracy, figures={"accuracy": Figure(value=accuracy, n=len(answers))})
    if all(row["options"] for row, _ in answers):
        measures.baselines["chance"] = sum(1 / len(row["options"]) for row, _ in answers) / len(answers)
        measures.baselines["majority"] = max(Counter(row["answer"] for row, _ in answers).values()) / len(answers)
    return measures
