"""The commands by which a workspace's lead overrules annotators."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from visual_explica.annotation.log import DecisionLog
from visual_explica.core.errors import InputError

REPICK_IN_DRAFT = (
    "This is a draft, so no person picks again. The model takes the next pictures that score high enough. "
    "If there are none, the pair leaves the next release."
)


class Lead(ABC):
    """Each command adds to the decision log, and the next build acts on it.

    A subject is what the recipe's annotators decide about, such as a sentence or a picture's id. Every recipe has the
    abstract commands. The others refuse, unless the recipe overrides them.

    `SETTLE_OPTION` is the option of `settle` that gives a subject its value, and `SETTLE_VALUE` is what follows it.
    """

    SETTLE_OPTION: ClassVar[str]
    SETTLE_VALUE: ClassVar[str]

    log: DecisionLog[Any, Any]

    @abstractmethod
    def settle(self, subject: str, value: str) -> None:
        """Decides a subject, whatever annotators said."""

    @abstractmethod
    def exclude(self, subject: str) -> None:
        """Leaves a subject out of later releases."""

    @abstractmethod
    def reopen(self, subject: str) -> None:
        """Sets aside all that was decided for a subject."""

    @abstractmethod
    def ban(self, image: str, releases: Path) -> list[Path]:
        """Bans a picture for good. Returns the releases that hold it or a near duplicate, which stay as they are."""

    def undo(self, subject: str) -> str:
        """Takes back the latest ruling on a subject that still stands, and returns that ruling in words."""
        raise _not_offered("undo")

    def supply(self, subject: str, file: Path, license_text: str, credits: Mapping[str, str | None]) -> str:
        """Settles a subject with the lead's own picture, and returns its image id."""
        raise _not_offered("supply")

    def reword(self, old_text: str, new_text: str) -> None:
        """Carries a subject's decisions over to its new wording."""
        raise _not_offered("reword")

    def approve(self, subject: str) -> None:
        """Allows pictures to be generated for a sensitive subject."""
        raise _not_offered("approve")

    def allow(self, image: str) -> None:
        """Dismisses the reports of a picture."""
        raise _not_offered("allow")

    def repick(self, ids: Sequence[str] | None) -> None:
        """Has other pictures picked for what people could not answer in a study. None stands for all of that."""
        raise _not_offered("repick")


def _not_offered(command: str) -> InputError:
    return InputError(f"This workspace's recipe has no `{command}`. Use `settle`, `reopen` or `ban`.")
