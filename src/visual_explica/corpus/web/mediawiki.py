"""Lists files through a MediaWiki's API: one request at a time, under a contact, and no faster than it asks."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter
from yarl import URL

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.progress import bar
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web.addresses import proxy_for
from visual_explica.corpus.web.etiquette import retry_after, user_agent
from visual_explica.corpus.web.wikimedia import NEEDED_WIDTH

_QUERY = {"action": "query", "format": "json", "formatversion": "2", "maxlag": "5"}
# The categories name every license that a file has.
_FILE_FACTS = {"prop": "imageinfo|categories", "iiprop": "url|size|mime|extmetadata", "cllimit": "max"}
_MAX_TITLES_CHARACTERS = 6000
# Wikimedia allows 200 requests a minute.
_PAUSE_SECONDS = 0.3
_ATTEMPTS, _BUSY_SECONDS, _MAX_WAIT_SECONDS = 4, 5, 60
_BUSY_CODES = ("maxlag", "ratelimited", "readonly", "cirrussearch-too-busy-error")


class _UnscalableError(Exception):
    """One of a request's files cannot be scaled, such as a broken PDF. That fails the whole request."""


class _Batch(BaseModel):
    """`following` asks for the next batch. The last has none."""

    pages: list[dict[str, Any]]
    following: dict[str, Any]


def list_files(api: str, generator: Mapping[str, str], folder: Path, config: DownloadConfig) -> None:
    """Saves each finished batch in `folder`, and goes on from the last that is there."""
    saved = _batch_files(folder)
    following = _read(saved[-1]).following if saved else {}
    if saved and not following:
        return
    with _client(api, config) as http, bar("Listing files", None) as advance:
        for number in count(len(saved)):
            batch = _list_batch(http, api, _FILE_FACTS | dict(generator), following)
            write_atomically(folder / f"{number:06}.json", batch.model_dump_json())
            advance(len(batch.pages))
            if not (following := batch.following):
                return


def list_once(
    api: str, generator: Mapping[str, str], following: dict[str, Any], config: DownloadConfig
) -> dict[str, Any]:
    """Returns one batch: its `pages`, and as `following` what asks for the next, which is empty after the last."""
    with _client(api, config) as http:
        return _list_batch(http, api, _FILE_FACTS | dict(generator), following).model_dump()


def _client(api: str, config: DownloadConfig) -> httpx.Client:
    require_contact(config)
    headers = {"User-Agent": user_agent(config.contact)}
    proxy = proxy_for(URL(api), config.proxy)
    return httpx.Client(headers=headers, proxy=proxy, trust_env=False, timeout=config.deadline_s)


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


def _read(path: Path) -> _Batch:
    return read_record(path, TypeAdapter(_Batch), f"Delete {path.parents[1]} to list the files afresh.")


def _list_batch(http: httpx.Client, api: str, query: dict[str, str], following: dict[str, Any]) -> _Batch:
    """Returns the next batch of files, with their thumbnails' addresses."""
    with suppress(_UnscalableError):
        return _fetch_batch(http, api, query | {"iiurlwidth": str(NEEDED_WIDTH)}, following)
    batch = _fetch_batch(http, api, query, following)
    pictures = [page for page in batch.pages if _is_picture(page)]
    if pictures:
        _add_thumbnails(http, api, pictures)
    return batch


def _is_picture(page: Mapping[str, Any]) -> bool:
    return any(info.get("mime", "image/").startswith("image/") for info in page.get("imageinfo") or ())


def _add_thumbnails(http: httpx.Client, api: str, pages: Sequence[dict[str, Any]]) -> None:
    """Gives each page its thumbnail's address. One file that cannot be scaled fails a request, so that is halved."""
    titles = "|".join(page["title"] for page in pages)
    too_long_for_a_url = len(quote(titles)) > _MAX_TITLES_CHARACTERS and len(pages) > 1
    if not too_long_for_a_url:
        query = {"prop": "imageinfo", "iiprop": "url", "iiurlwidth": str(NEEDED_WIDTH), "titles": titles}
        with suppress(_UnscalableError):
            scaled = {page["title"]: page.get("imageinfo") for page in _fetch_batch(http, api, query, {}).pages}
            for page in pages:
                [info, *_] = scaled.get(page["title"]) or [{}]
                page["imageinfo"][0]["thumburl"] = info.get("thumburl")
            return
    if len(pages) == 1:
        pages[0]["unscalable"] = True
        return
    middle = len(pages) // 2
    _add_thumbnails(http, api, pages[:middle])
    _add_thumbnails(http, api, pages[middle:])


def _fetch_batch(http: httpx.Client, api: str, query: Mapping[str, str], following: dict[str, Any]) -> _Batch:
    """A batch may take several replies, each with a part of what its pages have."""
    pages: dict[str, dict[str, Any]] = {}
    while True:
        reply = _ask(http, api, {**_QUERY, **query, **following})
        listed = reply.get("query", {}).get("pages", [])
        for page in listed.values() if isinstance(listed, dict) else listed:
            so_far = pages.get(page["title"], {})
            categories = [*so_far.get("categories", ()), *page.get("categories", ())]
            pages[page["title"]] = page | so_far | {"categories": categories}
        if following and reply.get("continue") == following:
            raise ServiceError(f"{api} gives the same part of its list again and again.")
        following = reply.get("continue", {})
        if "batchcomplete" in reply or not following:
            return _Batch(pages=sorted(pages.values(), key=lambda page: page.get("index", 0)), following=following)


def _ask(http: httpx.Client, api: str, query: Mapping[str, Any]) -> dict[str, Any]:
    """The API's own errors come with status 200."""
    wait = _PAUSE_SECONDS
    for _ in range(_ATTEMPTS):
        time.sleep(wait)
        try:
            response = http.get(api, params=query)
            reply: dict[str, Any] = {} if response.status_code in (429, 503) else response.raise_for_status().json()
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            cause = str(error).partition(" for url")[0]
            raise ServiceError(f"Could not list files at {api}: {cause}. Run this again to go on.") from error
        if reply and "error" not in reply:
            return reply
        if reply and reply["error"].get("code") == "urlparamnormal" and "iiurlwidth" in query:
            raise _UnscalableError
        if reply and reply["error"].get("code") not in _BUSY_CODES:
            raise InputError(f"{api} refuses the request: {reply['error'].get('info')}")
        asked = retry_after(response.headers.get("Retry-After"))
        if (wait := max(_PAUSE_SECONDS, _BUSY_SECONDS if asked is None else asked)) > _MAX_WAIT_SECONDS:
            break
    # Not a ServiceError, which would be tried again at once.
    raise ExplainedError(f"{api} is busy, and asks for a wait of {wait:.0f} s. Run this again later to go on.")
