"""The study's append-only log. Its records are a stored format: add fields, never change them."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from visual_explica.annotation.log import Answer, DecisionLog, Offer
from visual_explica.core.errors import InputError

# The two answers to the consent form.
AGREE = "agree"
DECLINE = "decline"


class Disclosure(BaseModel):
    """Says what a question lets a rater see, and so which other questions they can still answer fairly.

    Attributes:
        subjects: Names for what the question is about, such as a hash of its pictures.
        view: A name for the order and color in which the subjects are shown.
        texts: Names for what pickers learn about the subjects, such as the sentences that the pictures stand for.
        tells: Whether the question itself shows the rater those texts.
        is_open_book: Whether its answer is fair whatever other questions the rater has seen.
    """

    model_config = ConfigDict(frozen=True)

    subjects: tuple[str, ...] = ()
    view: str = ""
    texts: tuple[str, ...] = ()
    tells: bool = False
    is_open_book: bool = False


class Asked(BaseModel):
    """Records something to be shown: a question, the consent form, a practice question or an attention check.

    A rater's browser gets only what the screen shows, and nothing of the `role` or of a check's `expected` answer.

    A question has the same `question_id` in every release in which it shows the same. `pictures` are the SHA-256 of the
    files shown, which were made from `image_ids`. Without `options` the answer is typed, in the way that `hint` says.
    A practice question has an `explanation`. `at` is when the entry was logged, and None until then.
    `list_number` is 0, except in entries of format 1, where it names a list of questions in Label Studio.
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
    disclosure: Disclosure = Field(default=Disclosure(), alias="sight")  # "sight" is its name in the stored log.
    expected: str | None = None
    explanation: str = Field(default="", exclude_if=lambda explanation: not explanation)
    at: AwareDatetime | None = None


class StudyOffer(Offer):
    """Says which entry was shown. `offered` has the hashes of the pictures."""

    question_id: str

    @property
    def subject(self) -> str:
        """Returns the id of the question."""
        return self.question_id


class StudyAnswer(Answer, StudyOffer):
    """Records a rater's answer to one entry. `given` is the option that they chose, or what they typed.

    Answers of format 1 may come from Label Studio. Only those have a `task_id`, can be "empty", or have `is_lead`,
    which marks the account that the workspace itself uses.
    """

    kind: Literal["answer", "skip", "empty", "taken_back"]
    given: str | None = None
    is_lead: bool = False

    @property
    def choice(self) -> str:
        """Returns what was chosen or typed, or "" if nothing was."""
        return self.given or ""


class RaterRuling(BaseModel):
    """Records the lead's decision on whether a rater's answers count."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["keep", "drop"]
    rater: str
    at: AwareDatetime


class PayRuling(BaseModel):
    """Records the lead's decision on whether a rater is paid."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["pay", "no_pay"]
    rater: str
    at: AwareDatetime


class Share(BaseModel):
    """Records the entries that a rater was dealt, in their order. `id_parameter` is where their link had their id."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["share"] = "share"
    rater: str
    questions: tuple[str, ...]
    id_parameter: str = ""
    at: AwareDatetime


class Outcome(StrEnum):
    """Says how a rater's visit by the link has ended. Each way has its own code."""

    COMPLETE = auto()
    NO_CONSENT = auto()
    FAILED_CHECKS = auto()


class Finish(BaseModel):
    """Records that a rater has finished their share, and has been given the code for this `outcome`."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["finish"] = "finish"
    rater: str
    outcome: Outcome
    at: AwareDatetime


_NoAnswer = Asked | RaterRuling | PayRuling | Share | Finish
Record = StudyAnswer | _NoAnswer

_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


class StudyLog(DecisionLog[StudyAnswer, _NoAnswer]):
    """Holds what was asked, what the raters answered, and what the lead decided about them."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, _RECORD)

    def asked(self) -> dict[str, Asked]:
        """Returns the entries by their id. A later record with the same id has a new wording, and replaces it."""
        return {record.question_id: record for record in self.decisions if isinstance(record, Asked)}

    def rulings(self) -> dict[str, str]:
        """Returns the lead's latest decision, "keep" or "drop", by the rater's address."""
        return {record.rater: record.kind for record in self.decisions if isinstance(record, RaterRuling)}

    def pay_rulings(self) -> dict[str, bool]:
        """Returns whether the lead has last decided to pay a rater, by their address."""
        return {record.rater: record.kind == "pay" for record in self.decisions if isinstance(record, PayRuling)}

    def find_rater(self, name: str) -> str:
        """Returns the address of the rater who has that pseudonym, or else that address or platform id."""
        pseudonyms = self.pseudonyms()
        name = name.strip()
        addresses = {address.casefold(): address for address in pseudonyms}
        addresses |= {address: address for address in pseudonyms}
        by_id = addresses.get(name) or addresses.get(name.casefold())
        by_alias = {alias: address for address, alias in pseudonyms.items()}.get(name.casefold())
        if by_id and by_alias and by_id != by_alias:
            raise InputError(
                f"{name!r} is one rater's pseudonym and another's id. "
                f"For the first, give the id {by_alias!r}. For the second, give {pseudonyms[by_id]}."
            )
        address = by_id or by_alias
        if address is None:
            known = ", ".join(pseudonyms.values()) if len(pseudonyms) <= 10 else f"rater-1 to rater-{len(pseudonyms)}"
            raise InputError(f"The study has no rater {name!r}. It has {known or 'none yet'}.")
        return address

    def pseudonyms(self) -> dict[str, str]:
        """Returns a name such as "rater-2" for each address. They are numbered as they first appear in the log."""
        addresses = dict.fromkeys(answer.annotator for answer in self.versions())
        return {address: f"rater-{number}" for number, address in enumerate(addresses, 1)}
