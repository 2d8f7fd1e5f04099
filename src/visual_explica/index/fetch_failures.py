"""Remembers which pictures could not be fetched on demand, and when to try them again."""

import time
from dataclasses import dataclass

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation, Key
from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.pictures.records import Listing

_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class _Failure:
    """A failed fetch. `retry_after` is a Unix time, and 0 has the next run try again."""

    reason: Reason
    retry_after: float


_FAILURE = TypeAdapter(_Failure)
# A failure only says when to try again, so no setting can make it wrong.
_FAILURES = Computation("fetch failure", version=1, settings=None)


class FetchFailures:
    """The failed fetches of this run and of earlier ones. No listing is tried twice in one run."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._in_this_run: dict[Listing, Reason] = {}

    def reason_to_skip(self, listing: Listing) -> Reason | None:
        """Returns why the listing failed if it is too soon to try again, and None if it may be fetched."""
        if listing in self._in_this_run:
            return self._in_this_run[listing]
        failure = self._load(listing)
        if failure is None or failure.retry_after < time.time():
            return None
        return failure.reason

    def has_failed(self, listing: Listing) -> bool:
        """Says whether a failure of this listing is on record, however old."""
        return self._load(listing) is not None

    def record(self, listing: Listing, reason: Reason) -> None:
        """Records a failure, and decides when to try again.

        As a rule the next run does. A picture that is not found or has changed is tried only once a day, so that dead
        links do not slow every build. So is one that has failed before and now fails for a passing reason.
        """
        is_dead = reason in (Reason.NOT_FOUND, Reason.CHANGED)
        keeps_failing = reason in PASSING_FAILURES and self.has_failed(listing)
        retry_after = time.time() + _DAY_SECONDS if is_dead or keeps_failing else 0
        self._in_this_run[listing] = reason
        self._save(listing, _Failure(reason, retry_after))

    def retry_in_next_run(self, listing: Listing, reason: Reason) -> None:
        """Has the next run try the listing again, even if its day of waiting is not over."""
        self._save(listing, _Failure(reason, retry_after=0))

    def _load(self, listing: Listing) -> _Failure | None:
        stored = self._cache.get(_key(listing))
        return _FAILURE.validate_json(stored) if stored else None

    def _save(self, listing: Listing, failure: _Failure) -> None:
        self._cache.put(_key(listing), _FAILURE.dump_json(failure))


def _key(listing: Listing) -> Key:
    return _FAILURES.key(listing.location, listing.image_id)
