"""The records of a chronology decision log. They are a stored format: add fields, never change them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, Offer, ReviewLog
from visual_explica.recipes.chronology.dates.spans import Span
from visual_explica.recipes.chronology.reasons import Omission


class CheckOffer(Offer):
    """An offer is one picture, and what the screen says of it. It has `years`, or else a `doubt`."""

    date: str
    years: tuple[int, int] | None = None
    doubt: str | None = None
    title: str = ""
    source: str = ""

    @property
    def image_id(self) -> str:
        """Returns the id of the one picture that is offered."""
        return self.offered[0]

    @property
    def subject(self) -> str:
        """Names the picture and its date. An answer is about the date shown, so another date is another subject."""
        years = Span(*self.years) if self.years else "in doubt"
        return f"{self.image_id[:16]}, dated {self.date} ({years})"


class CheckAnswer(Answer, CheckOffer):
    """This is one annotator's answer to an offer.

    `typed` is a date as the annotator wrote it, and `corrected` is its years. An answer of the kind `undated` gives no
    clear date.
    """

    kind: Literal["keep", "reject", "correct", "undated", "skip", "empty", "not_offered", "withdrawn"]
    reason: Omission | None = None
    typed: str | None = None
    corrected: tuple[int, int] | None = None

    @property
    def choice(self) -> str:
        """Returns what the vote is for: "reject", or the years that the picture should have.

        So rejections agree whatever their reasons, and typing the years that were shown agrees with keeping them.
        """
        if self.kind == "reject":
            return "reject"
        return str(self.corrected or self.years)

    @property
    def is_unusable(self) -> bool:
        """Returns whether the answer counts as a skip, as one without a clear date does."""
        return super().is_unusable or self.kind == "undated"


class CheckRuling(BaseModel):
    """A ruling is a command of the lead's about one picture.

    `round` is the picture's last round so far. A `settle` has the `date` that it gives, and that date's `years`.
    A `confirm` has those that the lead saw, and counts only for as long as the picture has them.
    `undoes` is the time of the ruling on the same picture that an `undo` takes back.
    """

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "ban", "undo", "confirm"]
    image_id: str
    round: int = 0
    annotator: Literal["lead"] = "lead"
    date: str | None = None
    years: tuple[int, int] | None = None
    undoes: AwareDatetime | None = Field(None, exclude_if=lambda undoes: undoes is None)
    at: AwareDatetime

    def in_words(self) -> str:
        """Returns what the ruling did, as a sentence."""
        if self.kind == "settle":
            return f"The lead kept it, dated {self.date}."
        if self.kind == "confirm":
            return f"The lead looked it over, and kept it as {self.date}."
        done = {"exclude": "excluded it", "reopen": "reopened it", "ban": "banned it", "undo": "took back a ruling"}
        return f"The lead {done[self.kind]}."


_RECORD: TypeAdapter[CheckAnswer | CheckRuling] = TypeAdapter(
    Annotated[CheckAnswer | CheckRuling, Field(discriminator="kind")]
)


class CheckLog(ReviewLog[CheckAnswer, CheckRuling]):
    """This log holds the annotators' answers and the lead's rulings for a chronology workspace."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def rulings(self) -> list[CheckRuling]:
        """Returns the lead's rulings that stand, oldest first. One that was taken back is left out, with its `undo`.

        A `reopen` stands all the same if its round has a vote, which may have been pulled only after the `undo`.
        """
        logged = self.all_rulings()
        undone = {(ruling.image_id, ruling.undoes) for ruling in logged if ruling.undoes}
        return [
            ruling
            for ruling in logged
            if not ruling.undoes and ((ruling.image_id, ruling.at) not in undone or self.is_answered(ruling))
        ]

    def latest_rulings(self) -> dict[str, CheckRuling]:
        """Returns the ruling that is in force for each picture that has one. A `confirm` overrules none."""
        return {ruling.image_id: ruling for ruling in self.rulings() if ruling.kind != "confirm"}

    def keeps(self) -> dict[str, CheckRuling]:
        """Returns the `confirm` of each picture on which the lead has not ruled otherwise since."""
        latest = {ruling.image_id: ruling for ruling in self.rulings()}
        return {image_id: ruling for image_id, ruling in latest.items() if ruling.kind == "confirm"}

    def is_answered(self, ruling: CheckRuling) -> bool:
        """Says whether a ruling is a `reopen`, and someone has voted in the round that it began."""
        if ruling.kind != "reopen":
            return False
        answers = [answer for answer in self.answers().values() if answer.image_id == ruling.image_id]
        return any(answer.is_vote and answer.round > ruling.round for answer in answers)

    def banned(self) -> set[str]:
        """Returns the ids of the pictures that the lead has banned."""
        return {ruling.image_id for ruling in self.rulings() if ruling.kind == "ban"}

    def withheld(self) -> set[str]:
        """A report stands until the lead keeps the picture or reopens it."""
        dismissed_at = {ruling.image_id: ruling.at for ruling in self.rulings() if ruling.kind in ("settle", "reopen")}
        reports = [answer for answer in self.answers().values() if answer.is_vote and answer.reason is Omission.UNFIT]
        standing = [report for report in reports if dismissed_at.get(report.image_id, report.at) <= report.at]
        return self.banned() | {report.image_id for report in standing}

    def settled(self) -> set[str]:
        """Returns the ids of the pictures whose latest ruling gives them a date."""
        return {image_id for image_id, ruling in self.latest_rulings().items() if ruling.kind == "settle"}

    def decided(self) -> set[str]:
        """Returns the ids of the pictures with any vote or ruling."""
        ruled_on = {ruling.image_id for ruling in self.rulings()}
        voted_on = {answer.image_id for answer in self.answers().values() if answer.is_vote}
        return ruled_on | voted_on
