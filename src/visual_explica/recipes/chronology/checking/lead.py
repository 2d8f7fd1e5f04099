"""The lead's commands. Each adds to the decision log, and the next build acts on it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from visual_explica.core.errors import InputError
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.chronology.checking.decisions import CheckLog, CheckRuling
from visual_explica.recipes.chronology.dates.reading import as_shown, read_date
from visual_explica.recipes.chronology.dates.spans import DateError
from visual_explica.screening.inspector import Inspector


@dataclass(frozen=True)
class CheckLead:
    """`known` are the ids of the collection's pictures."""

    log: CheckLog
    store: ImageStore
    inspector: Inspector
    known: Collection[str]

    def settle(self, image: str, date: str) -> None:
        try:
            span = read_date(date)
        except DateError as error:
            raise InputError(f"The date {date!r} is refused: {error}. Give one such as 1850-1875.") from None
        self._append("settle", self._find(image), date=as_shown(date), years=(span.first, span.last))

    def rule(self, kind: Literal["exclude", "reopen"], image: str) -> None:
        self._append(kind, self._find(image))

    def ban(self, image: str, releases: Path) -> list[Path]:
        """Returns the releases that hold the picture or a near duplicate of it. They are left as they are."""
        released = ReleasedPictures(releases)
        self._append("ban", image_id := find_image(image, {*self.known, *self.store.ids(), *released.ids}))
        self.store.hide(image_id)
        return released.releases_holding(image_id, self.inspector, closely=True)

    def _find(self, image: str) -> str:
        if (image_id := find_image(image, {*self.known, *self.store.ids()})) in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        return image_id

    def _append(self, kind: str, image_id: str, **fields: object) -> None:
        last = max((each.round for each in self.log.decisions if each.image_id == image_id), default=0)
        ruling = {"kind": kind, "image_id": image_id, "round": last, "at": datetime.now(UTC)}
        self.log.append([CheckRuling.model_validate(ruling | fields)])
