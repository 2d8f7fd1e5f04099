"""Where a build stands. Each run saves this, so that `status` needs no model and no server."""

import shlex
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, shown, write_atomically
from visual_explica.core.printed_tables import Cell, Figure, PrintedTable
from visual_explica.core.reasons import Reason
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.study_status import StudyStatus

FunnelStage = tuple[str, int, str]
"""A stage's name, its total, and the parts that add up to that."""


class CorpusCounts(BaseModel):
    """`rows` are those looked at so far: `indexed` plus `dropped`, of which `retryable` may yet work.

    `beyond_limit` have not been looked at. `goal` is the setting that has ended the fetching, if it is not the limit,
    and `hours` what fetching has taken. Of the indexed, `clip` and `merged` have had only a first pass.
    """

    rows: int = 0
    indexed: int = 0
    dropped: dict[Reason, int] = {}
    retryable: int = 0
    beyond_limit: int = 0
    goal: str | None = None
    hours: float = 0
    clip: int = 0
    merged: int = 0

    @property
    def parts(self) -> dict[str, int]:
        return {"indexed": self.indexed} | {str(reason): count for reason, count in self.dropped.items()}

    def next_steps(self, workspace: Workspace) -> Iterator[str]:
        index = typed("index", workspace)
        rough = self.clip + self.merged
        if rough:
            yield f"{counted(rough, 'picture', 'has', 'have')} had a first pass. A search fetches its best hits again."
        if waiting := self.dropped.get(Reason.NEEDS_CONTACT):
            yield f"{counted(waiting, 'URL', 'is', 'are')} at Wikimedia, which asks who runs a program. Say so:"
            yield f"{index} --set download.contact=URL_OR_ADDRESS"
        if self.goal:
            reached = f"{self.goal} is reached after {self.hours:.2f} hours of fetching"
            yield f"{reached}, and {self.beyond_limit:,} rows are not fetched. Raise it, or lift it:"
            yield f"{index} --set {self.goal}="
            return
        if put_off := self.dropped.get(Reason.PUT_OFF):
            yield f"{counted(put_off, 'URL', 'looks', 'look')} too small or like icons. To fetch what was put off:"
            yield f"{index} --set corpus.fetch_unlikely=true"
        if self.retryable:
            yield from (f"{self.retryable:,} URLs failed for reasons that may pass. To try them again:", index)
        if self.beyond_limit:
            yield f"{self.beyond_limit:,} more rows lie beyond corpus.limit. Raise it, or lift it:"
            yield f"{index} --set corpus.limit="


class RoundCounts(BaseModel):
    round: int
    sentences: int
    answered: int


class ReviewCounts(BaseModel):
    mode: str = ""
    answers: dict[str, int] = {}
    rounds: list[RoundCounts] = []
    annotators: int = 0
    agreement: float | None = None
    median_seconds: float | None = None
    hours: float | None = None

    def table(self) -> PrintedTable:
        """Returns the card's table of the annotators' work. It has no rows if nobody annotated."""
        rows: list[list[Cell]] = [
            ["Annotators", self.annotators],
            ["Answers", sum(count for kind, count in self.answers.items() if kind not in ("draft", "withdrawn"))],
            ["Agreement (Krippendorff's alpha)", Figure(value=self.agreement)],
            ["Median seconds for an answer", self.median_seconds],
            ["Hours in all", self.hours],
        ]
        return PrintedTable(
            "annotators", "The annotators' work.", ["Measure", "Value"], rows if self.annotators else []
        )

    def stages(self) -> list[FunnelStage]:
        alpha = "" if self.agreement is None else f", Krippendorff's alpha {self.agreement}"
        people = ("Annotators", self.annotators, f"median {self.median_seconds or '?'} s per answer{alpha}")
        stages = list_stages({"Answers": self.answers})
        if self.annotators:
            stages.append(people)
        return stages


