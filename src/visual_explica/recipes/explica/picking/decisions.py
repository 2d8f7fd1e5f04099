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
    """`searched` and `also_searched` are the queries that annotators typed. `carried` are picks of earlier rounds."""

    sentence: str
    source: Supply = Supply.SEARCH
    searched: str | None = None
    also_searched: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    tie_break: bool = False

    @property
    def subject(self) -> str:
        return self.sentence

    @property
    def searches(self) -> tuple[str, ...]:
        return (self.searched, *self.also_searched) if self.searched else ()


class PickAnswer(Answer, PickOffer):
    kind: Literal["pick", "none", "skip", "empty", "not_offered", "withdrawn"]
    pick: str | None = None
    better_query: str | None = None

    @property
    def choice(self) -> str:
        """Whoever types a search wants to see more, whatever they had selected."""
        return self.pick if self.pick and not self.better_query else NONE_FITS


class Ruling(BaseModel):
    """A command of the lead's. A ban names no sentence. `round` is the sentence's last round so far.

    A `reword` gives `sentence` the decisions of the wording that it `was`.
    """

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "approve", "ban", "reword"]
    sentence: str | None = None
    round: int = 0
    annotator: Literal["lead"] = "lead"
    image_id: str | None = None
    was: str | None = Field(None, exclude_if=lambda was: was is None)
    at: AwareDatetime


_RECORD: TypeAdapter[PickAnswer | Ruling] = TypeAdapter(Annotated[PickAnswer | Ruling, Field(discriminator="kind")])


class PickLog(DecisionLog[PickAnswer, Ruling]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def banned(self) -> set[str]:
        rulings = (each for each in self.decisions if isinstance(each, Ruling))
        return {ruling.image_id for ruling in rulings if ruling.kind == "ban" and ruling.image_id}

    def as_now_worded(self) -> tuple[list[PickAnswer], list[Ruling]]:
        """The current answers and the rulings, each under the wording that its sentence has since been given."""
        answers, rulings = list(self.answers().values()), list[Ruling]()
        for ruling in (each for each in self.decisions if isinstance(each, Ruling)):
            if ruling.kind != "reword":
                rulings.append(ruling)
                continue
            # The round that was out when the wording changed may still be answered.
            renamed, last = {"sentence": ruling.sentence}, ruling.round + 1
            answers = [
                each.model_copy(update=renamed) if each.sentence == ruling.was and each.round <= last else each
                for each in answers
            ]
            others = (each for each in rulings if each.sentence != ruling.sentence)
            rulings = [each.model_copy(update=renamed) if each.sentence == ruling.was else each for each in others]
            rulings.append(ruling.model_copy(update={"sentence": ruling.was, "round": last}))
        return answers, rulings
