"""What the live searches share: keywords that widen, and replies that are kept so that none is asked for twice."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.corpus.sources.source import Proposal, Source
from visual_explica.pictures.records import SearchText
from visual_explica.services.failures import RefusedError

Reply = dict[str, Any]

_REPLY = TypeAdapter(Reply)
_MAX_KEYWORDS = 4
_STOP_WORDS = frozenset(
    """a an the and or but not of to in on at by for from with into onto up out off is are was were be been has have had
    his her their its he she it they there that this some very while as photo picture""".split()  # noqa: SIM905
)


def widening_searches(query: SearchText) -> list[str]:
    """Returns the words to search for, from the narrowest search to the widest.

    The least important word is dropped first, so the verb stays longest. The main noun alone is the last resort.
    """
    # Only words are passed on, so that nothing in a sentence acts as a search operator.
    words = re.findall(r"[^\W_]+", " ".join(query.keywords or [query.text]).casefold())
    keywords = [word for word in dict.fromkeys(words) if word not in _STOP_WORDS][:_MAX_KEYWORDS]
    searches = [" ".join(keywords[:count]) for count in range(len(keywords), 0, -1)]
    return searches + keywords[1:2]


class LiveSearch(Source):
    """A search service that needs every keyword to match."""

    @abstractmethod
    def _search(self, words: str) -> Iterator[Proposal]:
        """Yields the results for these words, page by page, with each reply through `_kept`."""

    def check(self) -> None:
        if self._location and not re.match(r"https?://[^/\s]", self._location):
            raise InputError(
                f"{self._location!r} is no web address. For {self.name} itself, put nothing after the colon."
            )

    def find(self, query: SearchText) -> Iterator[Proposal]:
        for words in widening_searches(query):
            yield from self._search(words)

    def _kept(self, request: object, ask: Callable[[], Reply]) -> Reply:
        """Returns the reply that the workspace has for a request, or else asks for it and keeps it.

        If the service refuses these words, the reply has nothing but its `refusal`.
        """
        replies = self.store.table("source_replies", _REPLY)
        key = f"{self.folder.name}/{digest(request)[:24]}"
        reply = replies.get(key)
        if reply is None:
            try:
                reply = ask()
            except RefusedError as refusal:
                reply = {"refusal": str(refusal)}
            replies.put(key, reply)
        return reply

    def _requests_needed(self, queries: Sequence[SearchText], page_size: int) -> tuple[int, int]:
        """Returns the requests if each first search gives enough, and those if each search must be widened in full."""
        pages = math.ceil(self._config.proposing.proposals / page_size)
        fewest = pages * len(queries)
        return fewest, fewest + sum(len(widening_searches(query)[1:]) for query in queries)


def duration(seconds: float) -> str:
    """Returns a rough time in the unit that suits it."""
    if seconds < 90 * 60:
        return f"{math.ceil(seconds / 60)} min"
    return f"{seconds / 3600:.0f} hours"
