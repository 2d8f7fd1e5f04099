"""Where an explica build stands, and the commands that move it on."""

import shlex
from collections.abc import Iterator

from pydantic import BaseModel

from visual_explica.core.reasons import Reason
from visual_explica.core.status import FunnelStage, ReviewCounts, Status, counted, list_stages, typed
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral


class PairCounts(BaseModel):
    """The selected pairs. The last three add up to the first."""

    total: int = 0
    ready: int = 0
    pending: int = 0
    excluded: int = 0


class SentenceCounts(BaseModel):
    """`not_needed` sentences belong to excluded pairs only. The others add up to `total` with it."""

    total: int = 0
    settled: int = 0
    waiting: int = 0
    needs_gpu: int = 0
    needs_lead: int = 0
    blocked: int = 0
    excluded: int = 0
    not_needed: int = 0


class ScreeningCounts(BaseModel):
    """Distinct pictures per reason, and the waiting sentences that have fewer candidates than configured."""

    rejected: dict[Reason, int] = {}
    flagged: dict[Reason, int] = {}
    short_lists: int = 0


class LeadCase(BaseModel):
    sentence: str
    reason: Referral
    was: str | None = None
    image_ids: list[str] = []


class ReportedPicture(BaseModel):
    image_id: str
    reasons: list[str]


class Failure(BaseModel):
    """A pair that people cannot answer. `pictures` are by sentence, and those of `to_replace` are held at fault."""

    pair_id: int | str
    pictures: dict[str, str]
    to_replace: list[str]
    reasons: list[str]
    share_right: float


class ExplicaStatus(Status):
    """`skipped_by_all` still wait, but everyone who has answered anything has skipped or answered them."""

    HEADLINE = ("Pairs", "Sentences")

    pairs: PairCounts = PairCounts()
    not_selected: dict[Exclusion, int] = {}
    exclusions: dict[Exclusion, int] = {}
    sentences: SentenceCounts = SentenceCounts()
    screening: ScreeningCounts = ScreeningCounts()
    review: ReviewCounts = ReviewCounts()
    needs_lead: list[LeadCase] = []
    skipped_by_all: list[LeadCase] = []
    reported: list[ReportedPicture] = []
    unanswerable: list[Failure] = []

    def _own_stages(self) -> list[FunnelStage]:
        stages = list_stages(
            {
                "Not selected": self.not_selected,
                "Pairs": self.pairs.model_dump(exclude={"total"}),
                "Excluded": self.exclusions,
                "Sentences": self.sentences.model_dump(exclude={"total"}),
                "Pictures": self.corpus.parts,
                "Screened out": self.screening.rejected,
                "Flagged": self.screening.flagged,
            }
        )
        return stages + self.review.stages()

    @property
    def waiting(self) -> int:
        return self.sentences.waiting

    def headline(self) -> str:
        cases = len(self.needs_lead) + len(self.skipped_by_all) + len(self.reported)
        return super().headline() + (
            f" In the report, {counted(cases, 'case', 'is', 'are')} yours to decide." if cases else ""
        )

    def _open_work(self, workspace: Workspace, max_cases: int | None) -> Iterator[str]:
        yield from (*self._waiting(workspace), *self._needs_gpu(workspace), *self._reported(workspace))
        if cases := self.needs_lead:
            need = counted(len(cases), "sentence", "needs", "need")
            yield f"{need} the lead. Run one command for each, then build again."
            yield from _case_lines(cases, workspace, max_cases)
        if cases := self.skipped_by_all:
            are = counted(len(cases), "sentence", "is", "are")
            yield f"{are} in nobody's queue after skips. Invite another annotator, or run one command for each."
            yield from _case_lines(cases, workspace, max_cases)
        if count := len(self.unanswerable):
            yield f"People cannot answer {count:,} of the pairs, which the report lists. To have them picked again:"
            yield f"{typed('repick', workspace)} --all"
        if self.release:
            return
        if not self.pairs.pending and not self.out_of_reach:
            yield "Every pair is excluded, so there is no release. Add a corpus, or see the report for the reasons."
        elif self.pairs.ready and self.pairs.pending:
            yield f"Pending pairs hold up the release. To release the {self.pairs.ready} ready:"
            yield f"{typed('build', workspace)} --partial"

    def _waiting(self, workspace: Workspace) -> Iterator[str]:
        yield from self._for_annotators(workspace, self.waiting - len(self.skipped_by_all), "sentence")
        if self.waiting and (count := self.screening.short_lists):
            yield f"{counted(count, 'sentence', 'has', 'have')} a short list: too few passed screening."

    def _needs_gpu(self, workspace: Workspace) -> Iterator[str]:
        if count := self.sentences.needs_gpu:
            need = counted(count, "sentence", "needs", "need")
            yield f"{need} generated pictures, and this machine has no GPU for them."
            yield "Run the build on a machine with one, or allow the CPU, which is very slow, or exclude those pairs:"
            yield f"{typed('build', workspace)} --set generation.allow_cpu=true"
            yield f"{typed('build', workspace)} --set generation.enabled=false"
            if self.review.mode == "auto":
                yield "People may find a photo where the best score was too low:"
                yield f"{typed('build', workspace)} --review label-studio"

    def _reported(self, workspace: Workspace) -> Iterator[str]:
        for each in self.reported:
            yield f"A picture was reported as {' and '.join(each.reasons)}, and is withheld. The report shows it."
            yield from (f"{typed(command, workspace)} {each.image_id[:12]}" for command in ("ban", "allow"))


def _case_lines(cases: list[LeadCase], workspace: Workspace, max_cases: int | None) -> Iterator[str]:
    for case in cases[:max_cases]:
        yield f"{case.sentence} ({case.reason}: {MEANINGS[case.reason]})"
        if case.was:
            yield f"{typed('reword', workspace)} {_quoted(case.was, case.sentence)}"
        yield from (f"{typed(command, workspace)} {_quoted(case.sentence)}" for command in _commands(case))
    if len(cases[:max_cases]) < len(cases):
        yield from ("For the rest:", typed("status", workspace))


def _commands(case: LeadCase) -> Iterator[str]:
    if case.reason is Referral.NEEDS_APPROVAL:
        yield "approve"
    elif case.image_ids:
        yield from (f"settle --image {image_id[:12]}" for image_id in dict.fromkeys(case.image_ids))
    else:
        yield "reopen"
    yield "settle --exclude"


def _quoted(*sentences: str) -> str:
    return "-- " * any(each.startswith("-") for each in sentences) + shlex.join(sentences)
