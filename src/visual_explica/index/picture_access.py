"""The one way to a picture's bytes and provenance, whether it is in the store or still in a corpus."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation, Key, permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256, shown
from visual_explica.core.progress import bar
from visual_explica.core.reasons import OUT_OF_REACH, PASSING_FAILURES, Reason
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.fetcher import Fetcher, read_listed_file
from visual_explica.corpus.licenses import UNKNOWN, disagree
from visual_explica.corpus.sources.source import Source, current_listing
from visual_explica.index.fetch_failures import FetchFailures
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.decoder import UnusableImageError, embedded_credits
from visual_explica.pictures.records import Listing, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.workspace.store import Notes

_MOST_WITHOUT_PROGRESS_BAR = 20
_FOLDERS_NAMED = 3

_CREDIT_FIELDS = ("author", "copyright")
_CREDITS = TypeAdapter(tuple[str | None, str | None])
_EMBEDDED_CREDITS = Computation("embedded credits", version=1, settings=None)

_Fetched = Generator[tuple[Listing, bytes | Reason], None, None]


@dataclass(frozen=True)
class Awaited:
    """The pictures that a build waits for.

    `reasons` says why each cannot be had, by image id. `folders` are the first few in which missing files were.
    """

    reasons: Mapping[str, Reason]
    folders: list[str]

    @property
    def counts(self) -> Counter[Reason]:
        """Returns the number of awaited pictures for each reason."""
        return Counter(sorted(self.reasons.values()))


@dataclass(frozen=True)
class _LostPicture:
    """A picture that this run has asked for and cannot have."""

    listing: Listing
    reason: Reason


class PictureAccess:
    """Fetches, reads and stores pictures, and knows why any of them cannot be had.

    `catalog`, `rows` and `sources` are functions, because they are costly and reading a stored picture needs none.

    Attributes:
        newly_unreachable: The ids of the pictures whose first failure came in this run, and for a passing reason.
    """

    def __init__(
        self,
        store: ImageStore,
        *,
        catalog: Callable[[], Catalog],
        rows: Callable[[], SearchableRows],
        sources: Callable[[], Sequence[Source]],
        fetcher: Fetcher,
        notes: Notes,
        cache: Cache,
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._rows = rows
        self._sources = sources
        self._fetcher = fetcher
        self._notes = notes
        self._cache = cache
        self._failures = FetchFailures(cache)
        self._lost: dict[str, _LostPicture] = {}
        self._up_to_date: dict[str, Picture] = {}
        self.newly_unreachable: set[str] = set()

    def fetch(self, listings: Sequence[Listing]) -> list[str]:
        """Fetches the pictures that are not at hand into the store, and returns every listing's image id.

        A picture that could not be had gets an id too. Reading it raises `UnusableImageError` with the reason.
        """
        missing = [listing for listing in dict.fromkeys(listings) if self._resolve(listing) is None]
        if missing:
            self._fetch_into_store(missing)
        return [self._resolve(listing) or "" for listing in listings]

    def stream(self, listings: Sequence[Listing]) -> _Fetched:
        """Yields each listing with its bytes or the reason that it has none, in any order.

        The pictures are not stored. Failures are recorded as `fetch` records them.
        """
        missing = []
        for listing in listings:
            try:
                image_id = self._resolve(listing)
                if image_id:
                    yield listing, self.read(image_id)
                else:
                    missing.append(listing)
            except UnusableImageError as error:
                yield listing, error.reason
        yield from self._fetch_bytes(missing)

    def download(self, url: str) -> bytes | Reason:
        """Returns what is at an address, under the rules for any corpus's, or why that cannot be had."""
        [(_, outcome)] = self._fetcher.fetch({0: Listing(UNKNOWN, source_url=url)}, expect_dead=True)
        return outcome

    def take_from_index(self, prefix: str) -> None:
        """Stores the indexed pictures whose ids start with `prefix`, unless the store already has such a picture."""
        if not re.fullmatch("[0-9a-f]{8,64}", prefix):
            return
        if any(stored_id.startswith(prefix) for stored_id in self._store.ids()):
            return
        for image_id in self.fetch(self._rows().starting_with(prefix)):
            reason = self.lack(image_id)
            if reason:
                raise InputError(f"The picture {prefix} is in the index, but cannot be had now ({reason}).")
            self.keep([image_id])

    def _resolve(self, listing: Listing) -> str | None:
        """Returns the listing's image id, or None if it has yet to be fetched.

        One that failed too recently to be tried again is noted as lost. If its id is unknown, it gets a stand-in.
        """
        image_id = listing.image_id or self._notes.load(_image_id_key(listing))
        if image_id and (image_id in self._catalog().usable or image_id in self._store):
            return image_id
        reason = self._failures.reason_to_skip(listing)
        if reason is None:
            return None
        image_id = image_id or digest(listing.location)
        self._lost[image_id] = _LostPicture(listing, reason)
        return image_id

    def _fetch_into_store(self, listings: Sequence[Listing]) -> None:
        needs_bar = len(listings) > _MOST_WITHOUT_PROGRESS_BAR
        progress = bar("Fetching candidates", len(listings)) if needs_bar else nullcontext(lambda _: None)
        with progress as advance, closing(self._fetch_bytes(listings)) as fetched:
            for listing, outcome in fetched:
                if isinstance(outcome, bytes):
                    self.add_to_store(listing, outcome)
                advance(1)

    def _fetch_bytes(self, listings: Sequence[Listing]) -> _Fetched:
        """Yields each listing with its bytes or the reason that it has none.

        Failures are recorded at the end, once they are known not to come from an outage.
        """
        all_failed_before = all(self._failures.has_failed(listing) for listing in listings)
        failures = {}
        with closing(self._fetcher.fetch(dict(enumerate(listings)), expect_dead=all_failed_before)) as fetched:
            for number, outcome in fetched:
                listing = listings[number]
                if isinstance(outcome, bytes) and listing.image_id not in (None, sha256(outcome)):
                    outcome = Reason.CHANGED
                if isinstance(outcome, Reason):
                    failures[listing] = outcome
                yield listing, outcome
        for listing, reason in failures.items():
            self._record_failure(listing, reason)

    def _record_failure(self, listing: Listing, reason: Reason) -> None:
        is_newly_unreachable = reason in PASSING_FAILURES and not self._failures.has_failed(listing)
        self._failures.record(listing, reason)
        if is_newly_unreachable:
            self.newly_unreachable.add(self._resolve(listing) or "")

    def add_to_store(self, listing: Listing, data: bytes) -> None:
        """Stores a picture that has been fetched."""
        image_id = sha256(data)
        if image_id not in self._store:
            self._store.add(listing.picture(image_id), data)
        if not listing.image_id:
            self._notes.save(_image_id_key(listing), image_id)

    def read(self, image_id: str) -> bytes:
        """Returns a picture's bytes, from the store or a listed corpus, or raises `UnusableImageError`."""
        if image_id in self._store:
            return self._store.read(image_id)
        reason = self.lack(image_id)
        if reason:
            raise UnusableImageError(reason)
        listing = self._catalog().usable[image_id]
        data = read_listed_file(listing.location)
        if isinstance(data, Reason) or sha256(data) != image_id:  # The file went or changed under a running build.
            self._lost[image_id] = _LostPicture(listing, Reason.MISSING_FILE)
            raise UnusableImageError(Reason.MISSING_FILE)
        return data

    def lack(self, image_id: str) -> Reason | None:
        """Returns why the picture cannot be read, or None if it can."""
        if image_id in self._store:
            return None
        if image_id in self._catalog().usable and image_id not in self.away():
            return None
        if image_id in self._lost:
            return self._lost[image_id].reason
        return Reason.MISSING_FILE

    def is_unstored(self, image_id: str) -> bool:
        """Says whether the store lacks the picture."""
        return image_id not in self._store

    def away(self) -> set[str]:
        """Returns the ids of the listed pictures that an earlier build saw, and whose files are missing now."""
        return self._catalog().away

    def out_of_reach(self, image_id: str) -> Reason | None:
        """Returns why the picture's corpus cannot give it for now, or None. A copy in the store makes no difference."""
        if image_id in self.away():
            return Reason.MISSING_FILE
        lost = self._lost.get(image_id)
        if lost and lost.reason in OUT_OF_REACH:
            return lost.reason
        return None

    def all_out_of_reach(self) -> list[str]:
        """Returns the ids of the pictures that are out of reach, as far as this run has met them."""
        return [image_id for image_id in self.away() | self._lost.keys() if self.out_of_reach(image_id)]

    def wait_for(self, needed: set[str], given_up: GivenUpPictures) -> Awaited:
        """Returns the pictures that hold up a release: a folder's missing ones, and the `needed` ones out of reach.

        A run that gives up on them records that instead, and waits for none.
        """
        given_up.record(self.all_out_of_reach())
        reasons = {}
        for image_id in needed | self.away():
            reason = self.out_of_reach(image_id)
            if reason and image_id not in given_up:
                reasons[image_id] = reason
        folders = set()
        for image_id in self.away().intersection(reasons):
            file = Path(self._catalog().usable[image_id].location)
            folders.add(shown(file.parent))
        return Awaited(reasons, sorted(folders)[:_FOLDERS_NAMED])

    def retry_soon(self, image_ids: Iterable[str]) -> None:
        """Has the next run try these pictures again, since something waits for them."""
        for image_id in image_ids:
            lost = self._lost.get(image_id)
            if lost:
                self._failures.retry_in_next_run(lost.listing, lost.reason)

    def retry_listing_soon(self, listing: Listing, reason: Reason) -> None:
        """Has the next run try a listing again whose picture is not known yet."""
        self._failures.retry_in_next_run(listing, reason)

    def provenance(self, image_id: str) -> Picture:
        """Returns the record of where a picture comes from.

        It has any corrections that the corpora have had since the picture was stored, and the credits in its own file.
        """
        if image_id in self._up_to_date:
            return self._up_to_date[image_id]
        stored = self._store.picture(image_id) if image_id in self._store else None
        if stored and stored.origin == "generated":
            return stored

        listing = self._catalog().listings.get(image_id)
        if stored:
            picture = stored
        elif listing:
            picture = listing.picture(image_id)
        else:
            picture = self._store.picture(image_id)  # Nothing knows the picture, so the store reports it as missing.
        if picture.origin == "retrieved":
            if listing is None and picture.source_url:
                listing = current_listing(picture, self._sources())
            picture = self._rows().corrected(picture, listing)
        return self._with_embedded_credits(image_id, picture)

    def is_disputed(self, listing: Listing) -> bool:
        """Says whether the indexed corpora give a proposed picture another license than its own listing does."""
        image_id = listing.image_id or ""
        indexed = self._rows().corrected(listing.picture(image_id), self._catalog().listings.get(image_id))
        return indexed.license != UNKNOWN and disagree([indexed.license, listing.license])

    def _with_embedded_credits(self, image_id: str, picture: Picture) -> Picture:
        """Fills in the credits that the record lacks from the picture's own file, if that can be read."""
        lacking = [name for name in _CREDIT_FIELDS if _is_missing_or_garbled(getattr(picture, name))]
        if not lacking or self.lack(image_id):
            return picture
        key = _EMBEDDED_CREDITS.key(image_id)
        embedded = self._cache.remember(key, _CREDITS, lambda: embedded_credits(self.read(image_id)))
        found = {}
        for name, text in zip(_CREDIT_FIELDS, embedded, strict=True):
            if text and name in lacking:
                found[name] = text
        return picture.model_copy(update=found)

    def keep(self, image_ids: Iterable[str]) -> None:
        """Copies the pictures that can be had into the store, and brings the records of stored ones up to date."""
        corrected = {}
        for image_id in image_ids:
            if image_id in self._up_to_date:
                continue
            if image_id in self._store:
                corrected[image_id] = self.provenance(image_id)
            else:
                with suppress(UnusableImageError):
                    data = self.read(image_id)
                    self._store.add(self.provenance(image_id), data)
        self._store.describe(*corrected.values())
        self._up_to_date |= corrected

    def require(self, image_ids: Iterable[str]) -> None:
        """Raises the store's error for a missing picture if any of these cannot be read."""
        lacking = [image_id for image_id in image_ids if self.lack(image_id)]
        if lacking:
            raise self._store.missing(min(lacking))


def _image_id_key(listing: Listing) -> Key:
    """Returns the key of the note that says which picture a listing without an image id turned out to be."""
    return permanent_key("id", listing.location)


def _is_missing_or_garbled(credit: str | None) -> bool:
    """Says whether a credit needs replacing. An index may hold credits that were decoded wrongly."""
    return not credit or "\N{REPLACEMENT CHARACTER}" in credit
