"""What a host has asked of its visitors."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from protego import Protego

from visual_explica.core.reasons import Reason
from visual_explica.corpus.web import wikimedia
from visual_explica.pictures.decoder import UnusableImageError

AGENT = "visual-explica"

_OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_DIRECTIVES_WITH_VALUES = {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
# A host that wants a longer wait has its rows put off to a later run.
_MAX_WAIT_SECONDS = 30
# After this many failures in a row, the host is left alone for a while.
_MAX_FAILURES = 8
_REST_SECONDS = 120
_POLL_SECONDS = 0.05


class Host:
    """One host's robots.txt, its share of the connections, and when it may next be asked."""

    def __init__(self, connections: int) -> None:
        self.robots: Protego | Reason | None = None
        self.robots_expire = 0.0
        self.robots_lock = asyncio.Lock()
        self._slots = asyncio.Semaphore(connections)
        self._not_before = 0.0
        self._failures = 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Yields the seconds for which the host made this connection wait."""
        async with self._slots:
            queued = time.monotonic()
            while (wait := self._not_before - time.monotonic()) > 0:
                if wait > _MAX_WAIT_SECONDS:
                    raise UnusableImageError(Reason.HOST_DEFERRED)
                await asyncio.sleep(wait)
            if isinstance(self.robots, Protego):
                self.hold_off(self.robots.crawl_delay(AGENT) or 0)
            yield time.monotonic() - queued

    def hold_off(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def note(self, *, failed: bool) -> None:
        self._failures = self._failures + 1 if failed else 0
        if self._failures >= _MAX_FAILURES:
            self.hold_off(_REST_SECONDS)


class SharedConnections:
    """A few for all the processes that share a folder. Each is a lock, so a killed process gives its own back."""

    def __init__(self, folder: Path, name: str, count: int) -> None:
        self._locks = [FileLock(folder / f".{name}-{number}.lock", blocking=False) for number in range(count)]

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        while not (lock := self._take()):
            await asyncio.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    def _take(self) -> FileLock | None:
        for lock in (each for each in self._locks if not each.is_locked):
            with suppress(Timeout):
                lock.acquire()
                return lock
        return None


def user_agent(contact: str | None) -> str:
    purpose = "builds a research benchmark from openly licensed pictures"
    return f"{AGENT}/{version('visual-explica')} ({purpose}{f'; {contact}' if contact else ''})"


def connections_for(host: str, setting: int) -> int:
    return min(setting, wikimedia.CONNECTIONS) if wikimedia.is_wikimedias(f"https://{host}") else setting


def opts_out(headers: Iterable[str]) -> bool:
    """Reads X-Robots-Tag. Directives after "name:" are for that crawler alone."""
    for header in headers:
        audience = AGENT
        for part in header.lower().split(","):
            name, colon, rest = (each.strip() for each in part.partition(":"))
            if colon and " " not in name and name not in _DIRECTIVES_WITH_VALUES:
                audience, name = name, rest
            if audience in (AGENT, "*") and _OPT_OUTS.intersection(name.split()):
                return True
    return False
