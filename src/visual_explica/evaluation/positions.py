"""Tells whether answers follow the position of a picture rather than what it shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, multimode

import numpy as np

from visual_explica.core.resampling import Resampler, by_groups
from visual_explica.evaluation.scores import Measures
from visual_explica.evaluation.tasks import Answered, ReportSection, Scale, Task
from visual_explica.release.tables import Row, Table

BOTH_ORDERS = "both_orders"
FIRST_POSITION = "first_position_share"

POSITIONS = ReportSection(
    "positions",
    "Position",
    Scale.POSITION,
    {
        BOTH_ORDERS: "The share of pairs that are right in both orders, which answering by position cannot achieve. "
        "For people, who each see one order, it is the product of the two orders' shares of right answers.",
        FIRST_POSITION: "The share of the answers that choose the first picture, or put its event first. For eras, it "
        "is the first one offered. Its chance level is how often that position is right.",
    },
    {BOTH_ORDERS: "right in both orders", FIRST_POSITION: "chooses the first position"},
)

_SIGNIFICANCE_LEVEL = 0.05
# One answer to all of this many questions is a fault, even where it is right so often that no test could show that.
_FEWEST_FOR_ALWAYS = 6


def add_first_position(
    measures: Measures,
    answers: Sequence[Answered],
    target: Callable[[Row], str],
    position_of: Callable[[Row, str], int],
    resampler: Resampler,
) -> None:
    """Adds the share of the first position among the replies that have an answer."""
    has_answer = np.array([bool(answer) for _, answer in answers])
    is_first = np.array([bool(answer and position_of(row, answer) == 0) for row, answer in answers])
    rightly_first = fmean(position_of(row, target(row)) == 0 for row, _ in answers)

    def first_share(constant: str) -> float:
        offering = [row for row, _ in answers if constant in row.get("options", [constant])]
        return fmean(position_of(row, constant) == 0 for row in offering)

    majority = fmean(map(first_share, _commonest_answers(answers, target)))
    measures.add(FIRST_POSITION, resampler.mean(is_first, has_answer), chance=rightly_first, majority=majority)


def _commonest_answers(answers: Sequence[Answered], target: Callable[[Row], str]) -> list[str]:
    """Returns the answers that are most often right. If several are, the majority baseline is their mean."""
    return multimode(sorted(target(row) for row, _ in answers))


def add_both_orders(
    measures: Measures, answers: Sequence[Answered], target: Callable[[Row], str], table: Table, options: int
) -> None:
    """Adds the share of pairs that are right in both orders, if any has both. Each gray condition counts."""
    marks: dict[tuple[str, str], dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for row, answer in answers:
        marks[str(row[table.unit]), row.get("condition", "")][row["key"]].append(answer == target(row))
    whole = {pair: list(orders.values()) for pair, orders in marks.items() if len(orders) == 2}
    if not whole:
        return
    shares = np.array([fmean(one) * fmean(other) for one, other in whole.values()])
    is_all_or_nothing = np.isin(shares, (0, 1)).all()
    rows = [row for row, _ in answers]
    group_of = {str(row[table.unit]): group for row, group in zip(rows, table.groups(rows), strict=True)}
    pairs = [pair for pair, _ in whole]
    resampler = by_groups([group_of[pair] for pair in pairs], pairs, list(map(str, whole)))
    statistic = resampler.mean(shares.astype(bool) if is_all_or_nothing else shares, np.ones(len(whole), bool))
    right_answers = {row["key"]: target(row) for row, _ in answers}
    majority = fmean(
        all(right_answers[key] == constant for key in marks[pair])
        for constant in _commonest_answers(answers, target)
        for pair in whole
    )
    measures.add(BOTH_ORDERS, statistic, chance=1 / options**2, majority=majority)


@dataclass(frozen=True)
class Favorite:
    """A position, or an answer, that is `chosen` in most of the `answers`, although it is `right` in fewer.

    `name` is the answer that stands for it, in quotes, or else its number.
    """

    position: int
    name: str
    chosen: int
    right: int
    answers: int

    def __str__(self) -> str:
        chose = f"It chose {self.name} in {self.chosen:,} of {self.answers:,} answers"
        return f"{chose}, where that is right in {self.right:,}."


def favorite_answer(task: Task, answers: Sequence[Answered]) -> Favorite | None:
    """Returns the one answer that is mostly given, if there is one. An answer that names a position is left out."""
    given = [(row, answer) for row, answer in answers if answer]
    if not (task.target and given):
        return None
    [(answer, chosen)] = Counter(answer for _, answer in given).most_common(1)
    right = sum(task.is_right(row, answer) for row, _ in given)
    is_always_given = chosen == len(given) >= _FEWEST_FOR_ALWAYS and right < chosen
    if _names_a_position(task, answer, [row for row, _ in given]):
        return None
    if not (is_always_given or _stands_out(chosen, right, len(given))):
        return None
    return Favorite(0, f'"{answer}"', chosen, right, len(given))


def _names_a_position(task: Task, answer: str, rows: Sequence[Row]) -> bool:
    """Says whether an answer is the only one for its position, in every row. "left" is, and "so" is not."""
    position_of = task.position_of
    if not position_of:
        return False
    positions = set()
    for row in rows:
        options = task.ask(row, False).options
        if answer not in options:
            return False
        position = position_of(row, answer)
        if any(position_of(row, option) == position for option in options if option != answer):
            return False
        positions.add(position)
    return len(positions) == 1


def _stands_out(chosen: int, right: int, answers: int) -> bool:
    """Says whether a choice's share lies over halfway from its share of the right answers to 1, and beyond luck."""
    from scipy.stats import binomtest

    if 2 * chosen <= right + answers:
        return False
    return bool(binomtest(chosen, answers, max(right, 1) / answers).pvalue < _SIGNIFICANCE_LEVEL)


def favorite_in_list(task: Task, answers: Sequence[Answered]) -> Favorite | None:
    """Returns the place in the question's list of options by which the answers mostly go, if there is one."""

    def place(row: Row, answer: str) -> int:
        return task.ask(row, False).options.index(answer)

    has_options = bool(answers and task.ask(answers[0][0], False).options)
    return favorite_position(replace(task, position_of=place), answers) if has_options else None


def favorite_position(task: Task, answers: Sequence[Answered]) -> Favorite | None:
    """Returns the position by which the answers mostly go, if there is one that no favorite answer explains."""
    given = [(row, answer) for row, answer in answers if answer]
    if not (task.position_of and task.target and given):
        return None
    [(position, chosen)] = Counter(task.position_of(row, answer) for row, answer in given).most_common(1)
    right = sum(task.position_of(row, task.target(row)) == position for row, _ in given)
    if not _stands_out(chosen, right, len(given)) or favorite_answer(task, answers):
        return None
    words = {answer for row, answer in given if task.position_of(row, answer) == position}
    name = f'"{words.pop()}"' if len(words) == 1 else f"position {position + 1}"
    return Favorite(position, name, chosen, right, len(given))
