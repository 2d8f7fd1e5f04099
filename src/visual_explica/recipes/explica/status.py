"""Where an explica build stands, and the commands that move it on."""

import shlex
from collections.abc import Iterator

from pydantic import BaseModel, Field

from visual_explica.core.reasons import Reason
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral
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


class PairCounts(BaseModel):
    """The selected pairs. The last three add up to the first."""

    total: int = 0
    ready: int = 0
    pending: int = 0
    excluded: int = 0


class SentenceCounts(BaseModel):
    """The sentences by state, which add up to `total`. One is `not_needed` if all its pairs are excluded."""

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
    short_lists: int = 0


class SourceCounts(BaseModel):
    """The distinct rows that a source `proposed`, those `fetched`, the pictures `kept` as usable, and those `picked`.

    They count every query so far. `dropped` says why rows gave no usable picture.
    """

    proposed: int
    fetched: int
    kept: int
    picked: int
    dropped: dict[Reason, int] = {}


class FirstChoices(BaseModel):
    """Of people's `picks` among judged pictures, how many were the `judge`'s first choice, and the `encoder`'s."""

    picks: int = 0
    judge: int = 0
    encoder: int = 0


class Threshold(BaseModel):
    """The lowest score that a draft accepts, and the setting that changes it.

    Half of the sentences whose hits all scored too low have one that reaches `halfway`.
    """

    setting: str
    value: float
    halfway: float | None = None

    @property
    def advice(self) -> str:
        rule = f"A draft takes no photo that scores under {self.value:g}."
        if self.halfway is None:
            return f"{rule} A lower threshold accepts looser matches."
        return f"{rule} At {self.halfway:g}, half of the sentences with no hit would get one, but a looser match."

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("--set", f"{self.setting}={'NUMBER' if self.halfway is None else self.halfway}")


class LeadCase(BaseModel):
    """A sentence that the lead must decide. `was` is its former wording, and `detail` adds to the reason.

    `image_ids` are the pictures to choose from: those that are tied, or the one that is held back.
    """

    sentence: str
    reason: Referral
    was: str | None = None
    detail: str = Field("", exclude_if=lambda detail: not detail)
    image_ids: list[str] = []


