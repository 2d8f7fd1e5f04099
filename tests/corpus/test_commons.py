"""Wikimedia Commons, replayed on loopback. It has not been run against the real site."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.chronology import images_of
from tests.support.commands import cli, settings, status
from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.web import mediawiki
from visual_explica.corpus.web.etiquette import connections_for
from visual_explica.recipes.chronology.dating import date_picture
from visual_explica.recipes.chronology.settings import DatedCorpusConfig

pytestmark = pytest.mark.slow
POLITE = DownloadConfig(contact="https://lab.example")


class Wiki:
    """Gives `replies` in turn, and whatever is in `files`."""

    def __init__(self):
        self.replies, self.asked, self.files = [], [], {}

    async def serve(self, request):
        if request.path != "/w/api.php":
            return (
                web.Response(body=self.files[request.path]) if request.path in self.files else web.Response(status=404)
            )
        self.asked.append(dict(request.query) | {"agent": request.headers["User-Agent"], "at": time.monotonic()})
        return web.json_response(reply) if isinstance(reply := self.replies.pop(0), dict) else reply


@pytest.fixture
def wiki():
    with mock_web((wiki := Wiki()).serve) as sites:
        wiki.origin = sites.origins[0]
        yield wiki


def listed(wiki, folder, path="/wiki/Category:Old_caf%C3%A9s", download=POLITE):
    [corpus] = open_corpora(DatedCorpusConfig(paths=[wiki.origin + path]), Cache(None))
    corpus.prepare(folder, download)
    return [row for _, row in corpus.rows()]


def page(number, url="", date="1900", source="commons-desc-page", license="CC BY-SA 4.0"):
    fields = {"LicenseShortName": license, "DateTime": "2015-01-01", "Artist": '<a href="//x">A maker</a>'}
    metadata = {name: {"value": value} for name, value in fields.items()} | {
        "DateTimeOriginal": {"value": date, "source": source}
    }
    info = {"thumburl": url, "url": "https://original.example", "mime": "image/jpeg", "extmetadata": metadata}
    return {"pageid": number, "title": f"File:{number}.jpg", "index": number, "imageinfo": [info]}


def batch(*pages, following=None):
    return {"batchcomplete": True, "query": {"pages": list(pages)}} | ({"continue": following} if following else {})


def test_recorded_replies_give_each_file_once_with_its_license_credit_and_date(wiki, data, tmp_path):
    recorded = [
        json.loads((data / f"dated/commons/allimages-{name}.json").read_text()) for name in (1, 2, 3, "complete")
    ]
    wiki.replies = list(recorded)
    rows = {row.title: row for row in listed(wiki, tmp_path)}
    assert len(rows) == len({each["title"] for reply in recorded for each in reply["query"]["pages"].values()})
    for reply, request in zip(recorded, wiki.asked[1:], strict=False):
        assert {key: request[key] for key in request if key.endswith("continue")} == reply["continue"]
    assert {(each["gcmtitle"], each["maxlag"], "lab.example" in each["agent"]) for each in wiki.asked} == {
        ("Category:Old cafés", "5", True)
    }
    volcano = rows["Minchinmavida Volcano"]
    assert (volcano.license, volcano.author) == (
        "public-domain",
        "The original uploader was Elvezio at Italian Wikipedia.",
    )
    assert dict(volcano.details[0]) == {"date": "2009-03-17", "category": "Old cafés"}
    assert {row.license for row in rows.values()} == {"public-domain", "by-sa", "unknown"}
    datings = [date_picture([dict(row.details[0])], None) for row in rows.values()]
    assert [each.doubt for each in datings if each.doubt] == []
    assert {str(each.span) for each in datings} >= {"None", "1550", "1891", "1607 to 1627"}


def test_it_waits_when_asked_and_goes_on_where_it_stopped(wiki, tmp_path):
    lagging = web.json_response({"error": {"code": "maxlag"}}, headers={"Retry-After": "1"})
    later = web.Response(status=429, headers={"Retry-After": "600"})
    wiki.replies = [lagging, batch(page(2), page(1), following={"gsroffset": 2}), later, batch(page(2), page(3))]
    search = "/w/index.php?search=old+trams&title=Special:MediaSearch"
    with pytest.raises(ExplainedError, match="quota is spent until"):
        listed(wiki, tmp_path, search)
    assert wiki.asked[1]["at"] - wiki.asked[0]["at"] >= 1
    for _ in range(2):
        assert [row.title for row in listed(wiki, tmp_path, search)] == ["File:1.jpg", "File:2.jpg", "File:3.jpg"]
    assert [(each["gsrsearch"], each.get("gsroffset")) for each in wiki.asked[2:]] == [("old trams", "2")] * 2


def test_a_missing_contact_a_refusal_and_an_empty_category_are_explained(wiki, tmp_path):
    wiki.replies = [{"error": {"code": "invalidcategory", "info": "No such name."}}, {"batchcomplete": True}]
    for download, message in (
        (DownloadConfig(), "download.contact"),
        (POLITE, "No such name"),
        (POLITE, "has no files"),
    ):
        with pytest.raises(InputError, match=message):
            listed(wiki, tmp_path, download=download)


def test_wikimedia_gets_two_connections_at_most():
    assert [connections_for(host, 4) for host in ("upload.wikimedia.org", "notwikimedia.org")] == [2, 4]


def test_a_category_is_built_from_and_an_uploads_or_a_scanners_date_is_no_date(wiki, dated):
    wiki.files = {f"/{n}.jpg": (dated / f"sample/pictures/town-{n}.jpg").read_bytes() for n in range(5)}
    said = [
        {},
        {"date": "1950"},
        {"source": "file-metadata"},
        {"date": "2009 (upload date)"},
        {"license": "CC BY-ND 2.0"},
    ]
    wiki.replies = [batch(*(page(n, f"{wiki.origin}/{n}.jpg", **each) for n, each in enumerate(said)))]
    options = settings(download__contact="https://lab.example", download__allow_private=True)
    cli("build", dated, "--corpus", f"{wiki.origin}/wiki/Category:Towns", *options)
    assert (status(dated)["corpus"]["dropped"], status(dated)["exclusions"]) == ({"no_derivatives": 1}, {"no_date": 2})
    images = images_of(dated / "releases/2.0.0")
    assert (sorted(images.year_from), set(images.author), set(images.license)) == ([1900, 1950], {"A maker"}, {"by-sa"})
    assert "Nothing has changed" in cli("build", dated).out


def described(number, license="Public domain", categories=(), **fields):
    found = page(number, f"https://thumb.example/{number}", license=license)
    found["imageinfo"][0]["extmetadata"] |= {name: {"value": value} for name, value in fields.items()}
    return found | {"categories": [{"title": f"Category:{name}"} for name in categories]}


def test_a_photo_of_an_old_object_has_the_photographers_license_or_is_left_out(wiki, tmp_path):
    first_part = {"query": {"pages": [described(1, categories=["PD-old-100"])]}, "continue": {"clcontinue": "1|C"}}
    rest = batch(
        {"title": "File:1.jpg", "categories": [{"title": "Category:CC-BY-SA-3.0,2.5,2.0,1.0"}]},
        described(2, Categories="Statues|CC-BY-4.0"),
        described(3, categories=["GFDL", "PD-old"]),
        described(4, categories=["PD-old-100", "Falcons", "CC-PD-Mark"]),
        described(5, "CC BY 4.0", DeletionReason="copyvio"),
        described(6, "CC BY 4.0", NonFree="true"),
    )
    wiki.replies = [first_part, rest]
    rows = listed(wiki, tmp_path)
    assert [row.license for row in rows] == ["by-sa", "by", "conflict", "public-domain", "conflict", "conflict"]
    assert rows[0].license_url.endswith("/by-sa/3.0/")
    assert [row.fault for row in rows[4:]] == ["not_free", "not_free"]
    assert "categories" in wiki.asked[0]["prop"]


def test_a_file_that_cannot_be_scaled_costs_only_itself_and_no_original_is_fetched(tmp_path):
    files = "https://upload.example/wikipedia/commons"
    widths = {"File:big.jpg": 4000, "File:broken.tif": 4000, "File:small.jpg": 800, "File:exact.jpg": 500}

    async def serve(request):
        titles = request.query["titles"].split("|") if "titles" in request.query else list(widths)
        asked = int(request.query.get("iiurlwidth", 0))
        if asked and "File:broken.tif" in titles:
            return web.json_response({"error": {"code": "urlparamnormal", "info": "Could not normalize"}})
        pages = []
        for title in titles:
            info = page(0)["imageinfo"][0] | {"width": widths[title], "url": f"{files}/a/ab/{title[5:]}"}
            info["thumburl"] = f"{files}/{asked}px" if 0 < asked < widths[title] else info["url"]
            pages.append({"title": title, "imageinfo": [info]})
        return web.json_response(batch(*pages))

    with mock_web(serve) as sites:
        rows = listed(SimpleNamespace(origin=sites.origins[0]), tmp_path)
    assert [row.fault or row.source_url.removeprefix(files) for row in rows] == [
        "/960px", "unsupported_format", "/thumb/a/ab/small.jpg/500px-small.jpg", "/thumb/a/ab/exact.jpg/330px-exact.jpg"
    ]  # fmt: skip


def test_a_searchs_filters_are_passed_on_or_refused_by_name(wiki, tmp_path):
    search = "/w/index.php?search=tram&title=Special:MediaSearch&go=Go&type=image&filemime=jpeg&haslicense=unrestricted"
    wiki.replies = [batch(described(1))]
    listed(wiki, tmp_path, search)
    assert wiki.asked[0]["gsrsearch"] == "tram filetype:bitmap|drawing filemime:jpeg haslicense:unrestricted"
    with pytest.raises(InputError, match="the filter assessment=featured-image"):
        listed(wiki, tmp_path / "other", f"{search}&assessment=featured-image")


def test_a_slow_reply_is_followed_by_the_longer_pause_and_a_failed_backend_is_asked_again(wiki, tmp_path, monkeypatch):
    async def slowly(request, serve=wiki.serve):
        await asyncio.sleep(1.1 if not wiki.asked else 0)
        return await serve(request)

    monkeypatch.setattr(mediawiki, "SLOW_PAUSE_SECONDS", 0.8)
    wiki.replies = [{"error": {"code": "cirrussearch-backend-error", "info": "Try later."}}, batch(page(1))]
    with mock_web(slowly) as sites:
        assert len(listed(SimpleNamespace(origin=sites.origins[0]), tmp_path)) == 1
    assert wiki.asked[1]["at"] - wiki.asked[0]["at"] >= 0.8
