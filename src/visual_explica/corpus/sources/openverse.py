"""Live search of Openverse, within the limits that its replies state."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any

import httpx
from yarl import URL

from visual_explica.core.errors import InputError
from visual_explica.corpus.columns import read_listing
from visual_explica.corpus.sources.live import LiveSearch, Reply
from visual_explica.corpus.sources.source import PostponedError, Proposal, shorter_side
from visual_explica.corpus.web.addresses import proxy_for
from visual_explica.corpus.web.etiquette import retry_after, user_agent
from visual_explica.corpus.web.wikimedia import is_wikimedias, narrower_thumbnail
from visual_explica.pictures.records import SearchText

_ADDRESS = "https://api.openverse.org"
_PAGE_WITHOUT_KEY = 20
_PAGE_WITH_KEY = 50
_MAX_RESULTS = 240
_DAILY_WITHOUT_KEY = 200
_DAY_SECONDS = 86_400
# A longer wait than this leaves the sentences pending instead.
_MAX_WAIT_SECONDS = 65
_ATTEMPTS = 3
_PERIOD_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": _DAY_SECONDS}


class Openverse(LiveSearch):
    """With OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET set, it asks under that key."""

    _token: str | None = None
    # No request may be made before this time.
    _resume_at = 0.0

    @property
    def name(self) -> str:
        return "Openverse"

    def estimate(self, queries: Sequence[SearchText]) -> str:
        fewest, most = self._requests_needed(queries, self._page_size)
        line = f"Openverse: about {fewest:,} to {most:,} requests."
        if self._credentials or most <= _DAILY_WITHOUT_KEY:
            return line
        days = [math.ceil(requests / _DAILY_WITHOUT_KEY) for requests in (fewest, most)]
        return (
            f"{line} Without a key it allows {_DAILY_WITHOUT_KEY} a day, so that takes {days[0]} to {days[1]} days. "
            "Set OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET, or lower search.proposals."
        )

    def _search(self, words: str) -> Iterator[Proposal]:
        given = 0
        while given < _MAX_RESULTS:
            request = {"q": words, "mature": "false", **self._license_filter}
            reply = self._kept([request, given], partial(self._page, request, given))
            results = reply.get("results") or []
            yield from (self._proposal(result) for result in results if not _is_sensitive(result))
            given += len(results)
            if not results or reply.get("page", 1) >= reply.get("page_count", 0):
                return

    @property
    def _license_filter(self) -> dict[str, str]:
        """Has the service leave out what would be refused here, so that no request is spent on it."""
        corpus = self._config.corpus
        needs = {"commercial": not corpus.allow_non_commercial, "modification": not corpus.allow_no_derivatives}
        types = ",".join(name for name, is_needed in needs.items() if is_needed)
        return {"license_type": types} if types else {}

    def _proposal(self, result: Mapping[str, Any]) -> Proposal:
        def cell(name: str) -> str:
            return str(result.get(name) or "")

        url = cell("url")
        if is_wikimedias(url):
            url = narrower_thumbnail(url, result.get("width"))
        cells = {"url": url, "webpage_url": cell("foreign_landing_url"), "author": cell("creator")}
        cells |= {"title": cell("title"), "license_version": cell("license_version")}
        listing = read_listing(cells, [cell("license"), cell("license_url")], None, {})
        return Proposal(listing, shorter_side(result.get("width"), result.get("height")))

    def _page(self, request: Mapping[str, str], given: int) -> Reply:
        """Asks for the page that follows the first `given` results."""
        has_new_token = False
        for _ in range(_ATTEMPTS):
            size = self._page_size
            if given // size * size + size > _MAX_RESULTS:
                return {}
            response = self._get({**request, "page_size": size, "page": given // size + 1})
            if response.is_success:
                return self._json(response)
            if response.status_code == 429:
                self._resume_at = time.monotonic() + (retry_after(response.headers.get("Retry-After")) or 60)
            elif response.status_code == 401 and self._token and not has_new_token:
                self._token = None  # It may have expired.
                has_new_token = True
            elif response.status_code in (400, 401) and size > _PAGE_WITHOUT_KEY:
                self._page_size = _PAGE_WITHOUT_KEY  # A key may be treated as none.
            else:
                break
        self._wait_for_turn()
        raise PostponedError(f"Openverse answers with status {response.status_code}. Build again later.")

    def _get(self, parameters: Mapping[str, Any]) -> httpx.Response:
        self._wait_for_turn()
        if self._credentials and not self._token:
            self._token = self._new_token()
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        response = self._request("GET", "images/", params=parameters, headers=headers)
        self._note_limits(response.headers)
        return response

    def _wait_for_turn(self) -> None:
        wait = self._resume_at - time.monotonic()
        if wait > _MAX_WAIT_SECONDS:
            when = (datetime.now(UTC) + timedelta(seconds=wait + 60)).astimezone()
            raise PostponedError(f"Openverse's quota is spent. Build again after {when:%Y-%m-%d %H:%M %Z}.")
        time.sleep(max(0, wait))

    def _note_limits(self, headers: httpx.Headers) -> None:
        """If a limit is used up, has the next request wait for the whole of its period, as in "20/min"."""
        for name, available in headers.items():
            if name.startswith("x-ratelimit-available-") and available.strip() == "0":
                unit = headers.get(name.replace("available", "limit"), "").partition("/")[2][:1]
                period = _PERIOD_SECONDS.get(unit, 60 if "burst" in name else _DAY_SECONDS)
                self._resume_at = max(self._resume_at, time.monotonic() + period)

    def _new_token(self) -> str:
        response = self._request(
            "POST", "auth_tokens/token/", data={**self._credentials, "grant_type": "client_credentials"}
        )
        if response.status_code in (400, 401, 403):
            raise InputError(
                "Openverse refuses OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET. Correct or unset them."
            )
        return str(self._json(response).get("access_token", ""))

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        base = (self._location or _ADDRESS).rstrip("/").removesuffix("/images").removesuffix("/v1")
        download = self._config.download
        options["headers"] = {"User-Agent": user_agent(download.contact), **options.get("headers", {})}
        proxy = proxy_for(URL(base), download.proxy)
        try:
            return httpx.request(
                method, f"{base}/v1/{path}", proxy=proxy, trust_env=False, timeout=download.deadline_s, **options
            )
        except httpx.HTTPError as error:
            raise PostponedError(f"Openverse does not answer ({type(error).__name__}). Build again later.") from error

    @staticmethod
    def _json(response: httpx.Response) -> Reply:
        try:
            return dict(response.raise_for_status().json())
        except (ValueError, TypeError, httpx.HTTPError) as error:
            raise PostponedError("Openverse's reply cannot be read. Build again later.") from error

    @cached_property
    def _credentials(self) -> dict[str, str]:
        given = {name: os.environ.get(f"OPENVERSE_{name.upper()}", "") for name in ("client_id", "client_secret")}
        return given if all(given.values()) else {}

    @cached_property
    def _page_size(self) -> int:
        return _PAGE_WITH_KEY if self._credentials else _PAGE_WITHOUT_KEY


def _is_sensitive(result: Mapping[str, Any]) -> bool:
    return bool(result.get("mature") or result.get("unstable__sensitivity"))
