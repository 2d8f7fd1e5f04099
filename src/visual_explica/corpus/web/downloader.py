"""Runs batches of downloads in the background, for callers that embed what has arrived meanwhile."""

import asyncio
import queue
import sys
import threading
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from yarl import URL

from visual_explica.core.errors import ServiceError
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web.client import Batch, Client
from visual_explica.pictures.decoder import UnusableImageError

T = TypeVar("T")

# Fewer unreachable URLs than this are no evidence about the network.
_MIN_OUTAGE = 5
_OUTAGE_SHARE = 0.5
# A socket stays open for a moment after its request, in case its host is asked again.
_SOCKETS_PER_CONNECTION = 32


class Downloader:
    """Batches from several threads share one client, and so each host's limits."""

    def __init__(self, config: DownloadConfig, shared: Path) -> None:
        self._config = config
        _allow_open_files(config.connections * _SOCKETS_PER_CONNECTION)
        self._loop = asyncio.new_event_loop()
        # Name lookups run in threads, and those of dead domains can take seconds each.
        self._loop.set_default_executor(ThreadPoolExecutor(config.connections))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._wait(self._make_client(shared))

    def close(self) -> None:
        """Batches still running end with an error, so that an interrupted run does not wait for them."""
        self._wait(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def download(
        self, urls: Mapping[int, URL], min_side: int, *, expect_dead: bool
    ) -> Iterator[tuple[int, bytes | Reason]]:
        """Yields each URL's key and outcome, as they arrive.

        Ends with a `ServiceError` if the network is down, so keep the failures only once it has ended well.
        """
        batch = Batch(min_side, asyncio.Semaphore(self._config.connections))
        results: queue.SimpleQueue[tuple[int, bytes | Reason] | None] = queue.SimpleQueue()
        running = asyncio.run_coroutine_threadsafe(self._fetch_all(urls, batch, results), self._loop)
        running.add_done_callback(lambda _: results.put(None))
        unreachable = 0
        try:
            while result := results.get():
                if isinstance(result[1], bytes):
                    self._loop.call_soon_threadsafe(batch.room.release)
                unreachable += result[1] in (Reason.UNREACHABLE, Reason.TIMEOUT, Reason.HOST_DEFERRED)
                yield result
            running.result()
        finally:
            running.cancel()
        suspicious = not expect_dead and unreachable >= max(_MIN_OUTAGE, _OUTAGE_SHARE * len(urls))
        if suspicious and not self._wait(self._client.network_is_up()):
            proxy = (
                "Check download.proxy and its login." if self._config.proxy else "Behind a proxy, set download.proxy."
            )
            raise ServiceError(
                f"The network seems to be down: {unreachable:,} of {len(urls):,} URLs could not be reached, and no "
                f"host answers. None has been marked dead. Run this again when it is back. {proxy}"
            )

    async def _make_client(self, shared: Path) -> Client:
        return Client(self._config, shared)

    async def _shut_down(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._client.close()

    async def _fetch_all(self, urls: Mapping[int, URL], batch: Batch, results: queue.SimpleQueue[Any]) -> None:
        async def fetch(key: int, url: URL) -> None:
            try:
                results.put((key, await self._client.picture(url, batch)))
            except UnusableImageError as error:
                results.put((key, error.reason))

        async with asyncio.TaskGroup() as group:
            for key, url in urls.items():
                group.create_task(fetch(key, url))

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _allow_open_files(count: int) -> None:
    """The usual soft limit is 256 or 1,024, past which every host would seem unreachable."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError):  # macOS has a ceiling below its hard limit.
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard >= 0 else count, hard))
