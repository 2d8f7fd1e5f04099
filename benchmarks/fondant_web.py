"""A web on loopback with Fondant's own mix of licenses, dead links and picture sizes. No real URL is requested."""

import asyncio
import io
import multiprocessing
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from aiohttp import web
from PIL import Image

from benchmarks.mock_web import mock_web
from benchmarks.shared import DATA

HOSTS = 64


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

    async def handle(request: web.BaseRequest) -> web.Response:
        # A median of 120 ms, with a tail past a second.
        await asyncio.sleep(min(3, random.Random(request.path).lognormvariate(-2.1, 0.8)))
        number = request.path.strip("/.jpg")
        if not number.isdigit() or (body := bodies[int(number) % len(bodies)]) is None:
            return web.Response(status=404)
        return web.Response(body=body + number.encode(), content_type="image/jpeg")  # No two are the same bytes.

    with mock_web(handle, HOSTS) as sites:
        pipe.send(sites.origins)
        pipe.recv()


@contextmanager
def fondant_web() -> Iterator[list[str]]:
    """Yields the hosts. They are served by another process, which shares the machine's cores."""
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    process = context.Process(target=_serve, args=(there,), daemon=True)
    process.start()
    try:
        yield here.recv()
    finally:
        here.send(None)
        process.join()


def write_table(path: Path, origins: list[str], rows: int) -> Path:
    sample, rng = pd.read_parquet(DATA / "fondant/rows.parquet"), random.Random(0)
    table = sample.iloc[[number % len(sample) for number in range(rows)]].reset_index(drop=True)
    table["image_url"] = [f"{rng.choice(origins)}/{number}.jpg" for number in range(rows)]
    table.to_parquet(path)
    return path
