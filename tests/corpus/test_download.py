"""Downloading, against sites on loopback."""

import asyncio
import gzip
import resource
import socket
import time
from contextlib import closing
from itertools import pairwise

import psutil
import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.commands import free_port
from tests.support.pictures import encoded, photo
from visual_explica.core.errors import ServiceError
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.corpus.web import client
from visual_explica.corpus.web.addresses import is_public
from visual_explica.pictures.records import Listing

pytestmark = pytest.mark.slow
PHOTO = encoded(photo("rocket"))


def arrivals(urls, **options):
    with closing(Fetcher(DownloadConfig(**{"allow_private": True} | options))) as fetcher:
        for number, outcome in fetcher.fetch({n: Listing("by", source_url=url) for n, url in enumerate(urls)}, 256):
            yield urls[number], "ok" if outcome == PHOTO else outcome


def fetch(urls, **options):
    return dict(arrivals(urls, **options))


async def endless(request, head, piece, pause):
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(head)
    for _ in range(10_000):
        await asyncio.sleep(pause)
        await response.write(piece)
    return response


def moved(to):
    return web.Response(status=302, headers={"Location": to})


async def varied_site(request):
    assert request.headers["User-Agent"].startswith("visual-explica/")
    match request.path[1:]:
        case "robots.txt":
            return web.Response(text="User-agent: other\nDisallow: /\n\nUser-agent: *\nDisallow: /*secret")
        case "drip":
            return await endless(request, PHOTO[:2000], b"x", 0.05)
        case "flood":
            return await endless(request, PHOTO, bytes(100_000), 0)
        case "icon":  # It would time out if it were read past its header.
            return await endless(request, encoded(photo("rocket").resize((64, 64)))[:900], b"x", 0.05)
        case "bomb":
            return web.Response(body=gzip.compress(PHOTO + bytes(5_000_000)), headers={"Content-Encoding": "gzip"})
        case "tagged":
            return web.Response(body=PHOTO, headers={"X-Robots-Tag": request.query["tag"]})
        case "to":
            return moved(request.query["target"])
        case "loop":
            return moved("/loop")
        case "page":
            return web.Response(body=b"\n<!doctype html><html>Sorry", content_type="image/jpeg")
        case status if status.isdigit():
            return web.Response(status=int(status))
    return web.Response(body=PHOTO, content_type="text/plain")


def test_every_url_gets_its_reason():
    paths = {
        "a photo é.jpg": "ok", "to?target=/moved": "ok", "tagged?tag=otherbot: noindex": "ok",
        "tagged?tag=max-image-preview:none": "ok", "tagged?tag=nofollow, NoAI": "opted_out",
        "tagged?tag=visual-explica: noimageindex": "opted_out", "my/secret.jpg": "robots_txt",
        "to?target=/sec%2572et": "robots_txt", "to?target=file:///photo.jpg": "malformed_url",
        "loop": "too_many_redirects", "drip": "timeout", "flood": "too_large", "bomb": "too_large", "icon": "too_small",
        "page": "not_an_image", "404": "not_found", "403": "refused", "500": "server_error",
    }  # fmt: skip
    with mock_web(varied_site) as sites:
        expected = {f"{sites.origins[0]}/{path}": reason for path, reason in paths.items()}
        expected |= dict.fromkeys(["file:///photo.jpg", "/relative.png", "http://", "http://[bad", ""], "malformed_url")
        expected[f"http://127.0.0.1:{free_port()}/photo.jpg"] = "unreachable"
        assert fetch(list(expected), deadline_s=3, max_bytes=1_000_000) == expected
    assert sites.requests["/robots.txt"] == 1
    assert not any("secret" in path for path in sites.requests)


def test_our_own_loopback_server_is_not_reached_unless_allowed():
    with mock_web(varied_site) as sites:
        urls = [
            f"{sites.origins[0].replace('127.0.0.1', host)}/a.jpg"
            for host in ("127.0.0.1", "localhost", "[::ffff:127.0.0.1]")
        ]
        assert set(fetch(urls, allow_private=False).values()) == {"private_address"}
    assert not sites.requests


def test_a_redirect_is_held_to_the_same_guard(monkeypatch):
    """Two loopback sites, of which the guard is made to take the first for a public one."""
    with mock_web(varied_site, 2) as sites:
        outside, inside = sites.origins
        guarded = client.public_socket

        def with_one_public_site(info):
            return socket.socket(*info[:3]) if outside.endswith(f":{info[4][1]}") else guarded(info)

        monkeypatch.setattr(client, "public_socket", with_one_public_site)
        outcomes = fetch([f"{outside}/a.jpg", f"{outside}/to?target={inside}/b.jpg"], allow_private=False)
    assert sorted(outcomes.values()) == ["ok", "private_address"]
    assert inside.removeprefix("http://") not in sites.peak


