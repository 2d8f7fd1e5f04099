"""The append-only log of what people have decided. Its records are a stored format: add fields, never change them."""

import logging
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar, cast

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, ConfigDict, TypeAdapter, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically

log = logging.getLogger(__name__)


class Offer(BaseModel):
    """The pictures put before `annotators` people in one round. A recipe adds what they are asked about."""

    model_config = ConfigDict(frozen=True)

    round: int
    offered: tuple[str, ...]
    annotators: int = 1

    @property
    @abstractmethod
    def subject(self) -> str:
        """What the rounds are about. Each subject has one open offer at most."""


class Answer(Offer):
    """One annotator's answer to an offer. A later record with the same `answer_id` supersedes it."""

    kind: str
    annotator: str
    seconds: float | None = None
    at: AwareDatetime
    answer_id: str
    task_id: str

    @property
    @abstractmethod
    def choice(self) -> str:
        """Votes with the same choice agree."""

    @property
    def is_vote(self) -> bool:
        return not self.is_unusable and self.kind != "withdrawn"

    @property
    def is_unusable(self) -> bool:
        return self.kind in ("skip", "empty", "not_offered")

    @property
    def has_report(self) -> bool:
        """It tells the lead of a picture, whether or not it is a vote."""
        return False


OfferT = TypeVar("OfferT", bound=Offer)
AnswerT = TypeVar("AnswerT", bound=Answer)
RulingT = TypeVar("RulingT", bound=BaseModel)


class DecisionLog(Generic[AnswerT, RulingT]):
    """Holds a recipe's answers and its lead's rulings, which `record` reads. It has a lock of its own, so the lead
    can rule while a build runs. `size` is in bytes, as last read. It only grows, so it tells whether anything is new.
    """

    def __init__(self, path: Path, record: TypeAdapter[AnswerT | RulingT]) -> None:
        self._record = record
        self._path = path
        self._read()

    def _read(self) -> None:
        data = self._path.read_bytes() if self._path.exists() else b""
        self.size, self._lines = len(data), data.splitlines()
        self._fragment: bytes | None = None
        self.decisions: list[AnswerT | RulingT] = []
        for number, line in enumerate(self._lines, 1):
            if line.strip():
                self._parse(line, number)

    def is_behind(self) -> bool:
        """Someone else has added to it since it was read."""
        return self._path.exists() and self._path.stat().st_size != self.size

    def append(self, decisions: Iterable[AnswerT | RulingT]) -> None:
        """The file is replaced by a longer one, so that a crash or a full disk cannot leave half a record."""
        if not (new := list(decisions)):
            return
        with FileLock(self._path.with_name(".lock")):
            if self.is_behind():
                self._read()
            if self._fragment:
                write_atomically(self._path.with_name(f"cut-off-{sha256(self._fragment)[:8]}.txt"), self._fragment)
            lines = self._lines + [decision.model_dump_json().encode() for decision in new]
            write_atomically(self._path, data := b"\n".join(lines) + b"\n")
        self.size, self._lines = len(data), lines
        self.decisions += new

    def answers(self) -> dict[str, AnswerT]:
        """The current form of each answer, by its id."""
        return {each.answer_id: cast("AnswerT", each) for each in self.decisions if isinstance(each, Answer)}

    def _parse(self, line: bytes, number: int) -> None:
        try:
            self.decisions.append(self._record.validate_json(line))
        except ValidationError as error:
            if number < len(self._lines) or error.errors()[0]["type"] != "json_invalid":
                raise InputError(
                    f"{self._path}, line {number} is not a decision ({error.errors()[0]['msg']}). Repair it, or delete "
                    "it: an answer that Label Studio still holds is pulled again."
                ) from None
            self._fragment = self._lines.pop()
            log.warning("%s, line %d was cut off and is ignored. If it was a command, repeat it.", self._path, number)
