"""Which of a release's questions are published without their answers, under which ids, and in which form.

A release's own ids and orders are hashes of what may be public, such as ExpliCa's sentences, so they would tell the
answers. Here all of them come from the hash of the release's inputs, which only the full release has. So the lead
needs to keep nothing but that release.
"""

import hmac
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from visual_explica.core.files import digest
from visual_explica.evaluation.items import default_tasks, rows_by_table
from visual_explica.evaluation.results.folder import Run
from visual_explica.evaluation.tasks import Task
from visual_explica.release.canary import split_seed_of
from visual_explica.release.files import read_manifest
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

# About this share of each table is published with its answers, and at most as much is left out for their sake.
_LABELLED_SHARE = 0.1
# A task gives up at most this share of its rows, so that another task, whose texts would tell their answers, has some.
_CEDED_SHARE = 0.5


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
        manifest = read_manifest(release)
        self._secret = manifest.inputs_sha256.encode()
        self._split_seed = split_seed_of(manifest)
        self._rows = rows_by_table(release, tasks)
        scored = [task for task in default_tasks(release, tasks) if task.target]
        wordless = {task.table.label for task in scored if not task.texts}
        self.tasks = [task for task in scored if not (task.texts and task.table.label in wordless)]

    @property
    def has_left_out_links(self) -> bool:
        return bool(self._linking)

    def public_id(self, task: Task, row: Row) -> str:
        # An edition that leaves out linking rows has ids of its own, so that a submission tells which it answers.
        return self._signed(f"{'unlinked ' if self._has_groups else ''}id {task.name} {row['key']}")

    def split(self, task: Task) -> Split:
        """Returns the rows as they are published, in the order of their public ids.

        One that shares a picture with a labelled one is in neither part. Nor is one that would tell, or be told by,
        another task's row, or that would link others into a chain.
        """
        rows = [row | self._as_shown(task, row) for row in self._rows[task.table.label]]
        rows = [row for row in rows if self._may_be_shown(task, row)]
        rows.sort(key=lambda row: self.public_id(task, row))
        labelled, withheld = self._groups
        return Split(
            labelled=[row for row in rows if self._group(task, row) in labelled],
            hidden=[row for row in rows if self._group(task, row) not in withheld],
        )

    def public_rows(self, task: Task) -> list[Row]:
        """Returns the task's rows as a submission names them."""
        rows = self._rows[task.table.label]
        return [row | dict.fromkeys(("item_id", "key"), self.public_id(task, row)) | {"condition": ""} for row in rows]

    def restore(self, task: Task, run: Run, rows: list[Row]) -> tuple[Run, list[Row]]:
        """Returns a submission under the release's own keys, and the hidden rows, on which alone it is scored.

        A run that has no public id comes back as it is, with all the `rows`.
        """
        keys = {self.public_id(task, row): row["key"] for row in rows}
        if not any(reply.key in keys for reply in run.replies):
            return run, rows
        hidden_keys = {row["key"] for row in self.split(task).hidden}
        hidden = [row for row in rows if row["key"] in hidden_keys]
        log.info("This is a submission, so only the %d hidden questions of the %d are scored.", len(hidden), len(rows))
        own_keys = set(keys.values())
        replies = []
        for reply in run.replies:
            if keys.get(reply.key) in hidden_keys:
                replies.append(replace(reply, key=keys[reply.key]))
            elif reply.key not in keys and reply.key not in own_keys:
                replies.append(reply)  # It is reported as unknown.
        as_shown = {row["key"]: self._as_shown(task, row) for row in hidden if self._as_shown(task, row)}
        restored = {"replies": replies, "as_shown": as_shown, "hidden_keys": sorted(hidden_keys)}
        return run.model_copy(update=restored), hidden

    def _may_be_shown(self, task: Task, row: Row) -> bool:
        return (task.name, row["key"]) not in self._telling and row[task.table.unit] not in self._linking

    def _group(self, task: Task, row: Row) -> str:
        return str(self._group_of[row[task.table.unit]] if self._has_groups else row[task.table.unit])

    @cached_property
    def _group_of(self) -> dict[object, object]:
        """The group of each unit, in all the tables."""
        group_of: dict[object, object] = {}
        for table in {task.table.label: task.table for task in self.tasks}.values():
            rows = [row for row in self._rows[table.label] if row[table.unit] not in group_of]
            group_of |= zip((row[table.unit] for row in rows), table.groups(rows), strict=True)
        return group_of

    @cached_property
    def _has_groups(self) -> bool:
        return len(set(self._group_of.values())) < len(self._group_of)

    @cached_property
    def _linking(self) -> set[object]:
        """The units that are left out, so that no picture is in two.

        Pairs that share pictures can be joined into a chain, in which one answer gives away all the others.
        """
        if not self._has_groups:
            return set()
        pictures = {
            row[task.table.unit]: _image_ids(task, row) for task in self.tasks for row in self._rows[task.table.label]
        }
        left_out: set[object] = set()
        shown: set[str] = set()
        for unit in sorted(pictures, key=lambda unit: self._rank(str(unit))):
            if shown.isdisjoint(pictures[unit]):
                shown |= pictures[unit]
            else:
                left_out.add(unit)
        return left_out

    def _signed(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()[:16]

    def _as_shown(self, task: Task, row: Row) -> Row:
        """Returns the cells that order a row anew. The item seeds them, so that its gray conditions stay alike."""
        return task.reshuffled(row, self._signed(f"order {task.name} {row['item_id']}"))

    def _rank(self, group: str) -> str:
        """Orders the groups alike in every version, so that one version's labelled rows are not another's hidden."""
        return digest(self._split_seed, group)

    @cached_property
    def _groups(self) -> tuple[set[str], set[str]]:
        """The groups that are labelled in every task, and those together with all that share a picture with them.

        The groups that share least come first.
        """
        pictures: dict[str, set[str]] = defaultdict(set)
        groups_by_table = defaultdict(set)
        for task in self.tasks:
            for row in self._rows[task.table.label]:
                if self._may_be_shown(task, row):
                    pictures[self._group(task, row)].update(_image_ids(task, row))
                    groups_by_table[task.table.label].add(self._group(task, row))
        users = defaultdict(set)
        for group, image_ids in pictures.items():
            for image_id in image_ids:
                users[image_id].add(group)
        touched = {group: set().union(*(users[image_id] for image_id in its)) for group, its in pictures.items()}

        labelled: set[str] = set()
        withheld: set[str] = set()
        turns: list[tuple[int, str]] = []
        for groups in groups_by_table.values():
            if self._has_groups and len(groups) == 1:  # A single video cannot spare a part.
                continue
            ranked = sorted(groups, key=lambda group: (len(touched[group]), self._rank(group)))
            turns += enumerate(ranked[: max(1, round(_LABELLED_SHARE * len(ranked)))])
        for _, group in sorted(turns):
            lost = (withheld | touched[group]) - labelled - {group}
            if not labelled or len(lost) <= _LABELLED_SHARE * len(pictures):
                labelled.add(group)
                withheld |= touched[group]
        return labelled, withheld

    @cached_property
    def _telling(self) -> set[tuple[str, str]]:
        """The task and key of each row that is left out, so that no task shares a picture with one that it tells."""
        left_out: set[tuple[str, str]] = set()
        for task in self.tasks:
            told = [other for other in self.tasks if other.name in task.gives_away]
            if not told:
                continue
            own_pictures = self._pictures_ceded(task, told)
            for row in self._rows[task.table.label]:
                if not own_pictures.issuperset(_image_ids(task, row)):
                    left_out.add((task.name, row["key"]))
            for other in told:
                rows = [row for row in self._rows[other.table.label] if own_pictures & _image_ids(other, row)]
                left_out.update((other.name, row["key"]) for row in rows)
        return left_out

    def _pictures_ceded(self, task: Task, told: Sequence[Task]) -> set[str]:
        """Returns the pictures of as many of the task's rows as the `told` tasks can spare."""
        asked_about = [
            {image_id for row in self._rows[other.table.label] for image_id in _image_ids(other, row)} for other in told
        ]
        ceded: set[str] = set()
        for row in sorted(self._rows[task.table.label], key=lambda row: self._rank(self._group(task, row))):
            with_row = ceded | _image_ids(task, row)
            if all(len(with_row & pictures) <= _CEDED_SHARE * len(pictures) for pictures in asked_about):
                ceded = with_row
        return ceded


class _LinkedAnswers(HiddenAnswers):
    """The edition of format 1, in which pairs could share a picture. Its submissions can still be scored."""

    _has_groups = False


class _UnshuffledAnswers(_LinkedAnswers):
    """The edition that format 1 first had, which kept the release's orders. Its submissions can still be scored."""

    def public_id(self, task: Task, row: Row) -> str:
        return self._signed(f"{task.name} {row['key']}")

    def _as_shown(self, task: Task, row: Row) -> Row:
        return {}

    def _rank(self, group: str) -> str:
        return digest("labelled", group)

    @cached_property
    def _telling(self) -> set[tuple[str, str]]:
        return set()


def editions_of(release: Path, tasks: Sequence[Task]) -> list[HiddenAnswers]:
    """Returns each edition to which a submission may belong."""
    return [HiddenAnswers(release, tasks), _LinkedAnswers(release, tasks), _UnshuffledAnswers(release, tasks)]


def _image_ids(task: Task, row: Row) -> set[str]:
    return {picture.image_id for picture in task.table.pictures(row)}
