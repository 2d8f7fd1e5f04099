"""Where a chronology build stands, and the commands that move it on."""

import shlex
from collections.abc import Iterator

from pydantic import BaseModel

from visual_explica.core.status import FunnelStage, ReviewCounts, Status, counted, list_stages, typed
from visual_explica.core.workspace import Workspace


class PictureCounts(BaseModel):
    """The indexed pictures. The others add up to `total`."""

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
    """`items` are counted by task. `left_out` says, for each task that has none, what would help."""

    HEADLINE = ("Pictures", "Items")

    pictures: PictureCounts = PictureCounts()
    exclusions: dict[str, int] = {}
    events: dict[str, int] = {}
    items: dict[str, int] = {}
    train_items: dict[str, int] = {}
    left_out: dict[str, str] = {}
    review: ReviewCounts = ReviewCounts()
    needs_lead: list[PictureCase] = []
    doubtful: list[PictureCase] = []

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

    def missing_tasks(self) -> list[str]:
        split = " in the test split" if self.train_items else ""
        return [f"There is no {task} task{split}: {advice}" for task, advice in self.left_out.items()]

    def _open_work(self, workspace: Workspace, max_cases: int | None) -> Iterator[str]:
        yield from self._for_annotators(workspace, self.waiting, "picture")
        if cases := self.needs_lead:
            need = counted(len(cases), "picture", "needs", "need")
            yield f"{need} the lead. Run one command for each, then build again."
            yield from _commands(cases, workspace, max_cases)
        if cases := self.doubtful:
            yield f"{counted(len(cases), 'picture', 'is', 'are')} left out until a person gives a date:"
            yield from _commands(cases, workspace, max_cases)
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


def _commands(cases: list[PictureCase], workspace: Workspace, max_cases: int | None) -> Iterator[str]:
    for case in cases[:max_cases]:
        settle = f"{typed('settle', workspace)} {case.image_id[:12]}"
        yield f"{case.title}: {case.cause}"
        yield from (f"{settle} --date={shlex.quote(date)}" for date in case.dates or ["DATE"])
        yield f"{settle} --exclude"
    if len(cases[:max_cases]) < len(cases):
        yield from ("For the rest:", typed("status", workspace))
