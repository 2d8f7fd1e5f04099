"""What a study adds to a release: its votes, their counts on each row, and a table for the card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from visual_explica.evaluation.scoring import Reply, read_replies, score_readings
from visual_explica.evaluation.tasks import Task
from visual_explica.release.content import Votes
from visual_explica.release.tables import Row
from visual_explica.study.counting import Count, Vote
from visual_explica.study.design import STANDS_FOR, question_id


@dataclass(frozen=True)
class TaskVotes:
    """`votes` are by each row's key, under pseudonyms."""

    task: Task
    rows: Sequence[Row]
    votes: Mapping[str, Sequence[Vote]]
    raters: int

    @cached_property
    def columns(self) -> dict[str, Row]:
        """By key."""
        answers = {key: [vote.answer for vote in votes] for key, votes in self.votes.items()}
        return {row["key"]: vote_columns(self.task, row, answers[row["key"]], self.raters) for row in self.rows}

    def having(self, verified: bool) -> list[Row]:
        return [row for row in self.rows if self.columns[row["key"]].get(verified_column(self.task)) is verified]

    @property
    def by_guessing(self) -> float:
        """How many of the decided rows would be verified."""
        decided = [row | self.columns[row["key"]] for row in (*self.having(True), *self.having(False))]
        return verified_by_guessing(self.task, decided, self.raters)

    def scores(self) -> Scores:
        replies = [Reply(key, vote.answer, rater=vote.rater) for key, votes in self.votes.items() for vote in votes]
        return score_readings(self.task, "", self.rows, read_replies(self.task, self.rows, replies))


@dataclass(frozen=True)
class Findings:
    """Of the tasks that have votes on some rows. `left_out` counts the raters whose answers were not trusted.

    `kept` counts those who were flagged, and whom the lead kept. `rows` are the release's, by their table's label.
    """

    tasks: Sequence[TaskVotes] = ()
    left_out: int = 0
    config: StudyConfig = field(default_factory=StudyConfig)
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)
    kept: int = 0

    def for_release(self) -> Votes:
        rows: list[Row] = [
            {"task": each.task.name, "key": key, "rater": vote.rater, "answer": vote.answer, "seconds": vote.seconds}
            for each in self.tasks
            for key, votes in sorted(each.votes.items())
            for vote in sorted(votes, key=lambda vote: vote.rater)
        ]
        types: dict[str, dict[str, str]] = defaultdict(dict)
        cells: dict[str, Row] = defaultdict(dict)
        for each in self.tasks:
            for row in each.rows:
                # A row that a recipe has made of several items says which column of each it fills.
                for key, suffix in row.get(STANDS_FOR, [(row["key"], "")]):
                    cells[key] |= {name + suffix: value for name, value in each.columns[row["key"]].items()}
                    types[each.task.table.label] |= {n + suffix: t for n, t in vote_column_types(each.task).items()}
        return Votes(rows, dict(types), dict(cells))

    @property
    def raters(self) -> int:
        return len({vote.rater for vote in self._votes})

    @property
    def questions(self) -> tuple[int, int]:
        """How many have all their answers, and how many the tasks have."""
        counts = [len(votes) for each in self.tasks for votes in each.votes.values()]
        return sum(count >= self.config.raters for count in counts), len(counts)

    @property
    def median_seconds(self) -> float | None:
        return median(seconds) if (seconds := [vote.seconds for vote in self._votes if vote.seconds]) else None

    @property
    def _votes(self) -> list[Vote]:
        return [vote for each in self.tasks for votes in each.votes.values() for vote in votes]

    def tables(self) -> list[PrintedTable]:
        accuracies: list[list[Cell]] = []
        subsets: list[list[Cell]] = []
        gaps: list[list[Cell]] = []
        ratings: list[list[Cell]] = []
        for each in self.tasks:
            name, scores = each.task.name, each.scores()
            figures, counts = scores.figures, [scores.answered, scores.counts["cannot_tell"]]
            if not each.task.target:
                given = [float(v.answer) for votes in each.votes.values() for v in votes if v.answer != CANNOT_TELL]
                mean = Figure(value=fmean(given) if given else None, n=scores.items)
                ratings.append([name, *counts, mean, figures["krippendorff_alpha"]])
                continue
            own = (figures.get(figure) for figure in ("accuracy", "majority_accuracy", "krippendorff_alpha"))
            accuracies.append([name, *counts, *own, scores.baselines.get("chance")])
            decided = [len(each.having(True)), len(each.having(False))]
            subsets.append(
                [name, len(each.rows), sum(decided), decided[0], each.by_guessing, figures.get("accuracy_verified")]
            )
            gaps += [[name, gap.replace("_", " "), figure] for gap, figure in figures.items() if gap.endswith("_gap")]
        start = ["Task", "Answers", "Cannot tell"]
        tables = [
            PrintedTable(
                "study",
                "People's accuracy on n items, with 95% intervals where ten or more independent ones vary.",
                [*start, "Mean accuracy", "Majority accuracy", "Krippendorff's alpha", "Chance"],
                accuracies,
            ),
            PrintedTable(
                "verified",
                "The items that most raters got right, and how many pure guessing would verify. The last column takes "
                "an answer only if most of the other raters got its item right, so that no vote chooses itself. Its n "
                "items need not be the verified ones.",
                ["Task", "Items", "Decided", "Verified", "By guessing", "People's accuracy, held out"],
                subsets,
            ),
            PrintedTable(
                "study-gaps", "People's gaps, with 95% intervals over n items.", ["Task", "Gap", "Size"], gaps
            ),
            PrintedTable("ratings", "People's ratings.", [*start, "Mean rating", "Krippendorff's alpha"], ratings),
        ]
        return [table for table in tables if table.rows]


def find_votes(
    task: Task, rows: Sequence[Row], count: Count, names: Mapping[str, str], release: ReleaseConfig, raters: int
) -> TaskVotes:
    votes = {
        row["key"]: [
            Vote(names[vote.rater], vote.answer, vote.seconds)
            for vote in count.votes.get(question_id(task, row, release), ())
        ]
        for row in rows
    }
    return TaskVotes(task, rows, votes, raters)
