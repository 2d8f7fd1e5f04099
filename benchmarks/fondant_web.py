"""A web on loopback with Fondant's own paths, skew of hosts, licenses, dead links and sizes."""

import asyncio
import io
import multiprocessing
import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from aiohttp import web
from PIL import Image

from benchmarks.mock_web import mock_web
from benchmarks.shared import DATA


def host_and_path(url: str) -> tuple[str, str]:
    """Of malformed URLs too."""
    host, _, path = url.partition("//")[2].partition("/")
    return host, path


def _hosts() -> np.ndarray:
    """Each sample row's, as a number."""
    urls = pd.read_parquet(DATA / "fondant/rows.parquet").image_url
    return np.unique([host_and_path(url)[0] for url in urls], return_inverse=True)[1]


def _bodies() -> list[bytes | None]:
    """For each of the 1,000 sample rows, a photo at that row's size, or None if its download failed."""
    photos, bodies = sorted((DATA / "more-photos/images").iterdir()), []
    for row in pd.read_csv(DATA / "fondant/outcomes.csv").itertuples():
        buffer = io.BytesIO()
        if row.downloaded:
            Image.open(photos[row.row]).resize((int(row.width), int(row.height))).save(buffer, "JPEG", quality=85)
        bodies.append(buffer.getvalue() or None)
    return bodies


def _serve(pipe) -> None:
    bodies = _bodies()
    open_seconds = Counter()

    async def handle(request: web.BaseRequest) -> web.Response:
        number = request.path.split("/")[1]
        chance = random.Random(request.host + number)
        # A median of 120 ms, with a tail past a second.
        delay = min(3, chance.lognormvariate(-2.1, 0.8))
        open_seconds[request.host] += delay
        await asyncio.sleep(delay)
        if not number.isdigit() or (body := bodies[int(number) % len(bodies)]) is None:
            return web.Response(status=404)
        return web.Response(body=body + number.encode(), content_type="image/jpeg")  # No two are the same bytes.

    with mock_web(handle, _hosts().max() + 1) as sites:
        pipe.send(sites.origins)
        while pipe.recv():
            pipe.send(max(open_seconds.values(), default=0))
            open_seconds.clear()


@contextmanager
def fondant_web() -> Iterator[list[str]]:
    """Yields the hosts. They are served by another process, which shares the machine's cores."""
    with timed_fondant_web() as (origins, _):
        yield origins


@contextmanager
def timed_fondant_web() -> Iterator[tuple[list[str], Callable[[], float]]]:
    """Also yields a function that sums the busiest host's delays since it was last called."""
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    process = context.Process(target=_serve, args=(there,), daemon=True)
    process.start()

    def busiest_hosts_seconds() -> float:
        here.send(True)
        return here.recv()

    try:
        yield here.recv(), busiest_hosts_seconds
    finally:
        here.send(False)
        process.join()


def write_table(path: Path, origins: list[str], rows: int) -> Path:
    """The sample again and again. Each row's number comes before its path, which is cut to what a server takes."""
    sample, hosts = pd.read_parquet(DATA / "fondant/rows.parquet"), _hosts()
    table = sample.iloc[[number % len(sample) for number in range(rows)]].reset_index(drop=True)
    table["image_url"] = [
        f"{origins[hosts[number % len(hosts)]]}/{number}/{host_and_path(url)[1].replace('../', '')[:2000]}"
        for number, url in enumerate(table.image_url)
    ]
    table.to_parquet(path)
    return path