def test_addresses_are_classified_without_any_request():
    assert not any(
        map(is_public, ["10.1.2.3", "169.254.1.1", "100.64.0.1", "0.0.0.0", "fe80::1%lo", "64:ff9b::7f00:1"])
    )
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))


def test_a_busy_host_is_waited_for_and_one_that_wants_an_hour_is_left_for_later():
    times = []

    async def busy(request):
        if request.path == "/robots.txt":
            return web.Response(status=404)
        if request.path == "/hour":
            return web.Response(status=503, headers={"Retry-After": "3600"})
        times.append(time.monotonic())
        return web.Response(status=429, headers={"Retry-After": "1"}) if len(times) < 3 else web.Response(body=PHOTO)

    with mock_web(busy, 2) as sites:
        urls = [f"{sites.origins[0]}/soon", f"{sites.origins[1]}/hour"]
        assert fetch(urls) == dict(zip(urls, ["ok", "host_deferred"], strict=True))
    assert all(later - earlier >= 1 for earlier, later in pairwise(times))
    assert sites.requests["/hour"] == 1


def test_a_stuck_host_keeps_to_its_limit_holds_up_no_other_and_is_given_up():
    async def one_stuck(request):
        if request.path.startswith("/stuck"):
            await asyncio.sleep(60)
        return web.Response(body=PHOTO)

    with mock_web(one_stuck, 2) as sites:
        urls = [
            f"{origin}/{name}{n}"
            for origin, name in zip(sites.origins, ("stuck", "fine"), strict=True)
            for n in range(30)
        ]
        outcomes = [outcome for _, outcome in arrivals(urls, connections=6, per_host=4, deadline_s=2)]
    assert outcomes[:30] == ["ok"] * 30
    assert set(outcomes[30:]) == {"timeout", "host_deferred"}
    assert sum(count for path, count in sites.requests.items() if "stuck" in path) <= 12


def test_no_host_gets_more_than_its_limit_at_once():
    async def slow(_request):
        await asyncio.sleep(0.05)
        return web.Response(body=PHOTO)

    with mock_web(slow, 2) as sites:
        fetch([f"{origin}/{n}" for origin in sites.origins for n in range(20)], per_host=3)
    assert list(sites.peak.values()) == [3, 3]


def test_an_outage_that_begins_after_robots_txt_is_noticed_too():
    with closing(Fetcher(DownloadConfig(allow_private=True))) as fetcher:
        with mock_web(varied_site) as sites:
            listings = {number: Listing("by", source_url=f"{sites.origins[0]}/{number}") for number in range(600, 700)}
            list(fetcher.fetch({0: Listing("by", source_url=f"{sites.origins[0]}/a.jpg")}))
        with pytest.raises(ServiceError, match="network seems to be down"):
            list(fetcher.fetch(listings))


def test_an_outage_is_told_from_dead_hosts():
    dead = [f"http://127.0.0.1:{free_port()}/{n}.jpg" for n in range(12)]
    with pytest.raises(ServiceError, match="network seems to be down"):
        fetch(dead)
    with mock_web(varied_site) as sites:
        assert sorted(set(fetch([*dead, f"{sites.origins[0]}/a.jpg"]).values())) == ["ok", "unreachable"]


def test_a_low_limit_on_open_files_makes_no_host_unreachable():
    async def slow(request):
        await asyncio.sleep(0.2)
        return web.Response(body=PHOTO)

    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with mock_web(slow, 30) as sites:
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 20, before[1]))
        try:
            outcomes = fetch([f"{origin}/{number}.jpg" for origin in sites.origins for number in range(4)])
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert set(outcomes.values()) == {"ok"}


@pytest.mark.parametrize("from_environment", [False, True])
def test_a_proxy_is_used_and_is_never_asked_for_a_private_address(monkeypatch, from_environment):
    """The proxy answers by itself, so none of these hosts is contacted."""
    monkeypatch.setattr(client, "public_socket", lambda _: pytest.fail("a direct connection was tried"))
    with mock_web(varied_site) as proxy:
        monkeypatch.setenv("http_proxy", proxy.origins[0])
        private = ["127.0.0.1:9", "[::1]:9", "localhost:9", "127.1:9", "wiki", "printer.local"]
        expected = {f"http://{host}/a.jpg": "private_address" for host in private}
        expected |= {
            "http://93.184.216.34/a.jpg": "ok",
            "http://93.184.216.34/to?target=http://127.0.0.1:9/": "private_address",
        }
        setting = "environment" if from_environment else proxy.origins[0]
        assert fetch(list(expected), allow_private=False, proxy=setting) == expected
    assert list(proxy.peak) == ["93.184.216.34"]


def test_a_proxy_that_wants_a_login_marks_nothing_dead():
    async def refuse(_request):
        return web.Response(status=407)

    with mock_web(refuse) as proxy, pytest.raises(ServiceError, match=r"Check download\.proxy"):
        fetch([f"http://127.0.0.1:9/{number}.jpg" for number in range(9)], proxy=proxy.origins[0])
