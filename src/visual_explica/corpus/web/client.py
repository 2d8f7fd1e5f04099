"""Fetches one picture: past robots.txt, redirects and busy hosts, and no further than needed to reject it."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import aiohttp
from protego import Protego
from yarl import URL

from visual_explica.core.reasons import PASSING_FAILURES, Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web import wikimedia
from visual_explica.corpus.web.addresses import proxy_for, public_socket, require_public_name, web_url
from visual_explica.corpus.web.etiquette import (
    AGENT,
    Host,
    SharedConnections,
    connections_for,
    opts_out,
    user_agent,
)
from visual_explica.pictures.decoder import UnusableImageError, is_too_large, peek_size
from visual_explica.services.failures import retry_after

_MAX_REDIRECTS = 5
_PROXY_WANTS_LOGIN = 407
_ATTEMPTS = 3
_HOSTS_REMEMBERED = 20_000
# The least that the robots.txt standard asks crawlers to read, and the longest that it lets them keep one.
_ROBOTS_BYTES = 512_000
_ROBOTS_SECONDS = 86_400
_FAILED_ROBOTS_SECONDS = 60
# Headers lie within this. Reading out a body this small is cheaper for both sides than a new connection.
_HEAD_BYTES = 256_000
_DRAIN_BYTES = 32_000
# A batch spends no longer than this on each connection to one host, so a slow host cannot hold up the next batch.
_HOST_SECONDS = 300

_Reader = Callable[[aiohttp.ClientResponse], Awaitable[bytes]]


@dataclass
class Batch:
    """`room` admits a finished download, which bounds those held in memory."""

    min_side: int
    room: asyncio.Semaphore
    seconds_spent: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class Client:
    """Every method raises `UnusableImageError` with the reason for a URL that gives no picture."""

    def __init__(self, config: DownloadConfig, shared: Path) -> None:
        self._config = config
        self._wikimedia = SharedConnections(shared, "wikimedia", wikimedia.CONNECTIONS)
        self._connections = asyncio.Semaphore(config.connections)
        self._host = lru_cache(_HOSTS_REMEMBERED)(lambda origin: Host(connections_for(origin.host, config.per_host)))
        self._answered: deque[URL] = deque(maxlen=50)
        agent = user_agent(config.contact)
        # The proxy itself is most likely at a private address.
        self._direct, self._proxied = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2, socket_factory=guard),
                headers={"User-Agent": agent, "Accept": "image/*, */*;q=0.1", "Accept-Encoding": "identity"},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
            for guard in (None if config.allow_private else public_socket, None)
        )

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()

    async def picture(self, url: URL, batch: Batch) -> bytes:
        """On success, one place in `batch.room` is left taken, for the caller to release."""
        for _ in range(_MAX_REDIRECTS + 1):
            await self._require_permission(url, batch)
            reply = await self._ask_patiently(url, batch, lambda response: self._read_picture(response, batch))
            if isinstance(reply, bytes):
                return reply
            url = reply
        raise UnusableImageError(Reason.TOO_MANY_REDIRECTS)

    async def network_is_up(self) -> bool:
        """Whether a host that answered lately still does."""
        for origin in list(dict.fromkeys(reversed(self._answered)))[:5]:
            try:
                await self._request(origin / "robots.txt", _read_robots)
            except UnusableImageError as error:
                if error.reason in (Reason.UNREACHABLE, Reason.TIMEOUT):
                    continue
            return True
        return False

    async def _require_permission(self, url: URL, batch: Batch) -> None:
        host = self._host(url.origin())
        async with host.robots_lock:
            if time.monotonic() >= host.robots_expire:
                host.robots = await self._fetch_robots(url.origin() / "robots.txt", batch)
                has_failed = isinstance(host.robots, Reason)
                host.robots_expire = time.monotonic() + (_FAILED_ROBOTS_SECONDS if has_failed else _ROBOTS_SECONDS)
        if isinstance(host.robots, Reason):
            raise UnusableImageError(host.robots)
        if host.robots and not host.robots.can_fetch(str(url), AGENT):
            raise UnusableImageError(Reason.ROBOTS_TXT)

    async def _fetch_robots(self, url: URL, batch: Batch) -> Protego | Reason | None:
        """A missing file allows everything. One that cannot be had for now allows nothing."""
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                reply = await self._ask_patiently(url, batch, _read_robots)
                if isinstance(reply, bytes):
                    return Protego.parse(reply.decode("utf-8-sig", "replace"))
                url = reply
        except UnusableImageError as error:
            if error.reason in (*PASSING_FAILURES, Reason.PRIVATE_ADDRESS):
                return error.reason
        return None

    async def _ask_patiently(self, url: URL, batch: Batch, read: _Reader) -> bytes | URL:
        host = self._host(url.origin())
        for attempt in range(_ATTEMPTS):
            try:
                return await self._ask_in_turn(url, host, batch, read)
            except _BusyError as busy:
                host.hold_off(0.5 * 2**attempt if busy.seconds is None else busy.seconds)
                reason = busy.reason
        raise UnusableImageError(reason)

    async def _ask_in_turn(self, url: URL, host: Host, batch: Batch, read: _Reader) -> bytes | URL:
        """The host's turn comes before a connection, so that its queue holds none."""
        is_picture = read is not _read_robots
        is_wikimedias = wikimedia.is_wikimedias(str(url))
        shared = self._wikimedia.one() if is_wikimedias else nullcontext()
        async with host.turn() as waited:
            if batch.seconds_spent[url.authority] > _HOST_SECONDS * self._config.per_host:
                raise UnusableImageError(Reason.HOST_DEFERRED)
            await batch.room.acquire()
            reply: bytes | URL | None = None
            try:
                async with shared, self._connections:
                    started = time.monotonic()
                    try:
                        reply = await self._request(url, read)
                        if is_wikimedias and isinstance(reply, bytes):
                            await asyncio.sleep(started + wikimedia.least_seconds(len(reply)) - time.monotonic())
                    finally:
                        batch.seconds_spent[url.authority] += waited + time.monotonic() - started
            except UnusableImageError as error:
                host.note(failed=error.reason in PASSING_FAILURES)
                raise
            finally:
                if not (is_picture and isinstance(reply, bytes)):
                    batch.room.release()
            host.note(failed=False)
            return reply

    async def _request(self, url: URL, read: _Reader) -> bytes | URL:
        """The body, or where it has moved to."""
        try:
            async with asyncio.timeout(self._config.deadline_s), await self._get(url) as response:
                if response.status == _PROXY_WANTS_LOGIN or (response.status in (502, 504) and self._proxy(url)):
                    # That may be the proxy's own answer, which says nothing of the host or of the network.
                    raise UnusableImageError(Reason.UNREACHABLE)
                self._answered.append(url.origin())
                if response.status == 200:
                    return await read(response)
                await _drain(response)
                return _redirect_or_refuse(response)
        except TimeoutError:
            raise UnusableImageError(Reason.TIMEOUT) from None
        except (aiohttp.InvalidURL, UnicodeError):
            raise UnusableImageError(Reason.MALFORMED_URL) from None
        except aiohttp.ClientHttpProxyError:
            raise UnusableImageError(Reason.UNREACHABLE) from None
        except (aiohttp.ClientPayloadError, aiohttp.ClientResponseError):
            raise UnusableImageError(Reason.SERVER_ERROR) from None
        except (aiohttp.ClientError, OSError):
            raise UnusableImageError(Reason.UNREACHABLE) from None

    def _proxy(self, url: URL) -> str | None:
        return proxy_for(url, self._config.proxy)

    async def _get(self, url: URL) -> aiohttp.ClientResponse:
        if (proxy := self._proxy(url)) and not self._config.allow_private:
            await require_public_name(url.raw_host or "")
        return await (self._proxied if proxy else self._direct).get(url, allow_redirects=False, proxy=proxy)

    async def _read_picture(self, response: aiohttp.ClientResponse, batch: Batch) -> bytes:
        if opts_out(response.headers.getall("X-Robots-Tag", ())):
            raise UnusableImageError(Reason.OPTED_OUT)
        if (response.content_length or 0) > self._config.max_bytes:
            raise UnusableImageError(Reason.TOO_LARGE)
        body, size = bytearray(), None
        async for piece in response.content.iter_any():
            within_head = len(body) < _HEAD_BYTES
            body += piece
            if len(body) > self._config.max_bytes:
                raise UnusableImageError(Reason.TOO_LARGE)
            if size is None and within_head:
                size = peek_size(bytes(body))
                if objection := _head_objection(bytes(body[:512]), size, batch.min_side):
                    await _drain(response)
                    raise UnusableImageError(objection)
        return bytes(body)


