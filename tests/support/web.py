"""A site of photos on loopback, and tables of its URLs."""

import asyncio
from contextlib import contextmanager

import pandas as pd
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.pictures import NAMES, encoded, views

HANG = object()


def site_photos():
    return {
        f"/{name}-{number}.jpg": encoded(view, quality=90) for name in NAMES for number, view in enumerate(views(name))
    }


@contextmanager
def photo_site(files):
    """`files` maps paths to bytes, to a status, or to HANG until it is changed."""

    async def serve(request):
        found = files.get(request.path, 404)
        while found is HANG:
            await asyncio.sleep(0.1)
            found = files[request.path]
        return web.Response(status=found) if isinstance(found, int) else web.Response(body=found)

    with mock_web(serve) as sites:
        yield sites


def url_table(path, origin, paths, licenses=None):
    """In Fondant's columns."""
    licenses = [(licenses or {}).get(each, "by-sa") for each in paths]
    frame = pd.DataFrame({"alt_text": None, "image_url": [origin + each for each in paths], "license_type": licenses})
    frame["webpage_url"] = "https://blog.example/post"
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


def index_contents(workspace):
    """Every shard's vectors and rows, by its name."""
    [folder] = (workspace / "index").iterdir()
    vectors = {path.stem: path.read_bytes() for path in folder.glob("img_emb/*.npy")}
    return vectors | {path.stem: pd.read_parquet(path).to_json() for path in folder.glob("metadata/*.parquet")}
