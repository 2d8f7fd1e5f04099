"""The folder of one release's results. Its records are a stored format: add fields, never change them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, read_record, shown, write_atomically, write_if_changed
from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import MIN_GROUPS
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.people import PEOPLE, answers_by_key, verified_column, vote_columns
from visual_explica.evaluation.scores import Kind, Scores
from visual_explica.evaluation.scoring import ParsedReply, Reply, read_replies, score_readings
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import data_files, read_manifest, read_votes
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

_FIX = "Delete it, and score that run again."


class Run(BaseModel):
    """One model's replies to one task. `source` tells it from another that goes by the same name.

    `other_names` are for it to take in that case. `base_model` is the name without the run's settings.
    """

    task: str
    model: str
    kind: Kind = "model"
    source: str = ""
    other_names: list[str] = []
    base_model: str | None = None
    prompt: str | None = None
    template: str | None = None
    max_tokens: int | None = None
    replies: list[Reply]

    def holds(self, other: "Run") -> bool:
        """Whether it has all that the other has, failed requests aside."""
        return set(self.replies) >= {each for each in other.replies if each.text is not None}


@dataclass(frozen=True)
class ScoredRun:
    """A line of the results. Scores that were stored without their replies have no `run`."""

    scores: Scores
    run: Run | None = None
    readings: Sequence[ParsedReply] = ()


def score_run(task: Task, rows: Sequence[Row], run: Run) -> ScoredRun:
    readings = read_replies(task, rows, run.replies)
    scores = score_readings(task, run.model, rows, readings, run.kind)
    scores.prompt = run.prompt
    scores.unknown_ids = sorted({reply.key for reply in run.replies} - {row["key"] for row in rows})
    return ScoredRun(scores, run, readings)


class Results:
    def __init__(self, release: Path, root: Path) -> None:
        self.release = release.resolve()
        self.manifest = read_manifest(release)
        self.folder = root.resolve() / f"{self.manifest.version}-{self.manifest.inputs_sha256[:8]}"
        self.report = self.folder / "report.html"
        self.rows = cache(self._rows)
        if self.folder.is_relative_to(self.release):
            raise InputError("A release never changes, so results cannot go inside it. Choose a folder with --out.")

    def lock(self) -> FileLock:
        """Several models may be run at once."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def within(self, tasks: Sequence[Task]) -> list[Task]:
        """Those that the release has items for."""
        return [task for task in tasks if data_files(self.release, task.table)]

    def answered(self, tasks: Sequence[Task]) -> list[Task]:
        """Those that a model or people have answered."""
        return [task for task in tasks if any(self.folder.glob(f"scores/{task.name}-*")) or any(self._study(task))]

    def add(self, task: Task, run: Run) -> ScoredRun:
        """It takes the place only of a run from the same source, whose replies are then set aside."""
        with self.lock():
            run = run.model_copy(update={"model": self._name_for(run)})
            path = self._path("replies", run.task, run.model)
            if path.exists() and not run.holds(old := read_record(path, TypeAdapter(Run), _FIX)):
                aside = self.folder / "replaced" / f"{path.stem}-{digest(old.model_dump())[:8]}.json"
                write_atomically(aside, path.read_bytes())
                log.warning(
                    "These replace the %s replies of %s, which are now in %s.", task.name, old.model, shown(aside)
                )
            if not path.exists() and (alone := self._path("scores", run.task, run.model)).exists():
                write_atomically(self.folder / "replaced" / f"scores-{alone.name}", alone.read_bytes())
            write_atomically(path, run.model_dump_json(exclude={"other_names"}))
            self.rows.cache_clear()
            return self._entry(task, run)

    def _entry(self, task: Task, run: Run) -> ScoredRun:
        """Saves the scores of a run that is stored."""
        entry = score_run(task, self.rows(task), run)
        if run.source and run.kind != "baseline":
            write_if_changed(self._path("scores", run.task, run.model), entry.scores.model_dump_json().encode())
        return entry

    def entries(self, task: Task) -> list[ScoredRun]:
        """A run that a longer one of the same model has gone on from is left out."""
        runs = self.runs(task)
        entries = [self._entry(task, run) for run in (*self._study(task), *runs)]
        kept = [each for each in entries if not any(_goes_on_from(each.run, other) for other in runs)]
        return kept + [ScoredRun(each) for each in self._scores_without_replies(task)]

    def runs(self, task: Task | None = None) -> list[Run]:
        paths = sorted(self.folder.glob(f"replies/{task.name if task else '[!.]*'}-*.json"))
        return [read_record(path, TypeAdapter(Run), _FIX) for path in paths]

    def _rows(self, task: Task) -> list[Row]:
        """If the release has no study of the task, people's answers from elsewhere say which are verified."""
        rows = task_rows(self.release, task)
        if not task.target or verified_column(task) in rows[0]:
            return rows
        # Two files may each have a "rater 1". Only one that another holds whole is the same people's.
        batches: list[Run] = []
        for run in sorted((each for each in self.runs(task) if each.kind == "people"), key=lambda r: -len(r.replies)):
            batches += [run] * (not any(each.holds(run) for each in batches))
        votes = (
            {"task": task.name, "key": each.row["key"], "answer": each.answer or ""}
            for each in read_replies(task, rows, [reply for run in batches for reply in run.replies])
            if each.is_scored
        )
        given = answers_by_key(list(votes), task)
        return [row | vote_columns(task, row, given[row["key"]], 1) for row in rows] if given else rows

    def _study(self, task: Task) -> Iterator[Run]:
        votes = [vote for vote in read_votes(self.release) if vote["task"] == task.name]
        if replies := [Reply(vote["key"], vote["answer"], rater=vote["rater"]) for vote in votes]:
            yield Run(task=task.name, model=PEOPLE, kind="people", replies=replies)

    def _scores_without_replies(self, task: Task) -> Iterator[Scores]:
        for path in sorted(self.folder.glob(f"scores/{task.name}-*.json")):
            if not (self.folder / "replies" / path.name).exists():
                scores, total = read_record(path, TypeAdapter(Scores), _FIX), len(self.rows(task))
                items = scores.items or scores.counts.get("rated_items", scores.answered)
                figures = {name: _supported(each, items) for name, each in scores.figures.items()}
                yield scores.model_copy(update={"items": items, "total": total, "figures": figures})

    def _name_for(self, run: Run) -> str:
        runs = self.runs()
        names = [run.model, *run.other_names, f"{run.model} [{run.source}]"]
        taken = {each.model for each in runs if each.source != run.source and each.task == run.task}
        taken |= {PEOPLE} if self.manifest.study_sha256 else set()
        # A folder's files for other tasks keep its name, and do not pass for the model that had the plain one first.
        taken |= {each.model for each in runs if each.source != run.source and run.other_names}
        # Scores that were stored alone can be made again by `evaluate`, but not from a table that may be gone.
        if run.base_model is None:
            alone = (name for name in names if not self._path("replies", run.task, name).exists())
            taken |= {name for name in alone if self._path("scores", run.task, name).exists()}
        free = [name for name in names if name not in taken]
        name = next((name for name in free if any(each.model == name for each in runs)), free[0])
        if name != run.model:
            log.warning("The results have another %s, so this one is called %s.", run.model, name)
        return name

    def _path(self, kind: str, task: str, model: str) -> Path:
        return self.folder / kind / f"{task}-{digest(model)[:12]}.json"


def _goes_on_from(short: Run | None, long: Run) -> bool:
    """Of two with the same replies, the one whose name has no limit stays."""
    if (
        short is None
        or short.base_model is None
        or (len(short.replies), -len(short.model)) >= (len(long.replies), -len(long.model))
    ):
        return False
    return (short.source, short.prompt) == (long.source, long.prompt) and long.holds(short)


def _supported(figure: Figure, items: int) -> Figure:
    """Without an interval that is plainly unsupported. An item may be one of two in its group."""
    return figure if figure.low != figure.high and items >= 2 * MIN_GROUPS else Figure(value=figure.value)
