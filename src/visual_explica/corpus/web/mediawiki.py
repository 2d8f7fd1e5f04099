"""Lists files through a MediaWiki's API: one request at a time, under a contact, and no faster than it asks."""

import json
import time
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel, TypeAdapter
from yarl import URL

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.progress import bar
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web.addresses import proxy_for
from visual_explica.corpus.web.etiquette import retry_after, user_agent

_QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": "2",
    "maxlag": "5",
    "prop": "imageinfo",
    "iiprop": "url|size|mime|extmetadata",
    # Only a few widths are served, and this is the least above a release's.
    "iiurlwidth": "960",
}
# Wikimedia allows 200 requests a minute.
_PAUSE_SECONDS = 0.3
_ATTEMPTS, _BUSY_SECONDS, _MAX_WAIT_SECONDS = 4, 5, 60
_BUSY_CODES = ("maxlag", "ratelimited", "readonly", "cirrussearch-too-busy-error")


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
    if not config.contact:
        raise InputError(
            "Wikimedia asks every program to say who runs it. Give a URL or an address: --set download.contact=..."
        )
    headers, proxy = {"User-Agent": user_agent(config.contact)}, proxy_for(URL(api), config.proxy)
    with (
        httpx.Client(headers=headers, proxy=proxy, trust_env=False, timeout=config.deadline_s) as http,
        bar("Listing files", None) as advance,
    ):
        for number in count(len(saved)):
            batch = _fetch_batch(http, api, _QUERY | dict(generator), following)
            write_atomically(folder / f"{number:06}.json", batch.model_dump_json())
            advance(len(batch.pages))
            if not (following := batch.following):
                return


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


def _fetch_batch(http: httpx.Client, api: str, query: Mapping[str, str], following: dict[str, Any]) -> _Batch:
    """A batch may take several replies, each with a part of what its pages have."""
    pages: dict[str, dict[str, Any]] = {}
    while True:
        reply = _ask(http, api, {**query, **following})
        listed = reply.get("query", {}).get("pages", [])
        for page in listed.values() if isinstance(listed, dict) else listed:
            pages[page["title"]] = page | pages.get(page["title"], {})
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
        if reply and reply["error"].get("code") not in _BUSY_CODES:
            raise InputError(f"{api} refuses the request: {reply['error'].get('info')}")
        asked = retry_after(response.headers.get("Retry-After"))
        if (wait := max(_PAUSE_SECONDS, _BUSY_SECONDS if asked is None else asked)) > _MAX_WAIT_SECONDS:
            break
    # Not a ServiceError, which would be tried again at once.
    raise ExplainedError(f"{api} is busy, and asks for a wait of {wait:.0f} s. Run this again later to go on.")
