"""Fetches and embeds the rows that a source proposes for a query, and keeps what came of them in the workspace.

What a query found is recorded, so that an unchanged build asks nothing, and gives the same result whatever has become
of the links since.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from pydantic import TypeAdapter

from visual_explica.core.files import digest
from visual_explica.core.progress import bar
from visual_explica.core.reasons import DRY_RUN, OUT_OF_REACH, Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.licenses import LICENSES_VERSION
from visual_explica.corpus.sources.source import Source
from visual_explica.corpus.web.wikimedia import is_wikimedias
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.second_pass import ExactVectors
from visual_explica.pictures.records import Listing, SearchText, Vectors
from visual_explica.services.failures import PostponedError
from visual_explica.services.policy import TRIED_AGAIN

log = logging.getLogger(__name__)

# This many queries' rows are fetched together, which keeps many hosts busy.
_QUERIES_TOGETHER = 6
# Dead links are made up for, until this many times the wanted rows have been tried.
_MAX_TRIES_PER_ROW = 4
# The best few of a query go to the store while their bytes are at hand, since screening will want them.
_STORED = 14


@dataclass
class Found:
    """What came of one query: its usable `pictures`, and the rows that gave none, by a hash of their address."""

    pictures: list[Listing] = field(default_factory=list)
    not_fetched: dict[str, Reason] = field(default_factory=dict)
    unusable: dict[str, Reason] = field(default_factory=dict)


_FOUND = TypeAdapter(Found)


@dataclass
class _Search:
    """A query whose rows are being fetched."""

    query: SearchText
    vector: Vectors
    rows: Iterator[Listing]
    found: Found = field(default_factory=Found)
    scores: dict[Listing, float] = field(default_factory=dict)
    out_of_reach: dict[Listing, Reason] = field(default_factory=dict)
    postponed: str | None = None


class Proposals:
    """One source's pictures for queries. `postponed` says, by a query's text, why it could not be answered for now.

    In a dry run `unasked` is a list, which gathers the queries that would take requests or downloads.
    With `give_up`, no query waits for pictures that are out of reach.
    """

    def __init__(
        self,
        source: Source,
        pictures: PictureAccess,
        exact: ExactVectors,
        config: IndexConfig,
        *,
        dry_run: bool,
        give_up: bool,
    ) -> None:
        self.source = source
        self.postponed: dict[str, str] = {}
        self.unasked: list[SearchText] | None = [] if dry_run else None
        self._pictures = pictures
        self._exact = exact
        self._give_up = give_up
        self._config = config
        self._wanted = config.proposing.proposals
        self._living_hosts: set[str] = set()
        self._found = source.store.table("proposals", _FOUND)

    @property
    def signature(self) -> str:
        """Returns a value that changes with the source's content, and with any setting that decides what it gives."""
        config = self._config
        licenses = config.corpus.model_dump(
            include={"allow_no_derivatives", "allow_non_commercial", "allow_unknown_licenses"}
        )
        fetching = [config.download.allow_private, config.download.max_bytes, bool(config.download.contact)]
        proposing = [self._wanted, config.proposing.caption_model, config.min_side]
        return digest(self.source.folder.name, licenses, LICENSES_VERSION, fetching, proposing)[:12]

    def all_found(self) -> list[Found]:
        """Returns what every query so far has found."""
        return self._found.starting_with(self._prefix)

    def estimate(self, queries: Sequence[SearchText]) -> str | None:
        """Says what the queries that are still unanswered would take in requests, time or downloads."""
        unanswered = self._unanswered(queries)
        return self.source.estimate(unanswered) if unanswered else None

    def find(self, queries: Sequence[SearchText], vectors: Vectors) -> list[list[Listing]]:
        """Returns each query's usable pictures, in any order. A postponed query has none."""
        unanswered = self._unanswered(queries)
        estimate = None
        if unanswered:
            self.source.prepare()
            estimate = self.source.estimate(unanswered)
        if self.unasked is not None and estimate:
            self.unasked += unanswered
            self.postponed |= {query.text: DRY_RUN for query in unanswered}
        elif unanswered:
            if estimate:
                log.info("%s", estimate)
            vector_of = dict(zip(queries, vectors, strict=True))
            with bar(f"Searching {self.source.name}", len(unanswered)) as advance:
                for start in range(0, len(unanswered), _QUERIES_TOGETHER):
                    group = unanswered[start : start + _QUERIES_TOGETHER]
                    self._answer([_Search(query, vector_of[query], self._fetchable(query)) for query in group])
                    advance(len(group))
        answers = [None if query.text in self.postponed else self._found.get(self._key(query)) for query in queries]
        return [found.pictures if found else [] for found in answers]

    def _unanswered(self, queries: Sequence[SearchText]) -> list[SearchText]:
        return [query for query in dict.fromkeys(queries) if self._key(query) not in self._found]

    def _fetchable(self, query: SearchText) -> Iterator[Listing]:
        """Yields the source's rows. Wikimedia's pictures may be fetched only under a contact."""
        has_contact = bool(self._config.download.contact)
        rows = (row for row in self.source.propose(query) if has_contact or not is_wikimedias(row.source_url or ""))
        return islice(rows, self._wanted * _MAX_TRIES_PER_ROW)

    def _answer(self, searches: Sequence[_Search]) -> None:
        """Fetches rows in rounds, until each search has enough usable pictures or has run out of rows."""
        files: dict[str, bytes] = {}
        while True:
            batches = [self._next_rows(search) for search in searches]
            if not any(batches):
                break
            rows = [row for batch in batches for row in batch]
            outcomes = self._exact.of_new(rows, files, min_side=self._config.min_side)
            for search, batch in zip(searches, batches, strict=True):
                for row in batch:
                    _note_outcome(search, row, *outcomes[row])
            self._living_hosts.update(_host(row) for search in searches for row in search.scores)
        for search in searches:
            self._finish(search, files)

    def _next_rows(self, search: _Search) -> list[Listing]:
        if search.postponed or self._awaits_busy_host(search):
            return []
        try:
            return list(islice(search.rows, self._wanted - len(search.scores)))
        except PostponedError as error:
            search.postponed = str(error)
            return []

    def _awaits_busy_host(self, search: _Search) -> bool:
        """A host that has given other pictures is not dead. Making up for its rows would give another release."""
        return not self._give_up and any(_host(row) in self._living_hosts for row in search.out_of_reach)

    def _finish(self, search: _Search, files: dict[str, bytes]) -> None:
        is_short = len(search.scores) < self._wanted
        must_wait = self._awaits_busy_host(search) or (search.out_of_reach and is_short and not self._give_up)
        if must_wait and not search.postponed:
            for row, reason in search.out_of_reach.items():
                self._pictures.retry_listing_soon(row, reason)
            search.postponed = (
                f"Some pictures that {self.source.name} gave cannot be had for now. {TRIED_AGAIN} "
                "To go on without them, add --give-up."
            )
        if search.postponed:
            self.postponed[search.query.text] = search.postponed
            return
        self.postponed.pop(search.query.text, None)
        search.found.pictures = sorted(search.scores, key=lambda picture: -search.scores[picture])
        for picture in search.found.pictures[:_STORED]:
            if picture.image_id in files:
                self._pictures.add_to_store(picture, files[picture.image_id])
        self._found.put(self._key(search.query), search.found)

    @cached_property
    def _prefix(self) -> str:
        return f"{self.source.folder.name}/{self.signature}/"

    def _key(self, query: SearchText) -> str:
        return self._prefix + digest(query.text, query.keywords)[:24]


def _note_outcome(search: _Search, row: Listing, image_id: str | None, outcome: Vectors | Reason) -> None:
    if not isinstance(outcome, Reason):
        search.scores[replace(row, image_id=image_id)] = float(outcome @ search.vector)
        return
    dropped = search.found.unusable if image_id else search.found.not_fetched
    dropped[digest(row.location)[:16]] = outcome
    if outcome in OUT_OF_REACH:
        search.out_of_reach[row] = outcome


def _host(row: Listing) -> str:
    return (row.source_url or "").partition("//")[2].partition("/")[0]
