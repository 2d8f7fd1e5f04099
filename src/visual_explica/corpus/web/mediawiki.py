"""Lists files through a MediaWiki's API: one request at a time, under a contact, and no faster than it asks."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter
from yarl import URL

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.progress import bar
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web.addresses import proxy_for
from visual_explica.corpus.web.etiquette import user_agent
from visual_explica.corpus.web.wikimedia import NEEDED_WIDTH
from visual_explica.services.failures import (
    FailureError,
    PassingError,
    PostponedError,
    RejectedError,
    UnusableError,
    failure_inside,
    retry_after,
)
from visual_explica.services.json_api import object_in, send
from visual_explica.services.policy import TRIED_AGAIN, Provider, Service

# Wikimedia allows 200 requests a minute, and asks for a longer pause after one that has taken over a second.
PAUSE_SECONDS = 0.3
SLOW_PAUSE_SECONDS = 5.0

_QUERY = {"action": "query", "format": "json", "formatversion": "2", "maxlag": "5"}
# The categories name every license that a file has.
_FILE_FACTS = {"prop": "imageinfo|categories", "iiprop": "url|size|mime|extmetadata", "cllimit": "max"}
_MAX_TITLES_CHARACTERS = 6000
_BUSY_CODES = (
    "maxlag",
    "ratelimited",
    "readonly",
    "internal_api_error",
    "cirrussearch-too-busy-error",
    "cirrussearch-backend-error",
)


class _UnscalableError(Exception):
    """One of a request's files cannot be scaled, such as a broken PDF. That fails the whole request."""


class Batch(BaseModel):
    """`following` asks for the next batch. The last has none."""

    pages: list[dict[str, Any]]
    following: dict[str, Any]


def list_files(api: str, generator: Mapping[str, str], folder: Path, config: DownloadConfig) -> None:
    """Saves each finished batch in `folder`, and goes on from the last that is there."""
    saved = _batch_files(folder)
    following = _read(saved[-1]).following if saved else {}
    if saved and not following:
        return
    wiki = Wiki(api, config)
    with bar("Listing files", None) as advance:
        for number in count(len(saved)):
            try:
                batch = wiki.batch(generator, following)
            except PostponedError as error:
                if isinstance(error.__cause__, RejectedError):  # No other request could come next.
                    raise InputError(f"{api} refuses the request: {error.__cause__}") from error
                raise
            write_atomically(folder / f"{number:06}.json", batch.model_dump_json())
            advance(len(batch.pages))
            following = batch.following
            if not following:
                return


def require_contact(config: DownloadConfig) -> None:
    if not config.contact:
        raise InputError(
            "Wikimedia asks every program to say who runs it. Give a URL or an address: --set download.contact=..."
        )


def saved_pages(folder: Path) -> Iterator[dict[str, Any]]:
    """Each once, though a search whose ranking shifts may give a page twice."""
    seen = set()
    for page in (page for path in _batch_files(folder) for page in _read(path).pages):
        if page["title"] not in seen:
            seen.add(page["title"])
            yield page


def _batch_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.json"))


def _read(path: Path) -> Batch:
    return read_record(path, TypeAdapter(Batch), f"Delete {path.parents[1]} to list the files afresh.")


class Wiki:
    """A MediaWiki's API, at the address `api`."""

    def __init__(self, api: str, config: DownloadConfig) -> None:
        require_contact(config)
        self._api = api
        self._config = config
        self._service = Service.kept(Provider(URL(api).host or api, "download.contact", "the address in corpus.paths"))

    def batch(self, generator: Mapping[str, str], following: dict[str, Any]) -> Batch:
        """Returns the next batch of files, with their thumbnails' addresses. It raises what a service does."""
        query = _FILE_FACTS | dict(generator)
        with suppress(_UnscalableError):
            return self._whole_batch(query | {"iiurlwidth": str(NEEDED_WIDTH)}, following)
        batch = self._whole_batch(query, following)
        pictures = [page for page in batch.pages if _is_picture(page)]
        if pictures:
            self._add_thumbnails(pictures)
        return batch

    def _add_thumbnails(self, pages: Sequence[dict[str, Any]]) -> None:
        """Gives each page its thumbnail's address. A request with a file that cannot be scaled fails, and is halved."""
        titles = "|".join(page["title"] for page in pages)
        too_long_for_a_url = len(quote(titles)) > _MAX_TITLES_CHARACTERS and len(pages) > 1
        if not too_long_for_a_url:
            query = {"prop": "imageinfo", "iiprop": "url", "iiurlwidth": str(NEEDED_WIDTH), "titles": titles}
            with suppress(_UnscalableError):
                scaled = {page["title"]: page.get("imageinfo") for page in self._whole_batch(query, {}).pages}
                for page in pages:
                    [info, *_] = scaled.get(page["title"]) or [{}]
                    page["imageinfo"][0]["thumburl"] = info.get("thumburl")
                return
        if len(pages) == 1:
            pages[0]["unscalable"] = True
            return
        middle = len(pages) // 2
        self._add_thumbnails(pages[:middle])
        self._add_thumbnails(pages[middle:])

    def _whole_batch(self, query: Mapping[str, str], following: dict[str, Any]) -> Batch:
        """A batch may take several replies, each with a part of what its pages have."""
        pages: dict[str, dict[str, Any]] = {}
        while True:
            reply = self._service.call(partial(self._ask, {**_QUERY, **query, **following}))
            listed = reply.get("query", {}).get("pages", [])
            for page in listed.values() if isinstance(listed, dict) else listed:
                so_far = pages.get(page["title"], {})
                categories = [*so_far.get("categories", ()), *page.get("categories", ())]
                pages[page["title"]] = page | so_far | {"categories": categories}
            if following and reply.get("continue") == following:
                raise PostponedError(f"{self._api} gives the same part of its list again and again.", TRIED_AGAIN)
            following = reply.get("continue", {})
            if "batchcomplete" in reply or not following:
                return Batch(pages=sorted(pages.values(), key=lambda page: page.get("index", 0)), following=following)

    def _ask(self, query: Mapping[str, Any]) -> dict[str, Any]:
        started = time.monotonic()
        try:
            response = send(
                "GET",
                self._api,
                params=query,
                headers={"User-Agent": user_agent(self._config.contact)},
                proxy=proxy_for(URL(self._api), self._config.proxy),
                trust_env=False,
                timeout=self._config.deadline_s,
            )
        finally:
            self._service.hold(SLOW_PAUSE_SECONDS if time.monotonic() - started > 1 else PAUSE_SECONDS)
        reply = object_in(response)
        error = reply.get("error")
        if isinstance(error, dict) and error.get("code") == "urlparamnormal" and "iiurlwidth" in query:
            raise _UnscalableError
        if error:
            raise _failure_of(error, retry_after(response.headers.get("Retry-After")))
        if not reply.keys() & {"query", "batchcomplete", "continue"}:
            raise UnusableError("Its reply lists no files.")
        return reply


def _failure_of(error: object, wait: float | None) -> FailureError:
    """Returns what one of the API's own errors means. They come with status 200."""
    if not isinstance(error, dict):
        return failure_inside(error)
    said = f"{error.get('info', '')} ({error.get('code')})"
    if str(error.get("code")).startswith(_BUSY_CODES):
        return PassingError(said, wait=wait)
    return RejectedError(said) if "info" in error else failure_inside(error)


def _is_picture(page: Mapping[str, Any]) -> bool:
    return any(info.get("mime", "image/").startswith("image/") for info in page.get("imageinfo") or ())
