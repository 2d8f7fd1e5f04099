"""The lead's commands. Each gives rulings for the decision log."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.chronology.board import ChronologyBoard
from visual_explica.recipes.chronology.checking.checks import is_a_long_way, lacks_a_digit
from visual_explica.recipes.chronology.checking.decisions import CheckLog, CheckRuling
from visual_explica.recipes.chronology.dates.reading import as_shown, read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span
from visual_explica.recipes.chronology.findings import ChronologyStore, Findings
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.steps.planning import make_plan
from visual_explica.recipes.shared.board import Look
from visual_explica.recipes.shared.lead import Lead
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.store import Store


class CheckLead(Lead[CheckRuling, ChronologyBoard]):
    """The commands of a chronology workspace, whose subjects and cards are pictures.

    `rows` gives the index, which is read only for a picture that the last build did not have.
    """

    SETTLE_OPTION = "date"
    SETTLE_VALUE = "TEXT"

    log: CheckLog

    def __init__(
        self,
        workspace: Workspace,
        store: Store,
        images: ImageStore,
        inspector: Inspector,
        rows: Callable[[], SearchableRows],
    ) -> None:
        super().__init__(CheckLog(workspace.decisions), images)
        self._releases = workspace.releases
        self._config = workspace.config(ChronologyConfig)
        self._store = ChronologyStore(store, workspace.releases, self._config)
        self._images = images
        self._inspector = inspector
        self._rows = rows

    def _read_findings(self) -> Findings | None:
        return self._store.read()

    def _plan(self, findings: Findings, log: CheckLog) -> ChronologyBoard:
        return ChronologyBoard(make_plan(findings, log, self._config), log, self._config)

    def settle(self, subject: str, value: str) -> list[CheckRuling]:
        """Keeps a picture, with the date that is given."""
        try:
            span = read_date(value)
        except DateError as error:
            raise InputError(f"The date {value!r} is refused: {error}. Give one such as 1850-1875.") from None
        image_id = self._find(subject)
        if lacks_a_digit(value, span, self._span_now(image_id)):
            raise InputError(
                f"The date {value!r} seems to lack a digit. If you mean the year {span.first}, add CE to it."
            )
        return [self._ruling("settle", image_id, date=as_shown(value), years=(span.first, span.last))]

    def exclude(self, subject: str) -> list[CheckRuling]:
        return [self._ruling("exclude", self._find(subject))]

    def reopen(self, subject: str) -> list[CheckRuling]:
        return [self._ruling("reopen", self._find(subject))]

    def keep(self, key: str) -> list[CheckRuling]:
        board = self._built()
        image_id = self._find(key)
        if image_id not in board.checks:
            raise InputError(f"The last build has no picture {image_id[:12]}.")
        dating = board.checks[image_id].picture.dating
        if not (board.standings[image_id].is_ready and dating.span):
            way = (
                "Undo that first."
                if board.look(image_id) is Look.DROPPED
                else "Give it a date to keep it all the same."
            )
            raise InputError(f"The picture {image_id[:12]} is not among those kept: {board.why_not(image_id)}. {way}")
        if board.look(image_id) is Look.KEPT:
            return []
        return [self._ruling("confirm", image_id, date=dating.text, years=(dating.span.first, dating.span.last))]

    def drop(self, key: str) -> list[CheckRuling]:
        image_id = self._find(key)
        return [] if self._built().look(image_id) is Look.DROPPED else self.exclude(image_id)

    def undo(self, subject: str) -> list[CheckRuling]:
        undone = self._to_undo(subject)
        if undone is None:
            image_id = self._find(subject)
            undone = [ruling for ruling in self.log.rulings() if ruling.image_id == image_id][-1:]
            if not undone:
                raise InputError(f"You have no ruling on the picture {image_id[:12]} to undo.")
        for ruling in undone:
            if self.log.is_answered(ruling):
                raise InputError(
                    f"Annotators have answered since you reopened the picture {ruling.image_id[:12]}, and their "
                    "answers count. `settle` overrules them, and `reopen` asks again."
                )
        return [self._ruling("undo", ruling.image_id, undoes=ruling.at) for ruling in undone]

    def ban(self, image: str) -> list[CheckRuling]:
        released = ReleasedPictures(self._releases).ids
        return [self._ruling("ban", find_image(image, {*self._known(image), *released}))]

    def releases_holding(self, image_id: str) -> list[Path]:
        return ReleasedPictures(self._releases).releases_holding(image_id, self._inspector, closely=True)

    def _warnings(self, rulings: Sequence[CheckRuling]) -> Iterator[str]:
        for ruling in rulings:
            before = self._span_now(ruling.image_id) if ruling.kind == "settle" else None
            if ruling.years and is_a_long_way(Span(*ruling.years), before):
                yield f"That moves its date a long way, from {before} to {Span(*ruling.years)}."

    def _span_now(self, image_id: str) -> Span | None:
        board = self.board()
        return board.checks[image_id].picture.dating.span if board and image_id in board.checks else None

    def _find(self, image: str) -> str:
        image_id = find_image(image, self._known(image))
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        return image_id

    def _known(self, image: str) -> set[str]:
        board = self.board()
        known = {*self._images.ids(), *(board.checks if board else ())}
        if not any(image_id.startswith(image.strip().lower()) for image_id in known):
            known |= {listing.image_id for listing in self._rows().every_listing() if listing.image_id}
        return known

    def _ruling(self, kind: str, image_id: str, **fields: object) -> CheckRuling:
        rounds = [decision.round for decision in self.log.decisions if decision.image_id == image_id]
        ruling = {"kind": kind, "image_id": image_id, "round": max(rounds, default=0), "at": datetime.now(UTC)}
        return CheckRuling.model_validate(ruling | fields)
