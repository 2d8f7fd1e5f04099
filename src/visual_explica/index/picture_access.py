"""The one way to a picture's bytes and provenance, whether it is in the store or still in a corpus."""

import re
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache, Notes
from visual_explica.core.cache_keys import Computation, Key, permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256, shown
from visual_explica.core.progress import bar
from visual_explica.core.reasons import OUT_OF_REACH, PASSING_FAILURES, Reason
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.fetcher import Fetcher, read_listed_file
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.decoder import UnusableImageError, embedded_credits
from visual_explica.pictures.records import Listing, Picture
from visual_explica.pictures.store import ImageStore

# Too few to need a progress bar.
_FEW = 20
_DAY = 86_400
_FOLDERS_NAMED = 3


@dataclass(frozen=True)
class Awaited:
    """Why each cannot be had, by image id, and the first few `folders` in which they were."""

    reasons: Mapping[str, Reason]
    folders: list[str]

    @property
    def counts(self) -> Counter[Reason]:
        return Counter(sorted(self.reasons.values()))


@dataclass(frozen=True)
class _Failure:
    reason: Reason
    retry_after: float


_FAILURE = TypeAdapter(_Failure)
_CREDITS = ("author", "copyright")
_OWN_CREDITS = TypeAdapter(tuple[str | None, str | None])
_EMBEDDED_CREDITS = Computation("embedded credits", version=1, settings=None)
# A failure only says when to try again, so no setting can make it wrong.
_FAILURES = Computation("fetch failure", version=1, settings=None)


