"""The commands by which a workspace's lead overrules annotators, and what each would cost."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from visual_explica.annotation.log import ReviewLog
from visual_explica.core.errors import InputError
from visual_explica.pictures.store import ImageFiles
from visual_explica.recipes.shared.board import Board, Look
from visual_explica.report.changes import Changes, compare


class AnyRuling(Protocol):
    """What the rulings of every recipe have."""

    @property
    def kind(self) -> str: ...


RulingT = TypeVar("RulingT", bound=AnyRuling)
BoardT = TypeVar("BoardT", bound=Board)

_MOST_NAMED = 6
REPICK_IN_DRAFT = (
    "This is a draft, so no person picks again. The model takes the next pictures that score high enough. "
    "If there are none, the pair leaves the next release."
)


@dataclass(frozen=True)
class Cost:
    """What some rulings change, and those changes in `lines`. `warnings` are what the lead may not expect besides.

    They `are_surprising` if they change more than the one thing that they are about, or cannot be taken back.
    """

    changes: Changes
    lines: Sequence[str]
    warnings: Sequence[str]
    are_surprising: bool


class Lead(ABC, Generic[RulingT, BoardT]):
    """Each command returns rulings, and logs nothing. `cost` says what those would change, and `apply` logs them.

    A subject is what the recipe's annotators decide about, such as a sentence or a picture's id. A key names a card.
    Every recipe has the abstract commands. The others refuse, unless the recipe overrides them.

    `SETTLE_OPTION` is the option of `settle` that gives a subject its value, and `SETTLE_VALUE` is what follows it.
    """

    SETTLE_OPTION: ClassVar[str]
    SETTLE_VALUE: ClassVar[str]

    def __init__(self, log: ReviewLog[Any, Any], files: ImageFiles) -> None:
        self.log = log
        self._files = files
        self._planned_from: object = None
        self._board: BoardT | None = None
        self._trial: tuple[Sequence[RulingT], BoardT | None, BoardT] | None = None

    def board(self) -> BoardT | None:
        """Returns the plan for the store and the log as they are now. There is none before the first build."""
        self.log.refresh()
        findings = self._read_findings()
        if self._planned_from != (findings, self.log.decisions):
            self._board = None if findings is None else self._plan(findings, self.log.with_added(()))
            self._planned_from = (findings, list(self.log.decisions))
        return self._board

    def cost(self, rulings: Sequence[RulingT]) -> Cost:
        """Compares the plan with these rulings to the plan without them."""
        kinds = {ruling.kind for ruling in rulings}
        warnings = list(self._warnings(rulings))
        before = self.board()
        if before is None:
            return Cost(Changes(), [], warnings, are_surprising=bool(warnings) or "ban" in kinds)

        after = self._with(rulings, before)
        changes = compare(before.standings, after.standings)
        lines = list(_in_words(changes, before, after))
        side_effects = list(before.side_effects(after))
        if not set(after.due) <= set(before.due):
            lines.append(before.more_work)
        meant_losses = 1 if kinds <= {"drop", "exclude"} else 0
        is_more_than_meant = len(changes.lost) > meant_losses or len(changes.changed) > 1
        return Cost(changes, [*lines, *side_effects], warnings, is_more_than_meant or bool(warnings) or "ban" in kinds)

    def apply(self, rulings: Sequence[RulingT]) -> None:
        """Logs the rulings, and stores what the plan has chosen because of them."""
        with self.log.locked():
            before = self.board()
            after = before and self._with(rulings, before)
            self.log.append(rulings)
            for image_id in self.log.banned():
                self._files.hide(image_id)
            if after:
                self._keep_choices(after)
                self._board = after
                self._planned_from = (self._read_findings(), list(self.log.decisions))

    def _with(self, rulings: Sequence[RulingT], before: BoardT) -> BoardT:
        """Returns the plan with these rulings. A click asks for that twice: for its cost, and to apply it."""
        if self._trial is None or self._trial[0] != rulings or self._trial[1] is not before:
            self._trial = (rulings, before, self._plan(self._read_findings(), self.log.with_added(rulings)))
        return self._trial[2]

    def _built(self) -> BoardT:
        board = self.board()
        if board is None:
            raise InputError("This needs a build first. Run `build`, and look the result over.")
        return board

    def _to_undo(self, subject: str) -> list[Any] | None:
        """Returns the standing rulings of the time that a subject gives, or None if it is no time."""
        with suppress(ValueError):
            at = datetime.fromisoformat(subject)
            if at.tzinfo:
                rulings = [ruling for ruling in self.log.rulings() if ruling.at == at]
                if not rulings:
                    raise InputError("No ruling of that time stands. It may have been undone already.")
                if any(ruling.kind == "ban" for ruling in rulings):
                    raise InputError("A ban cannot be taken back.")
                return rulings
        return None

    @abstractmethod
    def _read_findings(self) -> Any:
        """Returns what the plan depends on in the store, or None if no build has stored that."""

    @abstractmethod
    def _plan(self, findings: Any, log: Any) -> BoardT:
        """Returns the plan for these findings and this log."""

    def _keep_choices(self, board: BoardT) -> None:
        """Stores what later plans must not choose anew. By default there is nothing."""
        return

    def _warnings(self, rulings: Sequence[RulingT]) -> Iterator[str]:
        """Yields what speaks against the rulings, besides what they change."""
        yield from ()

    @abstractmethod
    def settle(self, subject: str, value: str) -> list[RulingT]:
        """Decides a subject, whatever annotators said."""

    @abstractmethod
    def exclude(self, subject: str) -> list[RulingT]:
        """Leaves a subject out of later releases."""

    @abstractmethod
    def reopen(self, subject: str) -> list[RulingT]:
        """Sets aside all that was decided for a subject."""

    @abstractmethod
    def keep(self, key: str) -> list[RulingT]:
        """Records that the lead has looked a card over, and keeps it as it is now."""

    @abstractmethod
    def drop(self, key: str) -> list[RulingT]:
        """Leaves one card out of later releases."""

    @abstractmethod
    def ban(self, image: str) -> list[RulingT]:
        """Bans a picture for good."""

    @abstractmethod
    def releases_holding(self, image_id: str) -> list[Path]:
        """Returns the releases that hold a picture or a near duplicate."""

    def undo(self, subject: str) -> list[RulingT]:
        """Takes back the latest ruling on a subject that still stands, or the ruling of the time that it gives."""
        raise _not_offered("undo")

    def supply(self, subject: str, file: Path, license_text: str, credits: Mapping[str, str | None]) -> list[RulingT]:
        """Stores the lead's own picture, and settles a subject with it."""
        raise _not_offered("supply")

    def reword(self, old_text: str, new_text: str) -> list[RulingT]:
        """Carries a subject's decisions over to its new wording."""
        raise _not_offered("reword")

    def approve(self, subject: str) -> list[RulingT]:
        """Allows pictures to be generated for a sensitive subject."""
        raise _not_offered("approve")

    def allow(self, image: str) -> list[RulingT]:
        """Dismisses the reports of a picture."""
        raise _not_offered("allow")

    def repick(self, ids: Sequence[str] | None) -> list[RulingT]:
        """Has other pictures picked for what people could not answer in a study. None stands for all of that."""
        raise _not_offered("repick")


def _in_words(changes: Changes, before: Board, after: Board) -> Iterator[str]:
    """Yields a line for each change, losses first. Beyond a few of a kind, it only counts them."""
    ready = before.ready_word
    for keys, verb in (
        (changes.lost, f"stops being {ready}"),
        (changes.changed, f"gets {before.other_content}"),
        (changes.gained, f"becomes {ready}"),
    ):
        for key in keys[:_MOST_NAMED]:
            why = f": {after.why_not(key)}" if keys is changes.lost else ""
            was_kept = before.look(key) is Look.KEPT and after.look(key) is not Look.DROPPED
            yield f"{after.standings[key].name}{', which you have kept,' if was_kept else ''} {verb}{why}."
        if keys[_MOST_NAMED:]:
            yield f"The same goes for {len(keys) - _MOST_NAMED:,} more."


def _not_offered(command: str) -> InputError:
    return InputError(f"This workspace's recipe has no `{command}`. Use `settle`, `reopen` or `ban`.")
