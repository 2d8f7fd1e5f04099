"""Where a chronology build stands, and the commands that move it on."""

import shlex
from collections.abc import Iterator

from pydantic import BaseModel

from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import (
    FunnelStage,
    Status,
    case_lines,
    counted,
    list_stages,
    needs_lead_lines,
    typed,
)


class PictureCounts(BaseModel):
    """The indexed pictures by state, which add up to `total`."""

    total: int = 0
    kept: int = 0
    waiting: int = 0
    needs_lead: int = 0
    blocked: int = 0
    excluded: int = 0

    @property
    def pending(self) -> int:
        return self.waiting + self.needs_lead + self.blocked


class PictureCase(BaseModel):
    """A picture that the lead is asked about. `dates` are those that could be given to it."""

    image_id: str
    title: str
    cause: str
    dates: list[str]


class ChronologyStatus(Status):
    """Where a chronology build stands.

    `items` are counted by task. `left_out` says, for each task that has none, what would help. `overruled`
    counts the pictures that the lead kept although screening would drop them.
    """

    HEADLINE = ("Pictures", "Items")

    pictures: PictureCounts = PictureCounts()
    exclusions: dict[str, int] = {}
    events: dict[str, int] = {}
    items: dict[str, int] = {}
    train_items: dict[str, int] = {}
    left_out: dict[str, str] = {}
    needs_lead: list[PictureCase] = []
    doubtful: list[PictureCase] = []
    overruled: int = 0

    def _own_stages(self) -> list[FunnelStage]:
        stages = {
            "Rows": self.corpus.parts,
            "Pictures": self.pictures.model_dump(exclude={"total"}),
            "Excluded": self.exclusions,
            "Events": self.events,
            "Items": self.items,
            "Train items": self.train_items,
        }
        return list_stages(stages) + self.review.stages()

    @property
    def waiting(self) -> int:
        return self.pictures.waiting

    @property
    def pending(self) -> int:
        return self.pictures.pending

    @property
    def has_items(self) -> bool:
        return bool(self.items)

    def missing_tasks(self) -> list[str]:
        """Returns a line of advice for each task that has no items."""
        split = " in the test split" if self.train_items else ""
        return [f"There is no {task} task{split}: {advice}" for task, advice in self.left_out.items()]

    def _open_work(self, workspace: Workspace, max_cases: int | None) -> Iterator[str]:
        yield from self._for_annotators(workspace, self.waiting, "picture")
        referred = [_advice(case, workspace) for case in self.needs_lead]
        yield from needs_lead_lines("picture", referred, workspace, max_cases)
        doubtful = [_advice(case, workspace) for case in self.doubtful]
        if doubtful:
            yield f"{counted(len(doubtful), 'picture', 'is', 'are')} left out until a person gives a date:"
            yield from case_lines(doubtful, workspace, max_cases)
        if self.release or not self.pictures.pending:
            yield from self.missing_tasks()
        if self.release:
            return
        if self.pictures.pending and self.items:
            yield f"Pending pictures hold up the release. To release items from the {self.pictures.kept:,} kept:"
            yield f"{typed('build', workspace)} --partial"
        elif not self.pictures.pending and not self.out_of_reach:
            yield "No task has items, so there is no release. The report says why each picture is left out."

    def _loaded(self, path: str) -> str:
        return f"{path!r}, {next(iter(self.items), '')!r}"


def _advice(case: PictureCase, workspace: Workspace) -> list[str]:
    """Returns a line that states the case, and a line for each command that would decide it."""
    settle = f"{typed('settle', workspace)} {case.image_id[:12]}"
    dating = [f"{settle} --date={shlex.quote(date)}" for date in case.dates or ["DATE"]]
    return [f"{case.title}: {case.cause}", *dating, f"{settle} --exclude"]
