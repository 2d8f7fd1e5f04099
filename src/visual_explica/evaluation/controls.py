"""Turns a task into its controls. Each is a task of its own, named as in direction.no_pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.evaluation.tasks import Control, Question, Showing, Task, View
from visual_explica.release.tables import Row, Shown

_ALL = "all"
CONTROL_NAMES = (*map(str, Control), _ALL)

TITLES = {
    Control.NO_PICTURES: "no pictures",
    Control.ONE_PICTURE: "one picture",
    Control.OTHER_PARTNER: "another pair's picture as the partner",
    Control.ASK_LATER: "asking for the later one",
    Control.STACKED: "one above the other",
    Control.SEPARATE: "as separate pictures",
}
# Without this, a model that misses a picture would rather refuse than show what it would guess.
_GUESS = "Give your best guess all the same."


@cache
def controls_of(task: Task) -> dict[Control, Task]:
    """Returns the task as each control asks it, for the controls that apply to it."""
    if not task.target or task.view is View.HIDDEN:
        return {}
    changed = {
        Control.NO_PICTURES: replace(task, view=View.HIDDEN, ask=_noting(task, lambda _: "No picture is shown.")),
        **task.reworded,
    }
    if task.reworded or task.pictures_are_related:
        ask = _noting(task, partial(_one_picture_note, task))
        changed[Control.ONE_PICTURE] = replace(task, ask=ask, showing=partial(_one_picture, task))
    if task.pictures_are_related:
        changed[Control.OTHER_PARTNER] = replace(task, showing=partial(_other_partners, task))
    return {
        control: replace(changed[control], name=f"{task.name}.{control}") for control in Control if control in changed
    }


def named_controls(task: Task, names: Sequence[str]) -> list[Task]:
    """Returns the task under each control that applies to it and is among the names, which may include "all"."""
    return [asked for control, asked in controls_of(task).items() if control in names or _ALL in names]


def kept_position(task: Task, row: Row) -> int:
    """Returns which of a row's two pictures stays, where a control keeps only one.

    The unit seeds it, so that a pair's two orders keep the same side and each answer stays right equally often.
    """
    return int(digest("kept", str(row[task.table.unit]))[:8], 16) % 2


def _noting(task: Task, note: Callable[[Row], str]) -> Callable[[Row, bool], Question]:
    def ask(row: Row, direct: bool) -> Question:
        question = task.ask(row, direct)
        return replace(question, text=f"{question.text}\n{note(row)} {_GUESS}")

    return ask


def _one_picture_note(task: Task, row: Row) -> str:
    if task.view is not View.SEPARATE:
        return "One of the two photos has been left blank."
    return f"Of the two pictures, only the {('first', 'second')[kept_position(task, row)]} is shown."


def _one_picture(task: Task, rows: Sequence[Row]) -> Showing:
    return {row["key"]: _with_partner(task, row, None) for row in rows}


def _other_partners(task: Task, rows: Sequence[Row]) -> Showing:
    """Replaces one picture of each row with the one that another pair has in that place, under the same answer.

    So whatever a single picture says of the answer still holds, and only the tie between the two is cut.
    """
    assert task.target
    shuffled = sorted(rows, key=lambda row: digest("partner", row["item_id"]))
    alike = defaultdict(list)
    for row in shuffled:
        alike[task.target(row), row.get("condition")].append(row)
    showing = {}
    for peers in alike.values():
        for index, row in enumerate(peers):
            following = (peers[(index + step) % len(peers)] for step in range(len(peers)))
            partner = _partner_from(task, row, chain(following, shuffled))
            showing[row["key"]] = _with_partner(task, row, partner)
    return showing


def _partner_from(task: Task, row: Row, donors: Iterable[Row]) -> Shown:
    own = task.table.pictures(row)
    place = 1 - kept_position(task, row)
    for donor in donors:
        picture = task.table.pictures(donor)[place]
        if all(picture.image_id != shown.image_id for shown in own):
            return replace(own[place], image_id=picture.image_id)
    raise InputError(f"The control {Control.OTHER_PARTNER} needs a release with two pairs or more.")


def _with_partner(task: Task, row: Row, partner: Shown | None) -> list[Shown | None]:
    pictures: list[Shown | None] = list(task.table.pictures(row))
    pictures[1 - kept_position(task, row)] = partner
    return pictures
