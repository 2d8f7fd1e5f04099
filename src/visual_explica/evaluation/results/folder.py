"""The folder of one release's results. Its records are a stored format: add fields, never change them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field, TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, read_record, shown, write_atomically, write_if_changed
from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import MIN_GROUPS
from visual_explica.evaluation.items import offered_tasks, task_rows
from visual_explica.evaluation.local_options import NO_SPLITTING, LocalOptions
from visual_explica.evaluation.people import PEOPLE, answers_by_key, verified_column, vote_columns
from visual_explica.evaluation.scores import Kind, Scores
from visual_explica.evaluation.scoring import ParsedReply, Reply, read_replies, score_parsed_replies, vote_as_reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import read_images, read_manifest, read_votes
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

_IF_DAMAGED = "Delete it, and score that run again."


class Run(BaseModel):
    """A run is one model's replies to one task.

    Attributes:
        model: The run's name in the results.
        source: Tells the run from another that goes by the same name.
        other_names: The names that the run may take if another source has its name.
        base_model: The model's name without the run's settings. Only runs made by `evaluate` have one.
        prompt: The name of the wording, whose text is in `template`.
        local: How a local model was run, if that was recorded.
        as_shown: The cells in which a hidden edition showed each row otherwise than the release does, by its key.
        hidden_keys: For a submission, the rows that its edition asked about without their answers.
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
    likelihood: bool = False
    local: LocalOptions | None = None
    as_shown: dict[str, Row] = Field({}, exclude_if=lambda cells: not cells)
    hidden_keys: list[str] = Field([], exclude_if=lambda keys: not keys)
    replies: list[Reply]

    def rows_asked(self, rows: Sequence[Row]) -> list[Row]:
        """Returns those of the rows that this run could have answered, as it was shown them."""
        hidden_keys = set(self.hidden_keys)
        return [row | self.as_shown.get(row["key"], {}) for row in rows if not hidden_keys or row["key"] in hidden_keys]

    def marked(self, name: str) -> str:
        """Returns a name for the run that says so if it had no image splitting, whatever else the name says."""
        # Before the options were recorded, splitting was always off. Only a local model answers by likelihood.
        is_off = self.local.image_splitting is False if self.local else self.likelihood
        return f"{name} ({NO_SPLITTING})" if is_off and NO_SPLITTING not in name else name

    def holds(self, other: "Run") -> bool:
        """Returns whether this run has every reply of the other, leaving aside requests that ended in an error."""
        return set(self.replies) >= {
            reply for reply in other.replies if not reply.is_failure and reply.text is not None
        }


@dataclass(frozen=True)
class ScoredRun:
    """A scored run is a run together with its scores and, in `parsed_replies`, its parsed replies.

    Scores that were stored without their replies have no `run`.
    """

    scores: Scores
    run: Run | None = None
    parsed_replies: Sequence[ParsedReply] = ()


def score_run(task: Task, rows: Sequence[Row], run: Run, *, is_draft: bool = False) -> ScoredRun:
    """Parses and scores a run's replies to the task's rows. It stores nothing."""
    rows = run.rows_asked(rows)
    parsed_replies = read_replies(task, rows, run.replies)
    scores = score_parsed_replies(task, run.model, rows, parsed_replies, run.kind)
    scores.prompt = run.prompt
    scores.draft = is_draft
    scores.unknown_ids = sorted({reply.key for reply in run.replies} - {row["key"] for row in rows})
    return ScoredRun(scores, run, parsed_replies)


