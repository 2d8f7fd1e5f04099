"""Runs one of our pages' servers in a thread of its own."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web


@contextmanager
def hosted(
    application: web.Application, host: str, port: int, explain: Callable[[OSError], Exception]
) -> Iterator[int]:
    """Yields the port on which it listens. Port 0 is any that is free. `explain` says why it cannot listen.

    Nothing is logged, since an address holds a secret, and a rater's network address is personal data.
    """
    unheard = logging.Logger("unheard", logging.CRITICAL + 1)
    runner = web.AppRunner(application, access_log=None, logger=unheard, shutdown_timeout=2)

    async def start() -> None:
        await runner.setup()
        await web.TCPSite(runner, host, port, backlog=1024).start()

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
        except OSError as error:
            raise explain(error) from None
        yield runner.addresses[0][1]
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
