"""Sums up several people's answers to the same questions, and defines the columns in which a release records that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import comb
from pathlib import Path
from statistics import fmean

from visual_explica.annotation.votes import krippendorff_alpha
from visual_explica.core.printed_tables import Figure
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.tasks import Answered, Task
from visual_explica.release.files import read_labels, read_manifest, read_votes
from visual_explica.release.tables import VOTES, Problem, Row

CANNOT_TELL = "cannot tell"
PEOPLE = "people"


def verified_column(task: Task) -> str:
    """Returns the name of the column that says whether most people got a row of the task right."""
    return f"verified_{task.name}"


def vote_column_types(task: Task) -> dict[str, str]:
    """Returns the Arrow type of each column that records people's answers to the task, by the column's name."""
    types = {f"votes_{task.name}": "int64"}
    if task.target:
        types[f"right_votes_{task.name}"] = "int64"
        types[verified_column(task)] = "bool"
    else:
        types[f"mean_{task.name}"] = "float64"
    return types


def vote_columns(task: Task, row: Row, answers: Sequence[str | None], raters: int) -> Row:
    """Returns the values of the columns in `vote_column_types`, from people's answers to one row.

    `raters` is how many people are to answer it. The verified column is True once most of them are right, False once
    most no longer can be, and None until then.
    """
    columns: Row = {f"votes_{task.name}": len(answers)}
    if task.target:
        right = sum(task.is_right(row, answer) for answer in answers)
        wrong = len(answers) - right
        columns[f"right_votes_{task.name}"] = right
        columns[verified_column(task)] = _is_verified(right, wrong, panel_size=max(len(answers), raters))
    else:
        ratings = [float(answer) for answer in answers if answer and answer != CANNOT_TELL]
        columns[f"mean_{task.name}"] = fmean(ratings) if ratings else None
    return columns


def _is_verified(right: int, wrong: int, panel_size: int) -> bool | None:
    if 2 * right > panel_size:
        return True
    if 2 * wrong >= panel_size:
        return False
    return None


def verified_by_guessing(task: Task, rows: Sequence[Row], raters: int) -> float:
    """Returns how many of the rows would be verified, on average, if every rater guessed.

    For a question without options, a guess is one of the right answers of all the rows.
    """
    right_answers = {task.target(row) for row in rows} if task.target else set()
    expected = 0.0
    for row in rows:
        options = task.ask(row, False).options or right_answers
        votes = row.get(f"votes_{task.name}") or 0
        expected += _chance_of_majority(max(votes, raters), chance=1 / len(options))
    return expected


def _chance_of_majority(panel_size: int, chance: float) -> float:
    """Returns the binomial probability that more than half of a panel is right, if each is right with `chance`."""
    majorities = range(panel_size // 2 + 1, panel_size + 1)
    return sum(comb(panel_size, right) * chance**right * (1 - chance) ** (panel_size - right) for right in majorities)


def measure_people(task: Task, answers: Sequence[Answered], raters: Sequence[str]) -> tuple[Measures, Measures | None]:
    """Returns people's measures on all rows, and on the verified ones. `raters` has who gave each answer.

    The second is leave-one-out: an answer is in it if most of the *other* answers to its row are right, so it has no
    say in its own selection. Otherwise people who guessed between two options would score 0.75 there.
    """
    # Hiding the mean ensures that ratings are compared with those in the table, and never with their own mean.
    answers = [({**row, f"mean_{task.name}": None}, answer) for row, answer in answers]
    measures = task.measure(answers)

    verified: list[Answered] = []
    if task.target:
        majorities: list[Answered] = []
        for row_answers in _group_by_row(answers):
            row, _ = row_answers[0]
            right = sum(task.is_right(row, answer) for _, answer in row_answers)
            is_majority_right = 2 * right > len(row_answers)
            majorities.append((row, task.target(row) if is_majority_right else None))
            for _, answer in row_answers:
                others_right = right - task.is_right(row, answer)
                if 2 * others_right > len(row_answers) - 1:
                    verified.append((row, answer))
        measures.figures["majority_accuracy"] = task.measure(majorities).figures["accuracy"]

    measures.figures["krippendorff_alpha"] = agreement(task, answers, raters)
    measures.counts["raters"] = len(set(raters))
    verified_measures = task.measure(verified) if verified else None
    return measures, verified_measures


def _group_by_row(answers: Sequence[Answered]) -> list[list[Answered]]:
    by_key = defaultdict(list)
    for row, answer in answers:
        by_key[row["key"]].append((row, answer))
    return list(by_key.values())


def agreement(task: Task, answers: Sequence[Answered], raters: Sequence[str]) -> Figure:
    """Returns Krippendorff's alpha among the raters. Its n counts the rows that have more than one answer.

    Ratings and years are compared by their distance. Among options, giving no answer counts as one more option.
    """
    is_numeric = task.vocabulary(()).kind in ("number", "year")
    by_key_and_rater: dict[str, dict[str, str | float]] = defaultdict(dict)
    for (row, answer), rater in zip(answers, raters, strict=True):
        if not is_numeric:
            by_key_and_rater[row["key"]][rater] = answer or CANNOT_TELL
        elif answer:
            by_key_and_rater[row["key"]][rater] = float(answer)
    units = by_key_and_rater.values()
    alpha = krippendorff_alpha(units, is_numeric=is_numeric)
    return Figure(value=alpha, n=sum(len(unit) > 1 for unit in units))


def answers_by_key(votes: Sequence[Mapping[str, str]], task: Task) -> dict[str, list[str]]:
    """Returns the answers to the task by their row's key. Looking up any other key gives an empty list."""
    answers = defaultdict(list)
    for vote in votes:
        if vote["task"] == task.name:
            answers[vote["key"]].append(vote["answer"])
    return answers


def check_votes(release: Path, tasks: Sequence[Task]) -> Iterator[Problem]:
    """Counts a release's votes again, and yields a problem for the first row of each task that records other counts.

    It is also a problem if a rater answered one question twice.
    """
    votes = read_votes(release)
    raters = read_manifest(release).raters
    distinct_votes = {(vote["task"], vote["key"], vote["rater"]) for vote in votes}
    if len(distinct_votes) < len(votes):
        yield Problem(VOTES, "has two answers by one rater to one question")
    for task in tasks:
        answers = answers_by_key(votes, task)
        for row in read_labels(release, task.table):
            has_vote_columns = any(column in row for column in vote_column_types(task))
            if row["key"] not in answers and not has_vote_columns:
                continue
            if not _records_votes(task, row, answers[row["key"]], raters):
                yield Problem(f"data/{task.table.name}", f"item {row['item_id']} has other counts than {VOTES} gives")
                break


def _records_votes(task: Task, row: Row, answers: Sequence[str], raters: int) -> bool:
    """Returns whether the row's vote columns hold what these answers add up to."""
    try:
        expected = vote_columns(task, row, answers, raters)
    except ValueError:  # A rating is not a number.
        return False
    return expected.items() <= row.items()
