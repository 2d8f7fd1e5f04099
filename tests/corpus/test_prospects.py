"""Asking for less: URLs that are put off, and Wikimedia's rules. Its hosts are played by a proxy on loopback."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.commands import cli
from tests.support.pictures import encoded, photo
from tests.support.web import photo_site, site_photos, url_table
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.web.prospects import is_unlikely, url_to_fetch
from visual_explica.pictures.records import Listing

WIKIMEDIA = "http://upload.wikimedia.org"


def thumbnail(name, width):
    return f"/wikipedia/commons/thumb/a/ab/{name}/{width}px-{name}"


@pytest.mark.parametrize(
    ("path", "unlikely"),
    [
        *((each, True) for each in ("/a.SVG", "/a.gif?v=2", "/a-150x150.jpg", "/a_1024x90.png", "/t/120px-a.jpg")),
        *((each, True) for each in ("/a?w=80", "/a?x=1&resize=640%2C135", "/themes/x/a.jpg", thumbnail("Pin.png", 20))),
        *((each, False) for each in ("/a-300x256.jpg", "/jeep-4x4.jpg", "/a_16x9.jpg", "/f3a12x45b.jpg", "/a?w=0")),
        *((each, False) for each in ("/a?s=12ab", "/lexicon/a.jpg", "/a.jpg?from=b.gif", thumbnail("Cat.JPG", 20))),
    ],
)
def test_a_url_may_say_that_it_is_an_icon(path, unlikely):
    assert is_unlikely(f"https://icons.example{path}", 256) is unlikely


@pytest.mark.parametrize(
    ("width", "min_side", "asked"),
    [(220, 256, 500), (800, 256, 500), (960, 256, 960), (1024, 256, 960), (50, 400, 960)],
)
def test_a_thumbnail_is_asked_for_at_an_allowed_width(width, min_side, asked):
    name = "A_220px-wide_cat.jpg"
    assert url_to_fetch(WIKIMEDIA + thumbnail(name, width), min_side) == WIKIMEDIA + thumbnail(name, asked)


def test_unlikely_rows_are_put_off_and_come_last_when_they_are_asked_for(index, tmp_path):
    paths = ["/a-50x50.jpg", "/b.jpg", "/icons/c.jpg", "/d.jpg"]
    with photo_site(dict(zip(paths, site_photos().values(), strict=False))) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], [*paths, "/e.gif"], {"/e.gif": "by-nd"})
        counts = index(table)
        assert (counts["indexed"], counts["dropped"]) == (2, {"put_off": 2, "no_derivatives": 1})
        assert "corpus.fetch_unlikely=true" in cli("index", tmp_path / "ws").out
        assert index(corpus__fetch_unlikely=True)["indexed"] == 4
        assert [sites.requests[path] for path in paths] == [1] * 4

        sites.requests.clear()
        index(url_table(table, sites.origins[0], paths), compute__shard_rows=1, corpus__usable=1)
    assert set([path for path in sites.requests if path != "/robots.txt"][:2]) == {"/b.jpg", "/d.jpg"}


def test_wikimedia_waits_for_a_contact_and_a_thumbnails_license_holds_at_every_width(index, tmp_path):
    files = dict(zip([thumbnail("Cat.jpg", 500), thumbnail("Dog.jpg", 500)], site_photos().values(), strict=False))
    paths = [thumbnail("Cat.jpg", 220), thumbnail("Dog.jpg", 220), thumbnail("Dog.jpg", 180)]
    with photo_site(files) as proxy:
        table = url_table(tmp_path / "t.csv", WIKIMEDIA, paths, {paths[2]: "by-nd"})
        assert index(table, download__proxy=proxy.origins[0])["dropped"] == {"needs_contact": 2, "no_derivatives": 1}
        assert not proxy.requests
        assert index(download__contact="https://lab.example")["dropped"] == {"license_conflict": 1, "no_derivatives": 1}
    assert [hit["source"] for hit in cli("search", tmp_path / "ws", "a").lines] == [
        WIKIMEDIA + thumbnail("Cat.jpg", 500)
    ]


@pytest.mark.slow
def test_all_workers_together_make_two_requests_at_once_to_wikimedia(tmp_path):
    picture = encoded(photo("rocket"))

    async def serve(request):
        await asyncio.sleep(0.1)
        return web.Response(body=picture)

    def work(_):
        with closing(Fetcher(DownloadConfig(allow_private=True, proxy=proxy.origins[0]), tmp_path)) as fetcher:
            return dict(fetcher.fetch({n: Listing("by", source_url=f"{WIKIMEDIA}/{n}.jpg") for n in range(4)}))

    with mock_web(serve) as proxy, ThreadPoolExecutor() as workers:
        assert list(workers.map(work, range(3))) == [dict.fromkeys(range(4), picture)] * 3
    assert list(proxy.peak.values()) == [2]