class Results:
    """Keeps the runs on one release and their scores, in a folder under `root` that is named for the release.

    `rows(task)` returns the task's rows with their pictures' origin and people's vote columns.
    It is cached until a run is added.
    """

    def __init__(self, release: Path, root: Path) -> None:
        self.release = release.resolve()
        self.manifest = read_manifest(release)
        self.folder = root.resolve() / f"{self.manifest.version}-{self.manifest.inputs_sha256[:8]}"
        self.report = self.folder / "report.html"
        self.rows = cache(self._read_rows)
        if self.folder.is_relative_to(self.release):
            raise InputError("A release never changes, so results cannot go inside it. Choose a folder with --out.")

    @cached_property
    def images(self) -> dict[str, Row]:
        """The rows of the release's images.parquet, by image id."""
        return read_images(self.release)

    def lock(self) -> FileLock:
        """Creates the folder and returns its lock, which is needed because several models may be run at once."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def within(self, tasks: Sequence[Task]) -> list[Task]:
        """Returns those of the tasks that the release offers."""
        return offered_tasks(self.release, tasks)

    def answered(self, tasks: Sequence[Task]) -> list[Task]:
        """Returns those of the tasks that a model or people have answered."""
        return [task for task in tasks if any(self.folder.glob(f"scores/{task.name}-*")) or self._study_run(task)]

    def add(self, task: Task, run: Run) -> ScoredRun:
        """Stores a run and its scores, and returns them.

        It replaces only a run from the same source, whose replies are then set aside. If another source has its name,
        it is stored under a different one.
        """
        with self.lock():
            run = run.model_copy(update={"model": self._name_for(run)})
            self._set_aside_replaced(run)
            write_atomically(self._path("replies", run.task, run.model), run.model_dump_json(exclude={"other_names"}))
            self.rows.cache_clear()
            return self._score_and_save(task, run)

    def rescore(self, task: Task) -> list[ScoredRun]:
        """Scores every run of the task again, saves the scores, and returns the runs to report.

        Those include the release's own study, and scores that were stored without replies. A run is left out if a
        longer run of the same model continues it.
        """
        stored_runs = self.runs(task)
        study_run = self._study_run(task)
        runs = [study_run, *stored_runs] if study_run else stored_runs
        scored_runs = []
        for run in runs:
            scored_run = self._score_and_save(task, run)
            if not any(_continues(other, run) for other in stored_runs):
                scored_runs.append(scored_run)
        return scored_runs + [ScoredRun(scores) for scores in self._scores_without_replies(task)]

    def runs(self, task: Task | None = None) -> list[Run]:
        """Returns the stored runs of one task, or of all tasks."""
        task_pattern = task.name if task else "[!.]*"
        paths = sorted(self.folder.glob(f"replies/{task_pattern}-*.json"))
        return [_read_run(path) for path in paths]

    def _set_aside_replaced(self, run: Run) -> None:
        """Copies into replaced/ whatever storing the run would lose: other replies, or scores that have no replies."""
        replies_path = self._path("replies", run.task, run.model)
        scores_path = self._path("scores", run.task, run.model)
        if replies_path.exists():
            old = _read_run(replies_path)
            if not run.holds(old):
                backup = self.folder / "replaced" / f"{replies_path.stem}-{digest(old.model_dump())[:8]}.json"
                write_atomically(backup, replies_path.read_bytes())
                log.warning(
                    "These replace the %s replies of %s, which are now in %s.", run.task, old.model, shown(backup)
                )
        elif scores_path.exists():
            write_atomically(self.folder / "replaced" / f"scores-{scores_path.name}", scores_path.read_bytes())

    def _score_and_save(self, task: Task, run: Run) -> ScoredRun:
        """Scores a run, and saves the scores unless it is a baseline or the release's study, which has no source."""
        scored_run = score_run(task, self.rows(task), run, is_draft=self.manifest.draft)
        if run.source and run.kind != "baseline":
            write_if_changed(self._path("scores", run.task, run.model), scored_run.scores.model_dump_json().encode())
        return scored_run

    def _read_rows(self, task: Task) -> list[Row]:
        """Returns the task's rows. If the release has no study of it, people's stored runs say which are verified."""
        rows = _with_origin(task, task_rows(self.release, task), self.images)
        if not task.target or verified_column(task) in rows[0]:
            return rows
        votes = [
            {"task": task.name, "key": parsed.row["key"], "answer": parsed.answer or ""}
            for parsed in read_replies(task, rows, self._replies_by_people(task))
            if parsed.is_scored
        ]
        if not votes:
            return rows
        answers = answers_by_key(votes, task)
        return [row | vote_columns(task, row, answers[row["key"]], raters=1) for row in rows]

    def _replies_by_people(self, task: Task) -> list[Reply]:
        """Returns the replies in people's stored runs, without counting the same people twice.

        Two files may each have a "rater 1", so a run counts as the same people's only if another holds all of it.
        """
        runs = [run for run in self.runs(task) if run.kind == "people" and not run.as_shown]
        distinct_runs: list[Run] = []
        for run in sorted(runs, key=lambda run: len(run.replies), reverse=True):
            if not any(longer.holds(run) for longer in distinct_runs):
                distinct_runs.append(run)
        return [reply for run in distinct_runs for reply in run.replies]

    def _study_run(self, task: Task) -> Run | None:
        """Returns the release's own votes on the task as a run, or None if it has none."""
        votes = [vote for vote in read_votes(self.release) if vote["task"] == task.name]
        if not votes:
            return None
        replies = [vote_as_reply(vote["key"], vote["answer"], vote["rater"]) for vote in votes]
        return Run(task=task.name, model=PEOPLE, kind="people", replies=replies)

    def _scores_without_replies(self, task: Task) -> Iterator[Scores]:
        """Yields the scores that were stored without replies, and fills in the counts that they may lack."""
        for path in sorted(self.folder.glob(f"scores/{task.name}-*.json")):
            if (self.folder / "replies" / path.name).exists():
                continue
            scores = read_record(path, TypeAdapter(Scores), _IF_DAMAGED)
            items = scores.items or scores.counts.get("rated_items", scores.answered)
            figures = {name: _without_unsupported_interval(figure, items) for name, figure in scores.figures.items()}
            filled_in = {
                "items": items,
                "total": len(self.rows(task)),
                "figures": figures,
                "draft": self.manifest.draft,
            }
            yield scores.model_copy(update=filled_in)

    def _name_for(self, run: Run) -> str:
        """Returns the first of the run's possible names that is free. One that stored runs already use goes first."""
        stored_runs = self.runs()
        candidates = [run.model, *run.other_names, f"{run.model} [{run.source}]"]
        free = [name for name in candidates if not self._is_taken(name, run, stored_runs)]
        names_in_use = {stored.model for stored in stored_runs}
        free_and_in_use = [name for name in free if name in names_in_use]
        if not free:
            raise InputError(f"The results already have another {run.model}. Give this one a name of its own.")
        name = free_and_in_use[0] if free_and_in_use else free[0]
        if name != run.model:
            log.warning("The results have another %s, so this one is called %s.", run.model, name)
        return name

    def _is_taken(self, name: str, run: Run, stored_runs: Sequence[Run]) -> bool:
        """Returns whether the name belongs to something else than the run's source."""
        if name == PEOPLE and self.manifest.study_sha256:
            return True
        namesakes = [stored for stored in stored_runs if stored.model == name and stored.source != run.source]
        if any(namesake.task == run.task for namesake in namesakes):
            return True
        # A run that is named after its file avoids a name from any task. That way one folder's files all get the same
        # name, and do not pass for the model that had the plain name first.
        if namesakes and run.other_names:
            return True
        # Scores that were stored without replies can be made again by `evaluate`, but not from a table that may be
        # gone. So a run from a table must not replace them.
        is_from_table = run.base_model is None
        has_scores = self._path("scores", run.task, name).exists()
        has_replies = self._path("replies", run.task, name).exists()
        return is_from_table and has_scores and not has_replies

    def _path(self, subfolder: str, task_name: str, model: str) -> Path:
        return self.folder / subfolder / f"{task_name}-{digest(model)[:12]}.json"


