"""What several people's answers to the same questions add up to, and the columns in which a release records it."""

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
    return f"verified_{task.name}"


def vote_column_types(task: Task) -> dict[str, str]:
    own = {f"right_votes_{task.name}": "int64", verified_column(task): "bool"}
    return {f"votes_{task.name}": "int64"} | (own if task.target else {f"mean_{task.name}": "float64"})


def vote_columns(task: Task, row: Row, answers: Sequence[str | None], raters: int) -> Row:
    """A row is verified once most of its `raters` are right, and not once most no longer can be. Till then, None."""
    if not task.target:
        ratings = [float(each) for each in answers if each and each != CANNOT_TELL]
        values: list[object] = [fmean(ratings) if ratings else None]
    else:
        right, panel = sum(task.is_right(row, each) for each in answers), max(len(answers), raters)
        values = [right, True if 2 * right > panel else False if 2 * (len(answers) - right) >= panel else None]
    return dict(zip(vote_column_types(task), [len(answers), *values], strict=True))


def verified_by_guessing(task: Task, rows: Sequence[Row], raters: int) -> float:
    """How many of the rows would be, on average. Without options, a guess is one of the right answers of all rows."""
    total, answers = 0.0, {task.target(row) for row in rows if task.target}
    for row in rows:
        chance = 1 / len(task.ask(row, False).options or answers)
        panel = max(row.get(f"votes_{task.name}") or 0, raters)
        total += sum(comb(panel, k) * chance**k * (1 - chance) ** (panel - k) for k in range(panel // 2 + 1, panel + 1))
    return total


def measure_people(task: Task, answers: Sequence[Answered], raters: Sequence[str]) -> tuple[Measures, Measures | None]:
    """On all rows, and on the verified ones. `raters` has the name for each answer.

    An answer is in the second if most of the *other* answers to its row are right, so it has no say in its own
    selection. Otherwise people who guessed between two options would score 0.75 there.
    """
    # Ratings are compared with the table's, and never with their own mean.
    answers = [({**row, f"mean_{task.name}": None}, answer) for row, answer in answers]
    by_key: dict[str, list[Answered]] = defaultdict(list)
    for row, answer in answers:
        by_key[row["key"]].append((row, answer))
    measures, held_out = task.measure(answers), []
    if task.target:
        majorities: list[Answered] = []
        for given in by_key.values():
            row, right = given[0][0], sum(task.is_right(*each) for each in given)
            majorities.append((row, task.target(row) if 2 * right > len(given) else None))
            held_out += [each for each in given if 2 * (right - task.is_right(*each)) > len(given) - 1]
        measures.figures["majority_accuracy"] = task.measure(majorities).figures["accuracy"]
    measures.figures["krippendorff_alpha"] = agreement(task, answers, raters)
    measures.counts["raters"] = len(set(raters))
    return measures, task.measure(held_out) if held_out else None


def agreement(task: Task, answers: Sequence[Answered], raters: Sequence[str]) -> Figure:
    """Ratings and years are compared by their distance. Among options, giving no answer is one more."""
    is_numeric = task.vocabulary(()).kind in ("number", "year")
    units: dict[str, dict[str, str | float]] = defaultdict(dict)
    for (row, answer), rater in zip(answers, raters, strict=True):
        if answer or not is_numeric:
            units[row["key"]][rater] = float(answer or 0) if is_numeric else answer or CANNOT_TELL
    alpha = krippendorff_alpha(units.values(), is_numeric=is_numeric)
    return Figure(value=alpha, n=sum(len(each) > 1 for each in units.values()))


def answers_by_key(votes: Sequence[Mapping[str, str]], task: Task) -> dict[str, list[str]]:
    found = defaultdict(list)
    for vote in votes:
        if vote["task"] == task.name:
            found[vote["key"]].append(vote["answer"])
    return found


def check_votes(release: Path, tasks: Sequence[Task]) -> Iterator[Problem]:
    """Counts the votes again."""
    votes, raters = read_votes(release), read_manifest(release).raters
    if len({(vote["task"], vote["key"], vote["rater"]) for vote in votes}) < len(votes):
        yield Problem(VOTES, "has two answers by one rater to one question")
    for task in tasks:
        given, rows = answers_by_key(votes, task), read_labels(release, task.table)
        for row in (row for row in rows if row["key"] in given or not row.keys().isdisjoint(vote_column_types(task))):
            try:
                agrees = vote_columns(task, row, given[row["key"]], raters).items() <= row.items()
            except ValueError:
                agrees = False
            if not agrees:
                yield Problem(f"data/{task.table.name}", f"item {row['item_id']} has other counts than {VOTES} gives")
                break
