"""The records of an explica decision log. They are a stored format: add fields, never change them."""

from collections import defaultdict
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, DecisionLog, Offer

NONE_FITS = "none"
REPORT_REASONS = ("unsafe", "private", "unfit")


class Supply(StrEnum):
    """How an offer's pictures are got."""

    SEARCH = "search"
    GENERATED = "generated"


class PickOffer(Offer):
    """`searched` and `also_searched` are the queries that annotators typed. `carried` are picks of earlier rounds.

    `with_partner` says whether the pair's other sentence is shown. Format 1 did not say, and did not show it.
    """

    sentence: str
    source: Supply = Supply.SEARCH
    searched: str | None = None
    also_searched: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    tie_break: bool = False
    with_partner: bool | None = None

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
    reported: tuple[str, ...] = ()
    reported_as: str | None = None

    @property
    def choice(self) -> str:
        """Whoever types a search wants to see more, whatever they had selected."""
        return self.pick if self.pick and not self.better_query else NONE_FITS

    @property
    def has_report(self) -> bool:
        return bool(self.reported)


class Ruling(BaseModel):
    """A command of the lead's. `ban` and `allow` name no sentence. `round` is the sentence's last round so far.

    A `reword` gives `sentence` the decisions of the wording that it `was`. `replaced` is the picture that a model had
    picked for the sentence. A `reopen` after a study has its `reason`, and the picture that `failed`.
    """

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "approve", "ban", "allow", "reword"]
    sentence: str | None = None
    round: int = 0
    annotator: Literal["lead"] = "lead"
    image_id: str | None = None
    was: str | None = Field(None, exclude_if=lambda was: was is None)
    replaced: str | None = Field(None, exclude_if=lambda replaced: replaced is None)
    reason: str | None = Field(None, exclude_if=lambda reason: reason is None)
    failed: str | None = Field(None, exclude_if=lambda failed: failed is None)
    at: AwareDatetime


_RECORD: TypeAdapter[PickAnswer | Ruling] = TypeAdapter(Annotated[PickAnswer | Ruling, Field(discriminator="kind")])


class PickLog(DecisionLog[PickAnswer, Ruling]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def banned(self) -> set[str]:
        rulings = (each for each in self.decisions if isinstance(each, Ruling))
        return {ruling.image_id for ruling in rulings if ruling.kind == "ban" and ruling.image_id}

    def reports(self) -> dict[str, list[PickAnswer]]:
        """The pictures that are reported and neither allowed nor banned since, each with the answers that report it.

        Editing an answer neither takes its report back nor makes it again.
        """
        first: dict[tuple[str, str], PickAnswer] = {}
        allowed: dict[str | None, datetime] = {}
        for each in self.decisions:
            if isinstance(each, PickAnswer):
                first |= {key: each for image_id in each.reported if (key := (image_id, each.answer_id)) not in first}
            elif each.kind == "allow":
                allowed[each.image_id] = each.at
        reports, banned = defaultdict(list), self.banned()
        for (image_id, _), answer in first.items():
            if image_id not in banned and (image_id not in allowed or answer.at > allowed[image_id]):
                reports[image_id].append(answer)
        return dict(reports)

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