def _with_origin(task: Task, rows: Sequence[Row], images: Mapping[str, Row]) -> list[Row]:
    """Adds the column `origin`, which is photos, generated or mixed. A user's own column keeps that name."""
    column = "picture_origin" if rows and "origin" in rows[0] else "origin"
    with_origin = []
    for row in rows:
        origins = (images.get(picture.image_id, {}).get("origin") for picture in task.table.pictures(row))
        kinds = {"generated" if origin == "generated" else "photos" for origin in origins}
        with_origin.append(row | {column: kinds.pop() if len(kinds) == 1 else "mixed"})
    return with_origin


def _read_run(path: Path) -> Run:
    return read_record(path, TypeAdapter(Run), _IF_DAMAGED)


def _continues(later: Run, earlier: Run) -> bool:
    """Returns whether `later` is a longer run of the same model and prompt, with all the replies of `earlier`."""
    if earlier.base_model is None:
        return False
    if later.source != earlier.source or later.prompt != earlier.prompt:
        return False
    if len(later.replies) == len(earlier.replies):
        # Of two with the same replies, the one whose name has no limit on items stays. Its name is the shorter.
        is_preferred = len(later.model) < len(earlier.model)
    else:
        is_preferred = len(later.replies) > len(earlier.replies)
    return is_preferred and later.holds(earlier)


def _without_unsupported_interval(figure: Figure, items: int) -> Figure:
    """Drops a stored confidence interval that has no width, or that may rest on too few groups."""
    has_enough_groups = items >= 2 * MIN_GROUPS  # A group may have two items.
    if figure.low != figure.high and has_enough_groups:
        return figure
    return Figure(value=figure.value)
