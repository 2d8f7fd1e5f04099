"""The lead's commands. Each adds to the decision log, and the next build acts on it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.chronology.checking.decisions import CheckLog, CheckRuling
from visual_explica.recipes.chronology.dates.reading import as_shown, read_date
from visual_explica.recipes.chronology.dates.spans import DateError
from visual_explica.recipes.shared.lead import Lead
from visual_explica.screening.inspector import Inspector


@dataclass
class CheckLead(Lead):
    """The commands of a chronology workspace, whose subjects are pictures. `known` are the collection's image ids."""

    SETTLE_OPTION = "date"
    SETTLE_VALUE = "TEXT"

    log: CheckLog
    store: ImageStore
    inspector: Inspector
    known: Collection[str]

    def settle(self, subject: str, value: str) -> None:
        """Keeps a picture, with the date that is given."""
        try:
            span = read_date(value)
        except DateError as error:
            raise InputError(f"The date {value!r} is refused: {error}. Give one such as 1850-1875.") from None
        self._append("settle", self._find(subject), date=as_shown(value), years=(span.first, span.last))

    def exclude(self, subject: str) -> None:
        self._append("exclude", self._find(subject))

    def reopen(self, subject: str) -> None:
        self._append("reopen", self._find(subject))

    def undo(self, subject: str) -> str:
        image_id = self._find(subject)
        standing = [ruling for ruling in self.log.rulings() if ruling.image_id == image_id]
        if not standing:
            raise InputError(f"You have no ruling on the picture {image_id[:12]} to undo.")
        if self.log.is_answered(standing[-1]):
            raise InputError(
                f"Annotators have answered since you reopened the picture {image_id[:12]}, and their answers count. "
                "`settle` overrules them, and `reopen` asks again."
            )
        self._append("undo", image_id, undoes=standing[-1].at)
        return standing[-1].in_words()

    def ban(self, image: str, releases: Path) -> list[Path]:
        released = ReleasedPictures(releases)
        image_id = find_image(image, {*self.known, *self.store.ids(), *released.ids})
        self._append("ban", image_id)
        self.store.hide(image_id)
        return released.releases_holding(image_id, self.inspector, closely=True)

    def _find(self, image: str) -> str:
        image_id = find_image(image, {*self.known, *self.store.ids()})
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        return image_id

    def _append(self, kind: str, image_id: str, **fields: object) -> None:
        rounds = [decision.round for decision in self.log.decisions if decision.image_id == image_id]
        ruling = {"kind": kind, "image_id": image_id, "round": max(rounds, default=0), "at": datetime.now(UTC)}
        self.log.append([CheckRuling.model_validate(ruling | fields)])
