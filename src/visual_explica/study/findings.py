"""What a study adds to a release: its votes, their counts on each row, and tables for the card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, median

from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.people import (
    CANNOT_TELL,
    verified_by_guessing,
    verified_column,
    vote_column_types,
    vote_columns,
)
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.scoring import read_replies, score_parsed_replies, vote_as_reply
from visual_explica.evaluation.tasks import Task
from visual_explica.release.content import Votes
from visual_explica.release.tables import Row
from visual_explica.study.counting import Count, Vote
from visual_explica.study.design import STANDS_FOR, question_id


@dataclass(frozen=True)
class TaskVotes:
    """Holds the votes on one task's rows.

    `votes` are by each row's key, and name their raters by pseudonym. `raters` is how many are to answer each row.
    """

    task: Task
    rows: Sequence[Row]
    votes: Mapping[str, Sequence[Vote]]
    raters: int

    @cached_property
    def columns(self) -> dict[str, Row]:
        """Returns the cells that the votes add to each row, by the row's key."""
        columns = {}
        for row in self.rows:
            answers = [vote.answer for vote in self.votes[row["key"]]]
            columns[row["key"]] = vote_columns(self.task, row, answers, self.raters)
        return columns

    @property
    def all_votes(self) -> list[Vote]:
        """Returns the votes on all rows."""
        return [vote for votes in self.votes.values() for vote in votes]

    @property
    def verified_rows(self) -> list[Row]:
        """Returns the rows that most of their raters got right."""
        return self._decided_rows(is_verified=True)

    @property
    def failed_rows(self) -> list[Row]:
        """Returns the rows that most of their raters can no longer get right."""
        return self._decided_rows(is_verified=False)

    @property
    def by_guessing(self) -> float:
        """Returns how many of the verified and failed rows pure guessing would verify, on average."""
        decided = [row | self.columns[row["key"]] for row in (*self.verified_rows, *self.failed_rows)]
        return verified_by_guessing(self.task, decided, self.raters)

    @cached_property
    def scores(self) -> Scores:
        """Returns the votes' scores, measured as a model's replies are."""
        replies = [vote_as_reply(key, vote.answer, vote.rater) for key, votes in self.votes.items() for vote in votes]
        readings = read_replies(self.task, self.rows, replies)
        return score_parsed_replies(self.task, "", self.rows, readings)

    def _decided_rows(self, *, is_verified: bool) -> list[Row]:
        column = verified_column(self.task)
        return [row for row in self.rows if self.columns[row["key"]].get(column) is is_verified]


@dataclass(frozen=True)
class Findings:
    """Holds what a study has found about one release.

    Attributes:
        tasks: The tasks that have votes on some of their rows.
        left_out: The number of raters whose answers were not trusted.
        config: The study's settings.
        rows: The release's rows, by their table's label.
        kept: The number of raters who were flagged, and whom the lead kept.
    """

    tasks: Sequence[TaskVotes] = ()
    left_out: int = 0
    config: StudyConfig = field(default_factory=StudyConfig)
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)
    kept: int = 0

    def for_release(self) -> Votes:
        """Returns the rows of votes.parquet, and the columns and cells that the votes add to the release's tables."""
        vote_rows: list[Row] = []
        types_by_table: dict[str, dict[str, str]] = defaultdict(dict)
        cells_by_key: dict[str, Row] = defaultdict(dict)
        for task_votes in self.tasks:
            vote_rows += _vote_rows(task_votes)
            table = task_votes.task.table.label
            types = vote_column_types(task_votes.task)
            for row in task_votes.rows:
                cells = task_votes.columns[row["key"]]
                # A row that a recipe has made of several items says which column of each it fills.
                for key, suffix in row.get(STANDS_FOR, [(row["key"], "")]):
                    cells_by_key[key] |= {name + suffix: value for name, value in cells.items()}
                    types_by_table[table] |= {name + suffix: kind for name, kind in types.items()}
        return Votes(vote_rows, dict(types_by_table), dict(cells_by_key))

    @property
    def raters(self) -> int:
        """Returns how many people have a vote."""
        return len({vote.rater for vote in self._all_votes})

    @property
    def questions(self) -> tuple[int, int]:
        """Returns how many questions have all their answers, and how many questions the tasks have."""
        counts = [len(votes) for task_votes in self.tasks for votes in task_votes.votes.values()]
        complete = sum(count >= self.config.raters for count in counts)
        return complete, len(counts)

    @property
    def median_seconds(self) -> float | None:
        """Returns the median time that a vote took, or None if none was timed."""
        seconds = [vote.seconds for vote in self._all_votes if vote.seconds]
        return median(seconds) if seconds else None

    def tables(self) -> list[PrintedTable]:
        """Returns the card's tables about the study, except those that would have no rows."""
        with_right_answers = [task_votes for task_votes in self.tasks if task_votes.task.target]
        rated = [task_votes for task_votes in self.tasks if not task_votes.task.target]
        tables = [
            _accuracy_table(with_right_answers),
            _verified_table(with_right_answers),
            _gaps_table(with_right_answers),
            _ratings_table(rated),
        ]
        return [table for table in tables if table.rows]

    @property
    def _all_votes(self) -> list[Vote]:
        return [vote for task_votes in self.tasks for vote in task_votes.all_votes]