class PictureAccess:
    def __init__(
        self,
        store: ImageStore,
        catalog: Callable[[], Catalog],
        rows: Callable[[], SearchableRows],
        fetcher: Fetcher,
        notes: Notes,
        cache: Cache,
    ) -> None:
        """`catalog` and `rows` are costly, and reading a stored picture needs neither."""
        self._store = store
        self._catalog = catalog
        self._rows = rows
        self._fetcher = fetcher
        self._notes = notes
        self._cache = cache
        self._failures: dict[Listing, _Failure] = {}
        self._lost: dict[str, tuple[Listing, Reason]] = {}
        self._kept: dict[str, Picture] = {}
        self.newly_unreachable: set[str] = set()

    def fetch(self, listings: Sequence[Listing]) -> list[str]:
        """Fetches the pictures that are not at hand into the store, and returns every listing's image id.

        Reading one that could not be had raises the reason.
        """
        missing = [listing for listing in dict.fromkeys(listings) if self._recall(listing) is None]
        if missing:
            self._download(missing)
        return [self._recall(listing) or "" for listing in listings]

    def _download(self, missing: Sequence[Listing]) -> None:
        progress = bar("Fetching candidates", len(missing)) if len(missing) > _FEW else nullcontext(lambda _: None)
        with progress as advance, closing(self._fetched(missing)) as fetched:
            for listing, data in fetched:
                if isinstance(data, bytes):
                    self._take(listing, data)
                advance(1)

    def _fetched(self, missing: Sequence[Listing]) -> Generator[tuple[Listing, bytes | Reason], None, None]:
        """Failures are noted at the end, once they are known not to come from an outage."""
        failed_before = all(self._stored_failure(listing) for listing in missing)
        failures = {}
        with closing(self._fetcher.fetch(dict(enumerate(missing)), expect_dead=failed_before)) as fetched:
            for at, data in fetched:
                is_changed = isinstance(data, bytes) and missing[at].image_id not in (None, sha256(data))
                if isinstance(outcome := Reason.CHANGED if is_changed else data, Reason):
                    failures[missing[at]] = outcome
                yield missing[at], outcome
        for listing, reason in failures.items():
            self._note_failure(listing, reason)

    def stream(self, listings: Sequence[Listing]) -> Generator[tuple[Listing, bytes | Reason], None, None]:
        """Each one's bytes, in any order, without storing them. Failures are noted as `fetch` notes them."""
        missing = []
        for listing in listings:
            try:
                if image_id := self._recall(listing):
                    yield listing, self.read(image_id)
                else:
                    missing.append(listing)
            except UnusableImageError as error:
                yield listing, error.reason
        yield from self._fetched(missing)

    def take_from_index(self, prefix: str) -> None:
        """Stores the pictures whose ids start so, unless the store has one."""
        if re.fullmatch("[0-9a-f]{8,64}", prefix) and not any(each.startswith(prefix) for each in self._store.ids()):
            for image_id in self.fetch(self._rows().starting_with(prefix)):
                if reason := self.lack(image_id):
                    raise InputError(f"The picture {prefix} is in the index, but cannot be had now ({reason}).")
                self.keep([image_id])

    def _recall(self, listing: Listing) -> str | None:
        """Its image id, unless it has yet to be fetched."""
        image_id = listing.image_id or self._notes.load(_image_id_key(listing))
        if image_id and (image_id in self._catalog().usable or image_id in self._store):
            return image_id
        failure = self._failures.get(listing) or self._stored_failure(listing)
        if failure is None or (listing not in self._failures and failure.retry_after < time.time()):
            return None
        image_id = image_id or digest(listing.location)
        self._lost[image_id] = listing, failure.reason
        return image_id

    def _stored_failure(self, listing: Listing) -> _Failure | None:
        stored = self._cache.get(_failure_key(listing))
        return _FAILURE.validate_json(stored) if stored else None

    def _note_failure(self, listing: Listing, reason: Reason) -> None:
        """The next run tries again. After that it is once a day, so that dead links do not slow every build."""
        is_repeat = self._stored_failure(listing) is not None
        rests = reason in (Reason.NOT_FOUND, Reason.CHANGED) or (is_repeat and reason in PASSING_FAILURES)
        self._failures[listing] = _Failure(reason, time.time() + _DAY if rests else 0)
        self._cache.put(_failure_key(listing), _FAILURE.dump_json(self._failures[listing]))
        if reason in PASSING_FAILURES and not is_repeat:
            self.newly_unreachable.add(self._recall(listing) or "")

    def _take(self, listing: Listing, data: bytes) -> None:
        if (image_id := sha256(data)) not in self._store:
            self._store.add(listing.picture(image_id), data)
        if not listing.image_id:
            self._notes.save(_image_id_key(listing), image_id)

    def read(self, image_id: str) -> bytes:
        if image_id in self._store:
            return self._store.read(image_id)
        if reason := self.lack(image_id):
            raise UnusableImageError(reason)
        data = read_listed_file((listing := self._catalog().usable[image_id]).location)
        if isinstance(data, Reason) or sha256(data) != image_id:  # The file went or changed under a running build.
            self._lost[image_id] = listing, Reason.MISSING_FILE
            raise UnusableImageError(Reason.MISSING_FILE)
        return data

    def lack(self, image_id: str) -> Reason | None:
        """Why the picture cannot be read, if it cannot."""
        if image_id in self._store or (image_id in self._catalog().usable and image_id not in self._catalog().away):
            return None
        return self._lost[image_id][1] if image_id in self._lost else Reason.MISSING_FILE

    def is_unstored(self, image_id: str) -> bool:
        return image_id not in self._store

    def away(self) -> set[str]:
        return self._catalog().away

    def out_of_reach(self, image_id: str) -> Reason | None:
        """Why its corpus does not give it for now, whether or not the store has it."""
        reason = Reason.MISSING_FILE if image_id in self.away() else self._lost.get(image_id, (None, None))[1]
        return reason if reason in OUT_OF_REACH else None

    def all_out_of_reach(self) -> list[str]:
        """As far as this run has met them."""
        return list(filter(self.out_of_reach, self.away() | self._lost.keys()))

    def wait_for(self, needed: set[str], given_up: GivenUpPictures) -> Awaited:
        """The pictures that hold up a release: a folder's that are missing, and the `needed` that are out of reach.

        A run that gives up on them records that instead.
        """
        given_up.record(self.all_out_of_reach())
        reasons = {image_id: self.out_of_reach(image_id) for image_id in needed | self.away()}
        awaited = {image_id: reason for image_id, reason in reasons.items() if reason and image_id not in given_up}
        files = (Path(self._catalog().usable[each].location) for each in self.away().intersection(awaited))
        return Awaited(awaited, sorted({shown(file.parent) for file in files})[:_FOLDERS_NAMED])

    def retry_soon(self, image_ids: Iterable[str]) -> None:
        """Has the next run try these again, since something waits for them."""
        for listing, reason in (self._lost[image_id] for image_id in image_ids if image_id in self._lost):
            self._cache.put(_failure_key(listing), _FAILURE.dump_json(_Failure(reason, 0)))

    def provenance(self, image_id: str) -> Picture:
        """With any corrections that the corpora have had since it was stored, and the credits in its own file."""
        if image_id in self._kept:
            return self._kept[image_id]
        stored = self._store.picture(image_id) if image_id in self._store else None
        if stored and stored.origin == "generated":
            return stored
        listing = self._catalog().listings.get(image_id)
        picture = stored or (listing.picture(image_id) if listing else self._store.picture(image_id))
        picture = self._rows().corrected(picture, listing) if picture.origin == "retrieved" else picture
        # An index may hold credits that were decoded wrongly.
        lacking = [name for name in _CREDITS if "\ufffd" in (getattr(picture, name) or "\ufffd")]
        if not lacking or self.lack(image_id):
            return picture
        own = self._cache.remember(
            _EMBEDDED_CREDITS.key(image_id), _OWN_CREDITS, lambda: embedded_credits(self.read(image_id))
        )
        return picture.model_copy(
            update={name: text for name, text in zip(_CREDITS, own, strict=True) if text and name in lacking}
        )

    def keep(self, image_ids: Iterable[str]) -> None:
        """Copies those that can be had into the store, and brings their records up to date."""
        for image_id in (each for each in image_ids if each not in self._kept):
            if image_id in self._store:
                self._store.describe(picture := self.provenance(image_id))
                self._kept[image_id] = picture
            else:
                with suppress(UnusableImageError):
                    data = self.read(image_id)
                    self._store.add(self.provenance(image_id), data)

    def require(self, image_ids: Iterable[str]) -> None:
        if lacking := sorted(filter(self.lack, image_ids)):
            raise self._store.missing(lacking[0])


def _image_id_key(listing: Listing) -> Key:
    """Returns the key of the note that says which picture a listing without an image id turned out to be."""
    return permanent_key("id", listing.location)


def _failure_key(listing: Listing) -> Key:
    return _FAILURES.key(listing.location, listing.image_id)