class _BusyError(UnusableImageError):
    def __init__(self, reason: Reason, seconds: float | None) -> None:
        super().__init__(reason)
        self.seconds = seconds


def _redirect_or_refuse(response: aiohttp.ClientResponse) -> URL:
    status = response.status
    if status in (301, 302, 303, 307, 308) and (location := response.headers.get("Location")):
        if target := web_url(location, response.url):
            return target
        raise UnusableImageError(Reason.MALFORMED_URL)
    if status in (429, 503):
        reason = Reason.RATE_LIMITED if status == 429 else Reason.SERVER_ERROR
        raise _BusyError(reason, retry_after(response.headers.get("Retry-After")))
    known = {404: Reason.NOT_FOUND, 410: Reason.NOT_FOUND, 408: Reason.TIMEOUT}
    raise UnusableImageError(known.get(status, Reason.SERVER_ERROR if status >= 500 else Reason.REFUSED))


def _head_objection(head: bytes, size: tuple[int, int] | None, min_side: int) -> Reason | None:
    if size is None:
        if not head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"<", b"{")):
            return None
        return Reason.UNSUPPORTED_FORMAT if b"<svg" in head and b"<html" not in head else Reason.NOT_AN_IMAGE
    if is_too_large(head, size):
        return Reason.TOO_LARGE
    return Reason.TOO_SMALL if min(size) < min_side else None


async def _read_robots(response: aiohttp.ClientResponse) -> bytes:
    body = b""
    while len(body) < _ROBOTS_BYTES and (piece := await response.content.read(_ROBOTS_BYTES - len(body))):
        body += piece
    return body


async def _drain(response: aiohttp.ClientResponse) -> None:
    if response.content_length is not None and response.content_length <= _DRAIN_BYTES:
        await response.content.read(_DRAIN_BYTES)