def find_votes(
    task: Task, rows: Sequence[Row], count: Count, *, pseudonyms: Mapping[str, str], release: ReleaseConfig, raters: int
) -> TaskVotes:
    """Returns the votes on the task's rows, as a release with these settings shows them, under pseudonyms."""
    votes_by_key = {}
    for row in rows:
        votes = count.votes.get(question_id(task, row, release), ())
        votes_by_key[row["key"]] = [replace(vote, rater=pseudonyms[vote.rater]) for vote in votes]
    return TaskVotes(task, rows, votes_by_key, raters)


def _vote_rows(task_votes: TaskVotes) -> list[Row]:
    """Returns the task's rows of votes.parquet, sorted by key and rater."""
    task = task_votes.task.name
    rows: list[Row] = []
    for key, votes in sorted(task_votes.votes.items()):
        for vote in sorted(votes, key=lambda vote: vote.rater):
            rows.append({"task": task, "key": key, "rater": vote.rater, "answer": vote.answer, "seconds": vote.seconds})
    return rows


def _accuracy_table(tasks: Sequence[TaskVotes]) -> PrintedTable:
    rows: list[list[Cell]] = []
    for task_votes in tasks:
        scores = task_votes.scores
        rows.append(
            [
                task_votes.task.name,
                scores.answered,
                scores.counts["cannot_tell"],
                scores.figures.get("accuracy"),
                scores.figures.get("majority_accuracy"),
                scores.figures.get("krippendorff_alpha"),
                scores.baselines.get("chance"),
                scores.baselines.get("majority"),
            ]
        )
    caption = "People's accuracy on n items, with 95% intervals where ten or more independent ones vary."
    header = ["Task", "Answers", "Cannot tell", "Mean accuracy", "Majority accuracy", "Krippendorff's alpha"]
    header += ["Chance", "Majority baseline"]
    return PrintedTable("study", caption, header, rows)


def _verified_table(tasks: Sequence[TaskVotes]) -> PrintedTable:
    rows: list[list[Cell]] = []
    for task_votes in tasks:
        verified = len(task_votes.verified_rows)
        decided = verified + len(task_votes.failed_rows)
        held_out = task_votes.scores.figures.get("accuracy_verified")
        rows.append([task_votes.task.name, len(task_votes.rows), decided, verified, task_votes.by_guessing, held_out])
    caption = (
        "The items that most raters got right, and how many pure guessing would verify. The last column takes "
        "an answer only if most of the other raters got its item right, so that no vote chooses itself. Its n "
        "items need not be the verified ones."
    )
    header = ["Task", "Items", "Decided", "Verified", "By guessing", "People's accuracy, held out"]
    return PrintedTable("verified", caption, header, rows)


def _gaps_table(tasks: Sequence[TaskVotes]) -> PrintedTable:
    rows: list[list[Cell]] = []
    for task_votes in tasks:
        for name, figure in task_votes.scores.figures.items():
            if name.endswith("_gap"):
                rows.append([task_votes.task.name, name.replace("_", " "), figure])
    return PrintedTable("study-gaps", "People's gaps, with 95% intervals over n items.", ["Task", "Gap", "Size"], rows)


def _ratings_table(tasks: Sequence[TaskVotes]) -> PrintedTable:
    rows: list[list[Cell]] = []
    for task_votes in tasks:
        scores = task_votes.scores
        ratings = [float(vote.answer) for vote in task_votes.all_votes if vote.answer != CANNOT_TELL]
        mean = Figure(value=fmean(ratings) if ratings else None, n=scores.items)
        alpha = scores.figures["krippendorff_alpha"]
        rows.append([task_votes.task.name, scores.answered, scores.counts["cannot_tell"], mean, alpha])
    header = ["Task", "Answers", "Cannot tell", "Mean rating", "Krippendorff's alpha"]
    return PrintedTable("ratings", "People's ratings.", header, rows)
