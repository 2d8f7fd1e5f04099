"""The append-only log of what people have decided. Its records are a stored format: add fields, never change them."""

import logging
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically

log = logging.getLogger(__name__)


class Source(StrEnum):
    SEARCH = "search"
    GENERATED = "generated"


class Offer(BaseModel):
    """The pictures put before people in one round. `searched` is the query, if an annotator typed it."""

    model_config = ConfigDict(frozen=True)

    sentence: str
    round: int
    offered: tuple[str, ...]
    source: Source = Source.SEARCH
    searched: str | None = None
    tie_break: bool = False
    annotators: int = 1


class Answer(Offer):
    """One annotator's answer to an offer. A later record with the same `answer_id` supersedes it."""

    kind: Literal["pick", "none", "skip", "empty", "not_offered", "withdrawn"]
    annotator: str
    pick: str | None = None
    better_query: str | None = None
    seconds: float | None = None
    at: AwareDatetime
    answer_id: str
    task_id: str

    @property
    def is_vote(self) -> bool:
        return self.kind in ("pick", "none")

    @property
    def is_unusable(self) -> bool:
        return self.kind in ("skip", "empty", "not_offered")


class Ruling(BaseModel):
    """A command of the lead's. A ban names no sentence. `round` is the sentence's last round so far."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["settle", "exclude", "reopen", "approve", "ban"]
    sentence: str | None = None
    round: int = 0
    annotator: Literal["lead"] = "lead"
    image_id: str | None = None
    at: AwareDatetime


Decision = Answer | Ruling
_DECISION: TypeAdapter[Decision] = TypeAdapter(Annotated[Decision, Field(discriminator="kind")])


class DecisionLog:
    """Hold the workspace's lock to append."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = path.read_bytes().splitlines() if path.exists() else []
        self._fragment: bytes | None = None
        self.decisions: list[Decision] = []
        for number, line in enumerate(self._lines, 1):
            if line.strip():
                self._parse(line, number)

    def append(self, decisions: Iterable[Decision]) -> None:
        """The file is replaced by a longer one, so that a crash or a full disk cannot leave half a record."""
        if not (new := list(decisions)):
            return
        if self._fragment:
            write_atomically(self._path.with_name(f"cut-off-{sha256(self._fragment)[:8]}.txt"), self._fragment)
        lines = self._lines + [decision.model_dump_json().encode() for decision in new]
        write_atomically(self._path, b"\n".join(lines) + b"\n")
        self._lines = lines
        self.decisions += new

    def answers(self) -> dict[str, Answer]:
        """The current form of each answer, by its id."""
        return {each.answer_id: each for each in self.decisions if isinstance(each, Answer)}

    def banned(self) -> set[str]:
        rulings = (each for each in self.decisions if isinstance(each, Ruling))
        return {ruling.image_id for ruling in rulings if ruling.kind == "ban" and ruling.image_id}

    def _parse(self, line: bytes, number: int) -> None:
        try:
            self.decisions.append(_DECISION.validate_json(line))
        except ValidationError as error:
            if number < len(self._lines) or error.errors()[0]["type"] != "json_invalid":
                raise InputError(
                    f"{self._path}, line {number} is not a decision ({error.errors()[0]['msg']}). Repair it, or delete "
                    "it: an answer that Label Studio still holds is pulled again."
                ) from None
            self._fragment = self._lines.pop()
            log.warning("%s, line %d was cut off and is ignored. If it was a command, repeat it.", self._path, number)
