"""Where a picture comes from, and how it fared as a sentence's candidate."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from visual_explica.core.reasons import Reason

# A generated picture has no license of its own. The terms of the release and of the model apply.
GENERATED_LICENSE = "generated"


class Picture(BaseModel):
    """A picture's provenance. `image_id` is the SHA-256 of its source bytes."""

    model_config = ConfigDict(frozen=True)

    image_id: str
    origin: Literal["retrieved", "generated", "supplied"] = "retrieved"
    license: str
    license_url: str | None = None
    source_url: str | None = None
    webpage_url: str | None = None
    author: str | None = None
    title: str | None = None
    model: str | None = None
    model_revision: str | None = None
    prompt: str | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Candidate:
    """`reasons` drop a candidate; `flags` are suspicions that are only reported."""

    image_id: str
    score: float | None = None
    reasons: tuple[Reason, ...] = ()
    flags: tuple[Reason, ...] = ()


@dataclass(frozen=True)
class Shortlist:
    """What screening made of one sentence's candidates, best first."""

    kept: tuple[Candidate, ...]
    rejected: tuple[Candidate, ...]
