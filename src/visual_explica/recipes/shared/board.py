"""A plan as the lead sees it, whatever the recipe."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, ClassVar

from visual_explica.annotation.log import ReviewLog
from visual_explica.report.changes import Standing
from visual_explica.report.pages import Remedy


class Look(StrEnum):
    """Says what the lead has made of a thing on looking it over. One that is `CHANGED` was kept with other content."""

    UNSEEN = auto()
    KEPT = auto()
    DROPPED = auto()
    CHANGED = auto()


@dataclass(frozen=True)
class RulingView:
    """A ruling of the lead's, in `words`, with the `texts` that it is about and the pictures, each with its caption."""

    at: datetime
    words: str
    texts: Sequence[str]
    pictures: Sequence[tuple[str, str]]
    stands: bool
    can_be_undone: bool


class Board(ABC):
    """Shows a plan as cards, one for each of the things that a release is made of. Each goes by a key.

    The templates in `package` draw it: its lead.html has the macros that the shared pages call.

    Attributes:
        noun: What a card is about, in the singular.
        ready_word: What a thing is called that a release would have.
        other_content: How to say that such a thing has changed.
        more_work: How to say that a build has yet to find something out because of a ruling.
        meanings: The words for each cause for which a thing is not ready.
    """

    package: ClassVar[str]
    noun: ClassVar[str]
    ready_word: ClassVar[str]
    other_content: ClassVar[str]
    more_work: ClassVar[str]
    meanings: ClassVar[Mapping[str, str]]
    log: ReviewLog[Any, Any]

    @property
    @abstractmethod
    def standings(self) -> Mapping[str, Standing]:
        """Where each thing stands, by its key."""

    @property
    @abstractmethod
    def causes(self) -> Counter[str]:
        """Counts the things that are not ready, by why."""

    @property
    @abstractmethod
    def reported(self) -> Collection[str]:
        """The ids of the pictures that are reported, and on which the lead has not ruled."""

    @property
    @abstractmethod
    def looks(self) -> Mapping[str, tuple[Look, datetime]]:
        """What the lead has made of each thing that they have looked over, and when."""

    @property
    def due(self) -> Collection[object]:
        """The work that a build has to do before the plan is final."""
        return ()

    @property
    def releasable(self) -> Mapping[str, Standing]:
        """Where each thing would stand in a release. By default, all that is ready is released."""
        return self.standings

    @staticmethod
    @abstractmethod
    def released(release: Path) -> Mapping[str, Standing]:
        """Returns where each thing stands in a release."""

    @abstractmethod
    def why_not(self, key: str) -> str:
        """Returns why a thing is not ready, in words that can follow a colon."""

    @abstractmethod
    def recount(self, status: Any) -> Any:
        """Returns the recipe's status, with the counts and the cases of this plan."""

    @abstractmethod
    def remedies(self, status: Any) -> list[Remedy]:
        """Returns what the lead could do to get more things ready, the most promising first."""

    @abstractmethod
    def card_state(self, key: str) -> object:
        """Returns a value that differs from another board's if the thing's card does."""

    @abstractmethod
    def doubt(self, key: str) -> tuple[Any, ...]:
        """Returns a value that is lower, the more a thing needs looking over."""

    @abstractmethod
    def rulings(self) -> list[RulingView]:
        """Returns all the lead's rulings, oldest first, without the `undo`s."""

    def side_effects(self, after: Any) -> Iterator[str]:
        """Yields what else the lead should know before this board becomes the one `after`."""
        yield from ()

    def look(self, key: str) -> Look:
        return self.looks[key][0] if key in self.looks else Look.UNSEEN

    def queue(self, *, everything: bool) -> list[str]:
        """Returns what the lead has looked over, in that order, and then the rest, the most doubtful first.

        The rest is what is ready, unless it is to be `everything`.
        """
        done = [key for key, (look, _) in self.looks.items() if look in (Look.KEPT, Look.DROPPED)]
        done.sort(key=lambda key: self.looks[key][1])
        decided = set(done)
        rest = [
            key for key, standing in self.standings.items() if key not in decided and (everything or standing.is_ready)
        ]
        rest.sort(key=lambda key: (not self.standings[key].is_ready, self.doubt(key)))
        return [*done, *rest]
