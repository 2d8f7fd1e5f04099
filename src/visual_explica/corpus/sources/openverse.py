"""Live search of Openverse, within the limits that its replies state."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import httpx
from yarl import URL

from visual_explica.corpus.columns import read_listing
from visual_explica.corpus.sources.live import LiveSearch, Reply, duration
from visual_explica.corpus.sources.source import Proposal, shorter_side
from visual_explica.corpus.web.addresses import proxy_for
from visual_explica.corpus.web.etiquette import user_agent
from visual_explica.corpus.web.wikimedia import is_wikimedias, narrower_thumbnail
from visual_explica.pictures.records import SearchText
from visual_explica.services.failures import Fault, SetupError, UnusableError
from visual_explica.services.json_api import field_in, send
from visual_explica.services.policy import Provider, Service

_ADDRESS = "https://api.openverse.org"
_PAGE_WITHOUT_KEY = 20
_PAGE_WITH_KEY = 50
_MAX_RESULTS = 240
_DAILY_WITHOUT_KEY = 200
_DAY_SECONDS = 86_400
_A_MINUTE_WITHOUT_KEY = 20
_A_MINUTE_WITH_KEY = 100
_KEY_VARIABLES = "OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET"
_PERIOD_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": _DAY_SECONDS}


class Openverse(LiveSearch):
    """With OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET set, it asks under that key."""

    _token: str | None = None

    @property
    def name(self) -> str:
        return "Openverse"

    def estimate(self, queries: Sequence[SearchText]) -> str:
        fewest, most = self._requests_needed(queries, self._page_size)
        pictures = len(queries) * self._config.proposing.proposals
        line = f"Openverse: about {fewest:,} to {most:,} requests, and up to {pictures:,} pictures from other hosts."
        if self._credentials or most <= _DAILY_WITHOUT_KEY:
            seconds = 60 * most / (_A_MINUTE_WITH_KEY if self._credentials else _A_MINUTE_WITHOUT_KEY)
            return f"{line} The requests take up to {duration(seconds)}, besides fetching and embedding the pictures."
        days = [math.ceil(requests / _DAILY_WITHOUT_KEY) for requests in (fewest, most)]
        return (
            f"{line} Without a key it allows {_DAILY_WITHOUT_KEY} requests a day, so that takes {days[0]} to "
            f"{days[1]} days. Set {_KEY_VARIABLES}, or lower search.proposals."
        )

    def _search(self, words: str) -> Iterator[Proposal]:
        given = 0
        while given < _MAX_RESULTS:
            # Openverse takes any value of `mature` as true, so that is not sent. Stored replies have it in their key.
            request = {"q": words, **self._license_filter}
            key = request | {"mature": "false"}
            reply = self._kept([key, given], partial(self._service.call, partial(self._page, request, given)))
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
        while True:
            size = self._page_size
            if given // size * size + size > _MAX_RESULTS:
                return {}
            if self._credentials and not self._token:
                self._token = self._new_token()
            headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
            parameters = {**request, "page_size": size, "page": given // size + 1}
            response = self._request("GET", "images/", params=parameters, headers=headers)
            self._note_limits(response.headers)
            if response.status_code == 401 and self._token and not has_new_token:
                self._token = None  # It may have expired.
                has_new_token = True
            elif response.status_code in (400, 401) and size > _PAGE_WITHOUT_KEY:
                self._page_size = _PAGE_WITHOUT_KEY  # A key may be treated as none.
            elif not isinstance(field_in(response, "results"), list):
                raise UnusableError("Its reply has no list of results.")
            else:
                return dict(response.json())

    def _note_limits(self, headers: httpx.Headers) -> None:
        """If a limit is used up, has the next request wait for the whole of its period, as in "20/min"."""
        for name, available in headers.items():
            if name.startswith("x-ratelimit-available-") and available.strip() == "0":
                unit = headers.get(name.replace("available", "limit"), "").partition("/")[2][:1]
                period = _PERIOD_SECONDS.get(unit, 60 if "burst" in name else _DAY_SECONDS)
                self._service.hold(period)

    def _new_token(self) -> str:
        response = self._request(
            "POST", "auth_tokens/token/", data={**self._credentials, "grant_type": "client_credentials"}
        )
        if response.status_code in (400, 401, 403):
            raise SetupError(response.text, response.status_code, Fault.KEY)
        return str(field_in(response, "access_token"))

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        base = (self._location or _ADDRESS).rstrip("/").removesuffix("/images").removesuffix("/v1")
        download = self._config.download
        options["headers"] = {"User-Agent": user_agent(download.contact), **options.get("headers", {})}
        proxy = proxy_for(URL(base), download.proxy)
        return send(method, f"{base}/v1/{path}", proxy=proxy, trust_env=False, timeout=download.deadline_s, **options)

    @cached_property
    def _service(self) -> Service:
        secret = self._credentials.get("client_secret", "")
        return Service.kept(Provider(self.name, _KEY_VARIABLES, "the address in corpus.paths", (secret,)))

    @cached_property
    def _credentials(self) -> dict[str, str]:
        given = {name: os.environ.get(f"OPENVERSE_{name.upper()}", "") for name in ("client_id", "client_secret")}
        return given if all(given.values()) else {}

    @cached_property
    def _page_size(self) -> int:
        return _PAGE_WITH_KEY if self._credentials else _PAGE_WITHOUT_KEY


def _is_sensitive(result: Mapping[str, Any]) -> bool:
    return bool(result.get("mature") or result.get("unstable__sensitivity"))
