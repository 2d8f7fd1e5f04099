"""The study's append-only log. Its records are a stored format: add fields, never change them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, DecisionLog, Offer

CONSENT, AGREE, DECLINE = "consent", "agree", "decline"


class Disclosure(BaseModel):
    """What a question lets a rater see, and so which other questions they can still answer fairly.

    `subjects` name what it is about, and `view` the order and color in which that is shown. `texts` stand for what
    pickers learn about it, and the question `tells` them or not. No other can spoil one that `is_open_book`.
    """

    model_config = ConfigDict(frozen=True)

    subjects: tuple[str, ...] = ()
    view: str = ""
    texts: tuple[str, ...] = ()
    tells: bool = False
    is_open_book: bool = False


class Asked(BaseModel):
    """Something on a list. Label Studio gets only its screen, and nothing of its `role` or the `expected` answer.

    A question's `question_id` is the same in every release that shows the same. `pictures` are the SHA-256 of the
    files shown, which were made from `image_ids`. Without `options` the answer is typed, as the `hint` says.
    """

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    kind: Literal["asked"] = "asked"
    question_id: str
    role: Literal["question", "consent", "practice", "check"] = "question"
    list_number: int = 0
    task: str = ""
    key: str = ""
    text: str
    options: tuple[str, ...] = ()
    hint: str = ""
    pictures: tuple[str, ...] = ()
    image_ids: tuple[str, ...] = ()
    disclosure: Disclosure = Field(default=Disclosure(), alias="sight")  # The log has always used that name.
    expected: str | None = None
    at: AwareDatetime | None = None


class StudyOffer(Offer):
    """`offered` are the pictures' hashes."""

    question_id: str

    @property
    def subject(self) -> str:
        return self.question_id


class StudyAnswer(Answer, StudyOffer):
    """`given` is the option, or what was typed. `is_lead` marks the account that the workspace itself uses."""

    kind: Literal["answer", "skip", "empty"]
    given: str | None = None
    is_lead: bool = False

    @property
    def choice(self) -> str:
        return self.given or ""


class RaterRuling(BaseModel):
    """The lead's word on whether a rater's answers count."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["keep", "drop"]
    rater: str
    at: AwareDatetime


_RECORD: TypeAdapter[StudyAnswer | Asked | RaterRuling] = TypeAdapter(
    Annotated[StudyAnswer | Asked | RaterRuling, Field(discriminator="kind")]
)


class StudyLog(DecisionLog[StudyAnswer, Asked | RaterRuling]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def asked(self) -> dict[str, Asked]:
        """By id, in the order of the lists. A later record is a new wording of the consent."""
        return {each.question_id: each for each in self.decisions if isinstance(each, Asked)}

    def versions(self) -> list[StudyAnswer]:
        """Every answer, also in the forms that it had before an edit."""
        return [each for each in self.decisions if isinstance(each, StudyAnswer)]

    def rulings(self) -> dict[str, str]:
        return {each.rater: each.kind for each in self.decisions if isinstance(each, RaterRuling)}

    def pseudonyms(self) -> dict[str, str]:
        raters = dict.fromkeys(each.annotator for each in self.versions())
        return {address: f"rater-{number}" for number, address in enumerate(raters, 1)}
