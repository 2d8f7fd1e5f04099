"""Which of a release's questions are published without their answers, and under which ids.

An item's own id is a hash of its sentences, so a published question gets another. That is signed with the hash of the
release's inputs, which only the full release has. So the lead needs to keep nothing but that release.
"""

import hmac
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from visual_explica.core.files import digest
from visual_explica.evaluation.items import default_tasks, task_rows
from visual_explica.evaluation.results.folder import Run
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import read_labels, read_manifest
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

# About this share of each table is published with its answers, and at most as much is left out for their sake.
_LABELLED_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    """A task's rows that are published with their answers, and those that are published without."""

    labelled: list[Row]
    hidden: list[Row]


class HiddenAnswers:
    """Divides a release's questions for publishing. `tasks` are its recipe's.

    A task that quotes a row's texts is left out if another asks about the same row from its pictures alone. The texts
    would give that one away.
    """

    def __init__(self, release: Path, tasks: Sequence[Task]) -> None:
        self._release = release
        self._secret = read_manifest(release).inputs_sha256.encode()
        scored = [task for task in default_tasks(release, tasks) if task.target]
        wordless = {task.table.label for task in scored if not task.texts}
        self.tasks = [task for task in scored if not (task.texts and task.table.label in wordless)]

    def public_id(self, task: Task, row: Row) -> str:
        return hmac.new(self._secret, f"{task.name} {row['key']}".encode(), "sha256").hexdigest()[:16]

    def split(self, task: Task) -> Split:
        """Returns the rows in the order of their public ids.

        One that shares a picture with a labelled one is in neither part.
        """
        rows = sorted(task_rows(self._release, task), key=lambda row: self.public_id(task, row))
        labelled, withheld = self._groups
        return Split(
            labelled=[row for row in rows if _group(task, row) in labelled],
            hidden=[row for row in rows if _group(task, row) not in withheld],
        )

    def public_rows(self, task: Task, rows: Sequence[Row]) -> list[Row]:
        """Returns the rows as a submission names them."""
        return [row | dict.fromkeys(("item_id", "key"), self.public_id(task, row)) | {"condition": ""} for row in rows]

    def restore(self, task: Task, run: Run, rows: list[Row]) -> tuple[Run, list[Row]]:
        """Returns a submission under the release's own keys, and the hidden rows, on which alone it is scored.

        A run that has no public id comes back as it is, with all the `rows`.
        """
        keys = {self.public_id(task, row): row["key"] for row in rows}
        if not any(reply.key in keys for reply in run.replies):
            return run, rows
        hidden = self.split(task).hidden
        log.info("This is a submission, so only the %d hidden questions of the %d are scored.", len(hidden), len(rows))
        hidden_keys = {row["key"] for row in hidden}
        own_keys = set(keys.values())
        replies = []
        for reply in run.replies:
            if keys.get(reply.key) in hidden_keys:
                replies.append(replace(reply, key=keys[reply.key]))
            elif reply.key not in keys and reply.key not in own_keys:
                replies.append(reply)  # It is reported as unknown.
        return run.model_copy(update={"replies": replies}), hidden

    @cached_property
    def _groups(self) -> tuple[set[str], set[str]]:
        """The groups that are labelled in every task, and those together with all that share a picture with them.

        The groups that share least come first, and then a fixed order, so that versions label much the same ones.
        """
        pictures: dict[str, set[str]] = defaultdict(set)
        groups_by_table = defaultdict(set)
        for task in {task.table.label: task for task in self.tasks}.values():
            for row in read_labels(self._release, task.table):
                pictures[_group(task, row)].update(picture.image_id for picture in task.table.pictures(row))
                groups_by_table[task.table.label].add(_group(task, row))
        users = defaultdict(set)
        for group, image_ids in pictures.items():
            for image_id in image_ids:
                users[image_id].add(group)
        touched = {group: set().union(*(users[image_id] for image_id in its)) for group, its in pictures.items()}

        labelled: set[str] = set()
        withheld: set[str] = set()
        turns: list[tuple[int, str]] = []
        for groups in groups_by_table.values():
            ranked = sorted(groups, key=lambda group: (len(touched[group]), digest("labelled", group)))
            turns += enumerate(ranked[: max(1, round(_LABELLED_SHARE * len(ranked)))])
        for _, group in sorted(turns):
            lost = (withheld | touched[group]) - labelled - {group}
            if not labelled or len(lost) <= _LABELLED_SHARE * len(pictures):
                labelled.add(group)
                withheld |= touched[group]
        return labelled, withheld


def _group(task: Task, row: Row) -> str:
    return str(row[task.table.group])
