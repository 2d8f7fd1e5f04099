"""The append-only log of what people have decided. Its records are a stored format: add fields, never change them."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Generic, Self, TypeVar, cast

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
        self.size = 0
        self._lines: list[bytes] = []
        self._fragment: bytes | None = None
        self.decisions: list[AnswerT | RulingT] = []
        self._ends_whole = True
        self._take_in(self._path.read_bytes() if self._path.exists() else b"")

    def _take_in(self, data: bytes) -> None:
        """Parses bytes that follow those read so far."""
        lines = data.splitlines()
        first = len(self._lines) + 1
        self._lines += lines
        for number, line in enumerate(lines, first):
            if line.strip():
                self._parse(line, number)
        self.size += len(data)
        self._ends_whole = not self._fragment and data[-1:] in (b"", b"\n")

    def is_behind(self) -> bool:
        """Someone else has added to it since it was read."""
        return self._path.exists() and self._path.stat().st_size != self.size

    def refresh(self) -> None:
        """Reads what others have added. If the file has changed in another way, `decisions` becomes a new list."""
        if not self.is_behind():
            return
        last_line = self._lines[-1] + b"\n" if self._lines else b""
        with self._path.open("rb") as file:
            file.seek(max(0, self.size - len(last_line)))
            tail = file.read()
        if not (self._ends_whole and tail.startswith(last_line)):
            self._read()
            return
        try:
            self._take_in(tail[len(last_line) :])
        except InputError:
            self._ends_whole = False  # Once the line is repaired, the whole file is read again.
            raise

    def locked(self) -> FileLock:
        """Returns the lock that every writer holds."""
        return FileLock(self._path.with_name(".lock"), is_singleton=True)

    def append(self, decisions: Iterable[AnswerT | RulingT]) -> None:
        """The file is replaced by a longer one, so that a crash or a full disk cannot leave half a record."""
        new = list(decisions)
        if not new:
            return
        with self.locked():
            self.refresh()
            if self._fragment:
                write_atomically(self._path.with_name(f"cut-off-{sha256(self._fragment)[:8]}.txt"), self._fragment)
            lines = self._lines + [decision.model_dump_json().encode() for decision in new]
            data = b"\n".join(lines) + b"\n"
            write_atomically(self._path, data)
        self.size = len(data)
        self._lines = lines
        self._fragment = None
        self._ends_whole = True
        self.decisions += new

    def append_in_place(self, decisions: Sequence[AnswerT | RulingT]) -> None:
        """Appends a few records in a time that does not grow with the log. They are on disk when this returns."""
        if not decisions:
            return
        with self.locked():
            self.refresh()
            if not self._ends_whole:
                self.append(decisions)
                return
            data = b"".join(decision.model_dump_json().encode() + b"\n" for decision in decisions)
            try:
                with self._path.open("ab") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError:
                os.truncate(self._path, self.size)
                raise
        self._take_in(data)

    def with_added(self, decisions: Iterable[AnswerT | RulingT]) -> Self:
        """Returns the log as it would be with these decisions, which are not written. It is only to be read."""
        trial = copy(self)
        trial.decisions = [*self.decisions, *decisions]
        return trial

    def versions(self) -> list[AnswerT]:
        """Returns every answer, also in the forms that it had before an edit."""
        return [cast("AnswerT", decision) for decision in self.decisions if _is_answer(type(decision))]

    def answers(self) -> dict[str, AnswerT]:
        """The current form of each answer, by its id."""
        return {answer.answer_id: answer for answer in self.versions()}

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


@cache
def _is_answer(kind: type) -> bool:
    """For a model of pydantic's, `isinstance` is too slow to ask of every record at every click."""
    return issubclass(kind, Answer)


class ReviewLog(DecisionLog[AnswerT, RulingT], ABC):
    """Holds the decisions on a workspace's pictures."""

    def all_rulings(self) -> list[RulingT]:
        """Returns every ruling of the lead's as it was logged, oldest first."""
        return [cast("RulingT", decision) for decision in self.decisions if not _is_answer(type(decision))]

    @abstractmethod
    def rulings(self) -> list[RulingT]:
        """Returns the rulings that stand. Those that were taken back are left out, and so are the `undo`s."""

    @abstractmethod
    def banned(self) -> set[str]:
        """Returns the ids of the pictures that the lead has banned."""

    @abstractmethod
    def withheld(self) -> set[str]:
        """Returns the ids of the pictures that are banned, or reported and not yet ruled on."""