class ReportedPicture(BaseModel):
    """A picture that annotators reported, and on which the lead has not ruled."""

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
    """Where an explica build stands.

    The sentences in `skipped_by_all` still wait, but every known annotator has skipped or answered them. `scenes`
    counts the sentences that have one, and `generated` the pictures that were generated over all runs.
    """

    HEADLINE = ("Pairs", "Sentences")

    pairs: PairCounts = PairCounts()
    not_selected: dict[Exclusion, int] = {}
    exclusions: dict[Exclusion, int] = {}
    sentences: SentenceCounts = SentenceCounts()
    screening: ScreeningCounts = ScreeningCounts()
    sources: dict[str, SourceCounts] = {}
    scenes: int = 0
    generated: int = 0
    threshold: Threshold | None = None
    first_choices: FirstChoices | None = None
    needs_lead: list[LeadCase] = []
    skipped_by_all: list[LeadCase] = []
    reported: list[ReportedPicture] = []
    unanswerable: list[Failure] = []

    def _own_stages(self) -> list[FunnelStage]:
        stages = list_stages(
            {
                "Not selected": self.not_selected,
                "Pairs": self.pairs.model_dump(exclude={"total"}),
                "Excluded": {_labelled(reason): count for reason, count in self.exclusions.items()},
                "Sentences": self.sentences.model_dump(exclude={"total"}),
                "Pictures": self.corpus.parts,
                "Screened out": self.screening.rejected,
            }
        )
        for name, source in self.sources.items():
            parts = f"by {name}: {source.fetched:,} fetched, {source.kept:,} kept, {source.picked:,} picked"
            stages.append(("Proposed", source.proposed, parts))
            stages += list_stages({"Not usable": source.dropped})
        if self.generated:
            stages.append(("Generated", self.generated, "pictures, over all builds"))
        stages += self.review.stages()
        first = self.first_choices
        if first:
            parts = f"{first.judge:,} were the judge's first choice, and {first.encoder:,} the encoder's"
            stages.append(("Judged picks", first.picks, parts))
        return stages

    @property
    def waiting(self) -> int:
        return self.sentences.waiting

    @property
    def pending(self) -> int:
        return self.pairs.pending

    @property
    def has_items(self) -> bool:
        return self.pairs.ready > 0

    def headline(self) -> str:
        line = super().headline()
        cases = len(self.needs_lead) + len(self.skipped_by_all) + len(self.reported)
        if cases:
            line += f" In the report, {counted(cases, 'case', 'is', 'are')} yours to decide."
        return line

    def _open_work(self, workspace: Workspace, max_cases: int | None) -> Iterator[str]:
        if any(Reason.PRIVATE_ADDRESS in source.dropped for source in self.sources.values()):
            yield "Some proposed pictures are on a private network, and were not fetched. If it is your own:"
            yield f"{typed('build', workspace)} --set download.allow_private=true"
        yield from self._waiting(workspace)
        yield from self._needs_gpu(workspace)
        yield from self._reported(workspace)
        referred = [_advice(case, workspace) for case in self.needs_lead]
        yield from needs_lead_lines("sentence", referred, workspace, max_cases)
        skipped = [_advice(case, workspace) for case in self.skipped_by_all]
        if skipped:
            are = counted(len(skipped), "sentence", "is", "are")
            yield f"{are} in nobody's queue after skips. Invite another annotator, or run one command for each."
            yield from case_lines(skipped, workspace, max_cases)
        if self.unanswerable:
            count = len(self.unanswerable)
            yield f"People cannot answer {count:,} of the pairs, which the report lists. To have them picked again:"
            yield f"{typed('repick', workspace)} --all"
        if self.release:
            return
        if not self.pairs.pending and not self.out_of_reach:
            yield "Every pair is excluded, so there is no release. Add a corpus, or see the report for the reasons."
            if any(self.exclusions.get(reason) for reason in (Exclusion.GENERATION_DISABLED, Exclusion.NO_MATCH)):
                yield from self._scored_too_low(workspace)
        elif self.pairs.ready and self.pairs.pending:
            yield f"Pending pairs hold up the release. To release the {self.pairs.ready} ready:"
            yield f"{typed('build', workspace)} --partial"

    def _waiting(self, workspace: Workspace) -> Iterator[str]:
        yield from self._for_annotators(workspace, self.waiting - len(self.skipped_by_all), "sentence")
        if self.waiting and self.screening.short_lists:
            have = counted(self.screening.short_lists, "sentence", "has", "have")
            yield f"{have} a short list: too few passed screening."

    def _needs_gpu(self, workspace: Workspace) -> Iterator[str]:
        if self.sentences.needs_gpu:
            need = counted(self.sentences.needs_gpu, "sentence", "needs", "need")
            yield f"{need} generated pictures, and this machine has no GPU for them."
            yield "Run the build on a machine with one, or allow the CPU, which is very slow, or exclude those pairs:"
            yield f"{typed('build', workspace)} --set generation.allow_cpu=true"
            yield f"{typed('build', workspace)} --set generation.enabled=false"
            yield "Or generate through a server with the images API:"
            yield f"{typed('build', workspace)} --set generation.url=URL --set generation.model=NAME"
            yield from self._scored_too_low(workspace)

    def _scored_too_low(self, workspace: Workspace) -> Iterator[str]:
        if self.threshold:
            yield self.threshold.advice
            yield f"{typed('build', workspace)} {shlex.join(self.threshold.arguments)}"
            yield "People see the best photos, whatever their scores:"
            yield f"{typed('build', workspace)} --review label-studio"

    def _reported(self, workspace: Workspace) -> Iterator[str]:
        for picture in self.reported:
            yield f"A picture was reported as {' and '.join(picture.reasons)}, and is withheld. The report shows it."
            yield from (f"{typed(command, workspace)} {picture.image_id[:12]}" for command in ("ban", "allow"))


def _labelled(reason: Exclusion) -> str:
    """Returns the code, after a few words if it does not say the cause by itself."""
    return f"with no photo that fits ({reason})" if reason is Exclusion.GENERATION_DISABLED else reason


def _advice(case: LeadCase, workspace: Workspace) -> list[str]:
    """Returns a line that states the case, and a line for each command that would decide it."""
    detail = f": {case.detail}" if case.detail else ""
    lines = [f"{case.sentence} ({case.reason}: {MEANINGS[case.reason]}{detail})"]
    if case.was:
        lines.append(f"{typed('reword', workspace)} {_quoted(case.was, case.sentence)}")
    lines += [f"{typed(command, workspace)} {_quoted(case.sentence)}" for command in _commands(case)]
    return lines


def _commands(case: LeadCase) -> Iterator[str]:
    if case.reason is Referral.NEEDS_APPROVAL:
        yield "approve"
    elif case.image_ids:
        yield from (f"settle --image {image_id[:12]}" for image_id in dict.fromkeys(case.image_ids))
    else:
        yield "reopen"
    yield "settle --exclude"


def _quoted(*sentences: str) -> str:
    """Returns the sentences as a command's arguments. After "--", one that starts with a dash is no option."""
    if any(sentence.startswith("-") for sentence in sentences):
        return shlex.join(["--", *sentences])
    return shlex.join(sentences)
