"""The records of an explica decision log. They are a stored format: add fields, never change them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, DecisionLog, Offer

NONE_FITS = "none"


class Supply(StrEnum):
    """How an offer's pictures are got."""

    SEARCH = "search"
    GENERATED = "generated"


class PickOffer(Offer):
    """`searched` is the query, if an annotator typed it."""

    sentence: str
    source: Supply = Supply.SEARCH
    searched: str | None = None
    tie_break: bool = False

    @property
    def subject(self) -> str:
        return self.sentence


class PickAnswer(Answer, PickOffer):
    kind: Literal["pick", "none", "skip", "empty", "not_offered", "withdrawn"]
    pick: str | None = None
    better_query: str | None = None

    @property
    def choice(self) -> str:
        return self.pick or NONE_FITS


class Ruling(BaseModel):
    """A command of the lead's. A ban names no sentence. `round` is the sentence's last round so far."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "approve", "ban"]
    sentence: str | None = None
    round: int = 0
    annotator: Literal["lead"] = "lead"
    image_id: str | None = None
    at: AwareDatetime


_RECORD: TypeAdapter[PickAnswer | Ruling] = TypeAdapter(Annotated[PickAnswer | Ruling, Field(discriminator="kind")])


class PickLog(DecisionLog[PickAnswer, Ruling]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def banned(self) -> set[str]:
        rulings = (each for each in self.decisions if isinstance(each, Ruling))
        return {ruling.image_id for ruling in rulings if ruling.kind == "ban" and ruling.image_id}
