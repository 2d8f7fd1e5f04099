"""What a model is asked about each item, and what the right answer is."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from visual_explica.core.files import digest
from visual_explica.core.pairs import Connective

Row = Mapping[str, Any]

# Raise this with any change to a prompt, so that old logs are not resumed.
PROMPTS_VERSION = 1
# The paper rates each item at five temperatures, and does not say which.
RATING_TEMPERATURES = (0.0, 0.25, 0.5, 0.75, 1.0)


class Task(StrEnum):
    RELATION = "relation"
    DIRECTION = "direction"
    CONNECTIVE = "connective"
    CAPTIONED = "captioned"
    ACCEPTABILITY = "acceptability"
    SHORTCUT = "shortcut"
    CAPTIONED_TEXT_ONLY = "captioned_text_only"

    @property
    def config(self) -> str:
        """The release's config that holds its rows."""
        return "shortcut" if self is Task.SHORTCUT else "default"


@dataclass(frozen=True)
class Question:
    prompt: str
    options: tuple[str, ...]


_SIDES = "The picture has two photos, left and right. Each stands for an event."
_MEANINGS = {
    "causal": "one event brings the other about",
    "temporal": "one event only follows the other",
    "so": "A brings about B",
    "because": "B brings about A",
    "then": "A comes first, and B only follows it",
    "after": "B comes first, and A only follows it",
}
_POSITIONS = {Task.DIRECTION: ("left", "right"), Task.SHORTCUT: ("first", "second")}
_DESCRIBED_FIRST = (Task.RELATION, Task.DIRECTION, Task.CONNECTIVE)


def options_for(task: Task) -> tuple[str, ...]:
    if task is Task.ACCEPTABILITY:
        return tuple(str(rating) for rating in range(1, 11))
    if task is Task.RELATION:
        return ("causal", "temporal")
    return _POSITIONS.get(task) or tuple(connective.value for connective in Connective)


def target_for(task: Task, row: Row) -> str | None:
    """None for a rating, which is compared with people's and is never right or wrong."""
    if task in _POSITIONS:
        return _POSITIONS[task][row["earlier"] == "b"]
    return None if task is Task.ACCEPTABILITY else str(row["relation" if task is Task.RELATION else "connective"])


def ask(task: Task, row: Row, *, direct: bool = False) -> Question:
    """`direct` leaves out the request to describe the photos first, for scoring by likelihood.

    The order of the options is seeded by the item, so it is the same in all three gray conditions.
    """
    options = options_for(task)
    lines = _setting(task, row)
    if task is Task.ACCEPTABILITY:
        choice = "a whole number from 1 to 10"
    else:
        options = tuple(sorted(options, key=lambda option: digest(row["item_id"], option)))
        lines += [f"- {option}: {_MEANINGS[option]}" for option in options if option in _MEANINGS]
        choice = f"one of these words: {', '.join(options)}"
    opening = (
        "First describe each photo in a sentence. Then end" if task in _DESCRIBED_FIRST and not direct else "Reply"
    )
    lines.append(f'{opening} with a line that has "Answer:" and {choice}.')
    return Question("\n".join(lines), options)


def _setting(task: Task, row: Row) -> list[str]:
    lettered = f"{_SIDES} The left one is event A, and the right one is event B."
    captions = [f"A: {row['sentence_a']}", f"B: {row['sentence_b']}"]
    gap = 'Which word best fills the gap in "A ___ B"?'
    rating = f'How plausible is "A {row["connective"]} B", from 1 (it makes no sense) to 10 (it is entirely natural)?'
    return {
        Task.RELATION: [_SIDES, "How are the two events related?"],
        Task.DIRECTION: [_SIDES, "Which of the two events happens earlier?"],
        Task.CONNECTIVE: [lettered, gap],
        Task.CAPTIONED: [lettered, *captions, gap],
        Task.CAPTIONED_TEXT_ONLY: ["Here are two events, A and B.", *captions, gap],
        Task.ACCEPTABILITY: [lettered, *captions, rating],
        Task.SHORTCUT: [
            "Each of the two photos stands for an event. Which photo shows the event that happens earlier?"
        ],
    }[task]