class Status(BaseModel):
    """What every recipe's status has. `decisions` is the size of the logs that it reflects, in bytes.

    `release_is_held` says that the lead's latest rulings are in no release, because they have not asked for one.
    `out_of_reach` counts the pictures that hold up a release, and `missing_from` has their folders.
    `awaits_service` says that work is pending for a model, a search or a generator.
    """

    HEADLINE: ClassVar[tuple[str, ...]]

    built: bool = False
    corpus: CorpusCounts = CorpusCounts()
    label_studio_url: str | None = None
    label_studio_problem: str | None = None
    notices: list[str] = []
    out_of_reach: dict[Reason, int] = {}
    missing_from: list[str] = []
    awaits_service: bool = False
    release: str | None = None
    release_is_held: bool = False
    release_is_new: bool = False
    release_is_draft: bool = False
    release_is_partial: bool = False
    decisions: int = 0
    study: StudyStatus | None = None
    review: ReviewCounts = ReviewCounts()

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_record(path, TypeAdapter(cls), "Build again, which writes it afresh.") if path.exists() else cls()

    @classmethod
    def read_or_blank(cls, path: Path) -> Self:
        """Reads the status, or returns a blank one if the file is damaged. That suits a run that will rewrite it."""
        with suppress(InputError):
            return cls.read(path)
        return cls()

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2) + "\n")

    def stages(self) -> list[FunnelStage]:
        return [*self._own_stages(), *(self.study.stages() if self.study else ())]

    @abstractmethod
    def _own_stages(self) -> list[FunnelStage]: ...

    @property
    @abstractmethod
    def waiting(self) -> int:
        """The number of tasks that annotators have to answer."""

    @property
    @abstractmethod
    def pending(self) -> int:
        """The number of things that are neither ready nor excluded."""

    @property
    @abstractmethod
    def has_items(self) -> bool:
        """Whether what is ready gives any items."""

    def may_release(self, *, partial: bool) -> bool:
        """Says whether to write a release. Unless it is to be `partial`, nothing may be pending or out of reach."""
        is_held_up = bool(self.pending or self.out_of_reach)
        return self.has_items and (partial or not is_held_up)

    def headline(self) -> str:
        """Returns the status in one line."""
        counts = "; ".join(f"{stage}: {parts}" for stage, _, parts in self.stages() if stage in self.HEADLINE)
        line = f"{counts}."
        if self.release:
            line += f" Release {self.release}."
        elif self.release_is_held:
            line += " Your rulings wait for you to press Release."
        if self.study:
            votes = sum(task.votes for task in self.study.tasks)
            needed = sum(task.needed for task in self.study.tasks)
            line += f" Study: {votes:,} of {needed:,} answers."
        return line

    def next_steps(self, workspace: Workspace, max_cases: int | None = None) -> list[str]:
        """Returns lines of advice. Those that are indented are commands to type."""
        if not self.built:
            return [*self.corpus.next_steps(workspace), "Nothing has been built yet:", typed("build", workspace)]
        if self.decisions != workspace.decisions_size():
            return ["There are decisions that these counts lack. Apply them:", typed("build", workspace)]
        return [
            *self.notices,
            *self.corpus.next_steps(workspace),
            *self._awaited(workspace),
            *self._open_work(workspace, max_cases),
            *self._released(workspace),
            *self._studied(workspace),
        ]

    @abstractmethod
    def _open_work(self, workspace: Workspace, max_cases: int | None) -> Iterator[str]:
        """What the recipe waits for, with at most `max_cases` of the cases that need the lead."""

    def _for_annotators(self, workspace: Workspace, count: int, noun: str) -> Iterator[str]:
        if self.label_studio_problem:
            yield self.label_studio_problem
        if not count:
            return
        wait = counted(count, noun, "waits", "wait")
        if self.label_studio_problem:
            yield f"{wait} for annotators."
        elif self.label_studio_url:
            yield f"{wait} for annotators at {self.label_studio_url}"
            yield "Their answers are pulled by `serve` as they come, or by the next build."
        else:
            yield f"{wait} to be sent to annotators. This starts Label Studio, and builds as they answer:"
            yield f"{typed('serve', workspace)} --label-studio"

    def _awaited(self, workspace: Workspace) -> Iterator[str]:
        for reason, count in self.out_of_reach.items():
            cause = "their files are missing" if reason is Reason.MISSING_FILE else "their hosts fail"
            yield f"{count:,} of the indexed pictures cannot be had, because {cause} ({reason})."
        if self.out_of_reach:
            yield from (f"Some were in {folder}" for folder in self.missing_from)
            yield "No release is written until they are back. Build again then."
            yield "If they are gone for good, this goes on without those that the workspace has no copy of:"
            yield f"{typed('build', workspace)} --give-up"

    def _released(self, workspace: Workspace) -> Iterator[str]:
        if self.release_is_held:
            yield "Your latest rulings are in no release yet. Press Release in the report, or run:"
            yield typed("build", workspace)
        if self.release:
            path = shown(workspace.releases / self.release)
            since = "" if self.release_is_new else " Nothing has changed since."
            yield f"Release {self.release} is in {path}.{since}"
            if self.release_is_partial:
                yield "It is partial: what is still pending is left out."
            if self.release_is_draft:
                yield "It is a draft: it has pictures that no person has chosen or checked. To have people do so:"
                yield f"{typed('build', workspace)} --review label-studio"
            yield from ("Load it in Python:", f'    datasets.load_dataset({self._loaded(path)}, split="test")')

    def _studied(self, workspace: Workspace) -> Iterator[str]:
        if not (study := self.study):
            return
        yield from study.plan()
        if not study.complete:
            yield from ("The link works while this runs:", typed("serve", workspace))
        if any(rater.is_to_be_paid for rater in study.raters):
            yield from ("For the ids to approve on your platform:", typed("payments", workspace))
        flagged = [rater for rater in study.raters if rater.flag and not rater.ruling and rater.state != "answering"]
        for rater in flagged:
            yield f"{rater.name} ({rater.address}) is flagged: {rater.flag}. Others are asked. To overrule that:"
            yield f"{typed('rater', workspace)} {rater.name} --keep"
        if not study.is_released:
            yield from ("No release has all the answers so far. To write one:", typed("build", workspace))

    def _loaded(self, path: str) -> str:
        """The arguments that name a config of the release."""
        return repr(path)


