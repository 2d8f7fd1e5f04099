"""Web sites on loopback addresses, for tests and benchmarks."""

import asyncio
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@dataclass
class Sites:
    """`peak` is the most requests that each site has had open at once."""

    origins: list[str] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)
    peak: Counter[str] = field(default_factory=Counter)


@contextmanager
def mock_web(handler: Handler, count: int = 1) -> Iterator[Sites]:
    """Each site has a port of its own, which makes it a host of its own to a crawler."""
    sites, open_now, loop = Sites(), Counter(), asyncio.new_event_loop()

    async def counted(request: web.BaseRequest) -> web.StreamResponse:
        sites.requests[request.path] += 1
        open_now[request.host] += 1
        sites.peak[request.host] = max(sites.peak[request.host], open_now[request.host])
        try:
            return await handler(request)
        finally:
            open_now[request.host] -= 1

    async def start() -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(counted, access_log=None, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        for _ in range(count):
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return runner

    threading.Thread(target=loop.run_forever, daemon=True).start()
    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    sites.origins = [f"http://127.0.0.1:{port}" for _, port in runner.addresses]
    try:
        yield sites
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
