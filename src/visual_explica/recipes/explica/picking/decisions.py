"""The records of an explica decision log. They are a stored format: add fields, never change them."""

from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, Offer, ReviewLog

NONE_FITS = "none"
REPORT_REASONS = ("unsafe", "private", "unfit")
_IN_PLACE = ", in place of the model's"
_IN_WORDS = {
    "exclude": "The lead excluded the sentence, and with it all its pairs.",
    "approve": "The lead allowed generated pictures for it.",
    "ban": "The lead banned a picture for good.",
    "allow": "The lead dismissed the reports of a picture.",
    "keep": "The lead kept the pair.",
    "drop": "The lead dropped the pair.",
    "undo": "The lead took back a ruling.",
}


class Supply(StrEnum):
    """Says where an offer's pictures come from."""

    SEARCH = "search"
    GENERATED = "generated"


class PickOffer(Offer):
    """Offers pictures for one sentence, in one round.

    `searched` and `also_searched` are the queries that annotators typed. `carried` are picks of earlier rounds.
    `with_partner` says whether the pair's other sentence is shown. Where a record does not say, it was not.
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
        """Returns the sentence, which is what the rounds are about."""
        return self.sentence

    @property
    def searches(self) -> tuple[str, ...]:
        """Returns all the typed queries that were searched for this offer."""
        return (self.searched, *self.also_searched) if self.searched else ()


class PickAnswer(Answer, PickOffer):
    """Records one annotator's answer, together with the offer that it answers.

    `better_query` is a search that they typed. `reported` are the pictures that they reported to the lead, and
    `reported_as` is one of the `REPORT_REASONS`.
    """

    kind: Literal["pick", "none", "skip", "empty", "not_offered", "withdrawn"]
    pick: str | None = None
    better_query: str | None = None
    reported: tuple[str, ...] = ()
    reported_as: str | None = None

    @property
    def choice(self) -> str:
        """Returns what the answer votes for: an image id, or `NONE_FITS`.

        Whoever types a search wants to see more, so that counts as `NONE_FITS` whatever they had selected.
        """
        if self.better_query or not self.pick:
            return NONE_FITS
        return self.pick

    @property
    def has_report(self) -> bool:
        """Returns whether the answer reports a picture to the lead."""
        return bool(self.reported)


class Ruling(BaseModel):
    """Records a command that the lead gave.

    - `sentence` is None for `ban` and `allow`, which are about a picture.
    - `partner` is the pair's other sentence, for `keep` and `drop`, which are about one pair.
    - `seen` are the pictures of `sentence` and `partner` that the lead saw, and kept.
    - `round` is the sentence's last round so far.
    - `was` is the old wording, whose decisions a `reword` gives to `sentence`.
    - `replaced` is the picture that a model had picked for the sentence.
    - `reason` and `failed` belong to a `reopen` after a study. They say why, and which picture failed.
    - `undoes` is the time of the ruling on the same sentence that an `undo` takes back.
    """

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "approve", "ban", "allow", "reword", "undo", "keep", "drop"]
    sentence: str | None = None
    partner: str | None = Field(None, exclude_if=lambda partner: partner is None)
    seen: tuple[str, str] | None = Field(None, exclude_if=lambda seen: seen is None)
    round: int = 0
    annotator: Literal["lead"] = "lead"
    image_id: str | None = None
    was: str | None = Field(None, exclude_if=lambda was: was is None)
    replaced: str | None = Field(None, exclude_if=lambda replaced: replaced is None)
    reason: str | None = Field(None, exclude_if=lambda reason: reason is None)
    failed: str | None = Field(None, exclude_if=lambda failed: failed is None)
    undoes: AwareDatetime | None = Field(None, exclude_if=lambda undoes: undoes is None)
    at: AwareDatetime

    def in_words(self) -> str:
        """Returns what the ruling did, as a sentence of its own."""
        match self.kind:
            case "settle":
                return f"The lead chose its picture{_IN_PLACE if self.replaced else ''}."
            case "reopen":
                return "The lead had the model's pick replaced." if self.replaced else "The lead had it picked again."
            case "reword":
                return f"The lead carried over the decisions on “{self.was}”."
            case _:
                return _IN_WORDS[self.kind]


_RECORD: TypeAdapter[PickAnswer | Ruling] = TypeAdapter(Annotated[PickAnswer | Ruling, Field(discriminator="kind")])


class PickLog(ReviewLog[PickAnswer, Ruling]):
    """Holds the annotators' answers and the lead's rulings of an explica workspace."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def banned(self) -> set[str]:
        """Returns the ids of the pictures that the lead has banned."""
        return {ruling.image_id for ruling in self.rulings() if ruling.kind == "ban" and ruling.image_id}

    def withheld(self) -> set[str]:
        return {*self.banned(), *self.reports()}

    def reports(self) -> dict[str, list[PickAnswer]]:
        """Returns the pictures that are reported and neither allowed nor banned since, with the answers that did so.

        Editing an answer neither takes its report back nor makes it again.
        """
        # By image id and answer id, this has the first version of the answer that reported the picture.
        first_reports: dict[tuple[str, str], PickAnswer] = {}
        for decision in self.decisions:
            if type(decision) is PickAnswer:
                for image_id in decision.reported:
                    first_reports.setdefault((image_id, decision.answer_id), decision)
        last_allowed_at = {ruling.image_id: ruling.at for ruling in self.rulings() if ruling.kind == "allow"}

        banned = self.banned()
        reports = defaultdict(list)
        for (image_id, _), answer in first_reports.items():
            allowed_since = image_id in last_allowed_at and last_allowed_at[image_id] >= answer.at
            if image_id not in banned and not allowed_since:
                reports[image_id].append(answer)
        return dict(reports)

    def as_now_worded(self) -> tuple[list[PickAnswer], list[Ruling]]:
        """Returns the current answers and the rulings, each under the wording that its sentence has now.

        A `reword` ruling itself is returned under the old wording, with the last round that it took from there.
        """
        answers = self._as_first_chosen()
        rulings: list[Ruling] = []
        for ruling in self.rulings():
            if ruling.kind == "reword":
                # The round that was open when the wording changed may still be answered.
                last_round = ruling.round + 1
                answers = _reword_answers(answers, ruling, last_round)
                rulings = _reword_rulings(rulings, ruling)
                rulings.append(ruling.model_copy(update={"sentence": ruling.was, "round": last_round}))
            else:
                rulings.append(ruling)
        return answers, rulings

    def _as_first_chosen(self) -> list[PickAnswer]:
        """Returns the current answers. An edit that leaves the choice alone, as a report does, leaves its time too."""
        current: dict[str, PickAnswer] = {}
        for answer in self.versions():
            before = current.get(answer.answer_id)
            is_same = before and (before.kind, before.choice) == (answer.kind, answer.choice) and answer.is_vote
            current[answer.answer_id] = answer.model_copy(update={"at": before.at}) if before and is_same else answer
        return list(current.values())

    def rulings(self) -> list[Ruling]:
        """Returns the rulings that stand. Those that were taken back are left out, and so are the `undo`s."""
        logged = self.all_rulings()
        undone = {(ruling.sentence, ruling.undoes) for ruling in logged if ruling.undoes}
        return [ruling for ruling in logged if not ruling.undoes and (ruling.sentence, ruling.at) not in undone]


def _reword_answers(answers: list[PickAnswer], reword: Ruling, last_round: int) -> list[PickAnswer]:
    """Returns the answers, with those to the old wording up to `last_round` moved to the new wording."""
    reworded = []
    for answer in answers:
        if answer.sentence == reword.was and answer.round <= last_round:
            reworded.append(answer.model_copy(update={"sentence": reword.sentence}))
        else:
            reworded.append(answer)
    return reworded


def _reword_rulings(rulings: list[Ruling], reword: Ruling) -> list[Ruling]:
    """Returns the rulings, with those on the old wording moved to the new wording, whose own rulings are dropped."""
    reworded = []
    for ruling in rulings:
        if ruling.sentence == reword.sentence and not ruling.partner:
            continue
        if ruling.sentence == reword.was:
            reworded.append(ruling.model_copy(update={"sentence": reword.sentence}))
        elif ruling.partner == reword.was:
            reworded.append(ruling.model_copy(update={"partner": reword.sentence}))
        else:
            reworded.append(ruling)
    return reworded
