"""Where a picture comes from, and how it fared as a candidate."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel, ConfigDict, Field

from visual_explica.core.reasons import LICENSE_NOT_ALLOWED, Reason
from visual_explica.core.templates import license_name

Vectors = npt.NDArray[np.float32]
"""Embeddings of unit length."""

Details = tuple[tuple[str, str], ...]

# A generated picture has no license of its own. The terms of the release and of the model apply.
GENERATED_LICENSE = "generated"


class Picture(BaseModel):
    """A picture's provenance. `image_id` is the SHA-256 of its source bytes. An edit was made from `parent_id`.

    `seed` is the one that the generator was given, if it took any. `is_made_here` tells a picture that a build has
    generated from one that the user has generated and supplied. `notice` is the text that its license wants kept with
    it. A frame of a video has the `seconds` at which it is shown.
    """

    model_config = ConfigDict(frozen=True)

    image_id: str
    origin: Literal["retrieved", "generated", "supplied"] = "retrieved"
    license: str
    license_url: str | None = None
    source_url: str | None = None
    webpage_url: str | None = None
    author: str | None = None
    title: str | None = None
    copyright: str | None = None
    model: str | None = None
    model_revision: str | None = None
    prompt: str | None = None
    seed: int | None = None
    parent_id: str | None = Field(None, exclude_if=lambda parent: parent is None)
    is_made_here: bool = Field(False, exclude_if=lambda is_so: not is_so)
    notice: str | None = Field(None, exclude_if=lambda notice: notice is None)
    seconds: float | None = Field(None, exclude_if=lambda seconds: seconds is None)

    @property
    def is_frame(self) -> bool:
        return self.seconds is not None

    @property
    def is_no_copy(self) -> bool:
        """An edit looks like its parent and its siblings, and a frame like the rest of its video. Neither is a copy."""
        return self.is_frame or self.parent_id is not None


@dataclass(frozen=True, slots=True)
class Listing:
    """A picture as a corpus lists it, before its bytes are at hand. They are at `path`, or else at `source_url`.

    `fault` is why its row gives no picture. `place` is that row, and `license_note` what it says, for messages.
    `details` has the cells that a recipe asked for, by their roles, from each row that lists the picture.
    """

    license: str
    license_url: str | None = None
    path: str | None = None
    source_url: str | None = None
    webpage_url: str | None = None
    author: str | None = None
    title: str | None = None
    copyright: str | None = None
    image_id: str | None = None
    fault: Reason | None = None
    place: str | None = None
    license_note: str | None = None
    details: tuple[Details, ...] = ()

    @property
    def location(self) -> str:
        return self.path or self.source_url or ""

    def left_out(self, reason: Reason) -> str:
        """A line that names it."""
        said = f": {self.license_note}" if reason is Reason.LICENSE_CONFLICT and self.license_note else ""
        fix = " Correct the one that is wrong." if said else ""
        line = f"{f'{self.place}: ' if self.place else ''}{self.location} is left out ({reason}{said}).{fix}"
        if reason in LICENSE_NOT_ALLOWED:  # People look for such a row by what they know of its picture.
            license_names = dict.fromkeys([license_name(self.license), self.license_note])
            known = (self.title, self.author, *license_names, (self.image_id or "")[:12])
            line += " " + " · ".join(filter(None, known))
        return line

    def picture(self, image_id: str) -> Picture:
        return Picture.model_validate(asdict(self) | {"image_id": image_id})


@dataclass(frozen=True)
class Candidate:
    """A picture that could be offered. It is dropped if it has `reasons`.

    `score` is the encoder's cosine, and `judged` a judge's probability that the picture shows its event.
    """

    image_id: str
    score: float | None = None
    reasons: tuple[Reason, ...] = ()
    judged: float | None = None


@dataclass(frozen=True)
class SearchText:
    """What is searched for. `keywords` are for services that want single words, and the most important comes first."""

    text: str
    keywords: tuple[str, ...] = ()
