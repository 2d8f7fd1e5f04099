"""The records of a chronology decision log. They are a stored format: add fields, never change them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, DecisionLog, Offer
from visual_explica.recipes.chronology.dates.spans import Span
from visual_explica.recipes.chronology.reasons import Omission


class CheckOffer(Offer):
    """One picture, and what the screen says of it. It has `years`, or else a `doubt`."""

    date: str
    years: tuple[int, int] | None = None
    doubt: str | None = None
    title: str = ""
    source: str = ""

    @property
    def image_id(self) -> str:
        return self.offered[0]

    @property
    def subject(self) -> str:
        """An answer is about the date that was shown, so another date is another subject."""
        return f"{self.image_id[:16]}, dated {self.date} ({Span(*self.years) if self.years else 'in doubt'})"


class CheckAnswer(Answer, CheckOffer):
    """`typed` is a date as the annotator wrote it, and `corrected` its years. `undated` gives no clear date."""

    kind: Literal["keep", "reject", "correct", "undated", "skip", "empty", "not_offered", "withdrawn"]
    reason: Omission | None = None
    typed: str | None = None
    corrected: tuple[int, int] | None = None

    @property
    def choice(self) -> str:
        """Rejections agree, whatever their reasons. Typing the years that were shown is keeping it."""
        return self.kind if self.kind == "reject" else str(self.corrected or self.years)

    @property
    def is_unusable(self) -> bool:
        return super().is_unusable or self.kind == "undated"


class CheckRuling(BaseModel):
    """A command of the lead's. `round` is the picture's last round so far. A `settle` has the date that it gives."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "ban"]
    image_id: str
    round: int = 0
    annotator: Literal["lead"] = "lead"
    date: str | None = None
    years: tuple[int, int] | None = None
    at: AwareDatetime


_RECORD: TypeAdapter[CheckAnswer | CheckRuling] = TypeAdapter(
    Annotated[CheckAnswer | CheckRuling, Field(discriminator="kind")]
)


class CheckLog(DecisionLog[CheckAnswer, CheckRuling]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def rulings(self) -> list[CheckRuling]:
        return [each for each in self.decisions if isinstance(each, CheckRuling)]

    def banned(self) -> set[str]:
        return {each.image_id for each in self.rulings() if each.kind == "ban"}

    def settled(self) -> set[str]:
        latest = {each.image_id: each.kind for each in self.rulings()}
        return {image_id for image_id, kind in latest.items() if kind == "settle"}

    def decided(self) -> set[str]:
        """The pictures with any vote or ruling."""
        return {each.image_id for each in self.rulings()} | {a.image_id for a in self.answers().values() if a.is_vote}