def list_stages(parts_by_stage: Mapping[str, Mapping[Any, int]]) -> list[FunnelStage]:
    """Returns the funnel's stages that have anything in them."""
    return [
        (stage, sum(parts.values()), ", ".join(f"{count:,} {name}" for name, count in parts.items() if count))
        for stage, parts in parts_by_stage.items()
        if any(parts.values())
    ]


def funnel_lines(stages: Sequence[FunnelStage]) -> list[str]:
    """Returns the stages as aligned lines for a terminal."""
    return [f"{stage:<14}{total:>10,}   {parts}" for stage, total, parts in stages]


def case_lines(cases: Sequence[Sequence[str]], workspace: Workspace, max_cases: int | None) -> Iterator[str]:
    """Yields the lines of at most `max_cases` of the lead's cases, and then says where to find the others."""
    shown_cases = cases[:max_cases]
    for lines in shown_cases:
        yield from lines
    if len(shown_cases) < len(cases):
        yield "For the rest:"
        yield typed("status", workspace)


def needs_lead_lines(
    noun: str, cases: Sequence[Sequence[str]], workspace: Workspace, max_cases: int | None
) -> Iterator[str]:
    """Yields the advice about the cases that only the lead can decide, if there are any."""
    if cases:
        yield f"{counted(len(cases), noun, 'needs', 'need')} the lead. Run one command for each, then build again."
        yield from case_lines(cases, workspace, max_cases)


def counted(count: int, noun: str, singular: str, plural: str) -> str:
    """Returns the count with its noun and the verb that agrees, as in "2 pairs are"."""
    return f"1 {noun} {singular}" if count == 1 else f"{count:,} {noun}s {plural}"


def typed(command: str, workspace: Workspace) -> str:
    """Returns a command for this workspace, indented as a line of advice."""
    return f"    visual-explica {command} {shlex.quote(shown(workspace.root))}"
