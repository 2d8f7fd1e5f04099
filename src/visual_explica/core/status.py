"""Where a build stands. Each run saves this, so that `status` needs no model and no server."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from visual_explica.core.files import write_atomically
from visual_explica.core.reasons import Reason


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
    excluded: int = 0
    not_needed: int = 0


class CorpusCounts(BaseModel):
    """`rows` are those looked at so far: `indexed` plus `dropped`, of which `retryable` may yet work."""

    rows: int = 0
    indexed: int = 0
    dropped: dict[Reason, int] = {}
    retryable: int = 0
    beyond_limit: int = 0


class ScreeningCounts(BaseModel):
    """Distinct pictures per reason, and the waiting sentences that have fewer candidates than configured."""

    rejected: dict[Reason, int] = {}
    flagged: dict[Reason, int] = {}
    short_lists: int = 0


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


class LeadCase(BaseModel):
    sentence: str
    reason: Reason
    image_ids: list[str] = []


class Status(BaseModel):
    """`decisions` is the size of the decision log that this status reflects, in bytes."""

    built: bool = False
    pairs: PairCounts = PairCounts()
    not_selected: dict[Reason, int] = {}
    exclusions: dict[Reason, int] = {}
    sentences: SentenceCounts = SentenceCounts()
    corpus: CorpusCounts = CorpusCounts()
    screening: ScreeningCounts = ScreeningCounts()
    review: ReviewCounts = ReviewCounts()
    needs_lead: list[LeadCase] = []
    label_studio_url: str | None = None
    label_studio_problem: str | None = None
    release: str | None = None
    release_is_new: bool = False
    decisions: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):  # The next run writes it afresh.
            return cls()

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2) + "\n")
