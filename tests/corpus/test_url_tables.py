"""From a table of URLs to an index, and on to a release."""

import asyncio
import io
import re
import shutil
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from aiohttp import web
from PIL import Image

from benchmarks.drawings import write_on
from benchmarks.mock_web import mock_web
from benchmarks.peers import img2dataset
from tests.support.commands import FROM_LOOPBACK, cli, free_port, settings, status
from tests.support.pictures import encoded, photo, write_csv
from tests.support.web import photo_site, site_photos, url_table
from tests.support.workspaces import COFFEE, SENTENCES, log_answers, open_offers, pair_rows
from visual_explica.core.cache import Cache
from visual_explica.core.files import file_sha256, sha256
from visual_explica.core.settings import CorpusConfig, DownloadConfig
from visual_explica.corpus import table_copy
from visual_explica.corpus.kinds.url_table import UrlTable
from visual_explica.corpus.sampling import rank_stride
from visual_explica.corpus.web.addresses import web_url
from visual_explica.index import goal
from visual_explica.pictures.decoder import embedded_credits
from visual_explica.search.encoders import Encoder


def test_fondants_own_rows_are_read_without_any_request(data):
    table = UrlTable(str(data / "fondant/rows.parquet"), CorpusConfig(), Cache(None))
    listings = [listing for _, listing in table.rows(lambda _: True)]
    assert table.count_rows() == len(listings) == 1000
    assert sum(listing.license.endswith("-nd") for listing in listings) == pytest.approx(270, abs=10)
    assert sum(web_url(listing.source_url) is not None for listing in listings) > 950
    assert all(listing.webpage_url and listing.path is None for listing in listings)


@pytest.mark.parametrize("total", [1, 2, 1000, 25_000])
def test_any_limit_takes_rows_from_all_over_the_table(total):
    ranks = np.arange(total) * rank_stride(total) % total
    assert sorted(ranks) == list(range(total))
    assert np.diff(np.flatnonzero(ranks < 100), prepend=0).max() <= max(1, 3 * total / 100)


def test_every_row_is_indexed_or_has_a_reason_and_only_passing_failures_are_retried(index, tmp_path, monkeypatch):
    card = write_on(Image.new("RGB", (500, 374), "#eeeeee"), "This photo is no longer available")
    rocket = encoded(photo("rocket"))
    files = {
        "/a.jpg": rocket, "/nd.jpg": encoded(photo("china")), "/card.png": encoded(card, "PNG"), "/later.jpg": 500,
        "/icon.png": encoded(card.reduce(4), "PNG"), "/cut.jpg": rocket[:9000], "/copy.jpg": rocket,
    }  # fmt: skip
    embedded, real = [], Encoder.embed_pixels
    monkeypatch.setattr(Encoder, "embed_pixels", lambda self, pixels: embedded.extend(pixels) or real(self, pixels))
    with photo_site(files) as sites:
        paths = [*files, "/gone.jpg", "/unlicensed.jpg"]
        table = url_table(
            tmp_path / "t.csv", sites.origins[0], paths, {"/nd.jpg": "by-nd", "/unlicensed.jpg": "see site"}
        )
        counts = index(table)
        reasons = ["no_derivatives", "placeholder", "server_error", "too_small", "damaged", "duplicate", "not_found"]
        assert (counts["rows"], counts["indexed"]) == (9, 1)
        assert counts["dropped"] == dict.fromkeys([*reasons, "unknown_license"], 1)
        assert not {"/nd.jpg", "/unlicensed.jpg"} & sites.requests.keys()

        sites.requests.clear()
        files["/later.jpg"] = rocket
        counts = index(corpus__allow_no_derivatives=True)
    assert sites.requests.keys() == {"/robots.txt", "/later.jpg", "/nd.jpg"}
    assert (counts["rows"], counts["indexed"], counts["dropped"]["duplicate"], counts["retryable"]) == (9, 2, 2, 0)
    assert len(embedded) == 2
    assert index(corpus__allow_no_derivatives=False)["indexed"] == 1
    assert not (tmp_path / "ws/images/sources").exists()


def test_raising_the_limit_fetches_only_the_new_rows_and_a_partial_index_is_searchable(index, tmp_path):
    files = site_photos()
    with photo_site(files) as sites:
        for part, paths in enumerate((list(files)[:10], list(files)[10:])):
            url_table(tmp_path / f"tables/part-{part}.parquet", sites.origins[0], paths)
        counts = index(f"file://{tmp_path}/tables", corpus__limit=7, compute__shard_rows=5)
        assert (counts["indexed"], counts["beyond_limit"]) == (7, 17)
        hits = cli("search", tmp_path / "ws", "anything").lines
        assert {hit["source"].removeprefix(sites.origins[0]) for hit in hits} == sites.requests.keys() - {"/robots.txt"}
        assert index(corpus__limit="")["indexed"] == 24
        assert Counter(sites.requests[path] for path in files) == {1: 24}

        next((tmp_path / "ws/index").glob("*/metadata/*.parquet")).unlink()
        assert index()["indexed"] == 24


def test_an_outage_marks_nothing_dead(index, tmp_path):
    table = url_table(tmp_path / "t.parquet", f"http://127.0.0.1:{free_port()}", [f"/{n}.jpg" for n in range(20)])
    assert "network seems to be down" in index(table, expect=1)
    assert status(tmp_path / "ws")["corpus"]["rows"] == 0


def test_other_columns_can_be_named_and_a_table_can_be_on_s3(index, tmp_path, s3):
    with photo_site(site_photos()) as sites:
        rows = [("link", "rights"), (f"{sites.origins[0]}/rocket-0.jpg", "CC0")]
        s3.put(str(write_csv(tmp_path / "t.csv", rows, delimiter=";")), "bucket/tables/t.csv")
        assert "corpus.url_column" in index("s3://bucket/tables", expect=2)
        assert "no column 'rigths'" in index(corpus__url_column="link", corpus__license_column="rigths", expect=2)
        assert index(corpus__license_column="rights")["indexed"] == 1


def test_a_table_is_streamed_once_and_a_remote_one_that_has_changed_is_not_mixed_in(index, tmp_path):
    with photo_site(files := site_photos()) as sites:
        url_table(tmp_path / "t.parquet", sites.origins[0], list(files)[:3])
        index(f"file://{tmp_path}/t.parquet", corpus__limit=1)
        (tmp_path / "t.parquet").unlink()
        assert index(corpus__limit=2)["indexed"] == 2
        url_table(tmp_path / "t.parquet", sites.origins[0], list(files)[:5])
        [copy] = tmp_path.glob("ws/index/*/outcomes/*/table")
        next(copy.iterdir()).write_bytes(b"cut")
        assert f"Delete {copy}" in index(corpus__limit=3, expect=2)
        shutil.rmtree(copy)
        assert "had 3 rows" in index(expect=2)


def test_a_tables_copy_gives_any_ranks_across_files_with_other_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(table_copy, "_FILE_BYTES", 20_000)
    monkeypatch.setattr(table_copy, "_GROUP_ROWS", 50)
    url_table(tmp_path / "t/a.parquet", "http://a", [f"/{n}" for n in range(1500)])
    pd.DataFrame({"URL": [f"http://b/{n}" for n in range(500)], "licence": "cc0"}).to_parquet(tmp_path / "t/b.parquet")
    (table := UrlTable(str(tmp_path / "t"), CorpusConfig(), Cache(None))).prepare(tmp_path, DownloadConfig())
    every = {number * rank_stride(2000) % 2000: row for number, row in table.rows()}
    for ranks in (range(7), range(300, 2000), [5, 1999]):
        assert dict(table.by_rank(np.isin(np.arange(2000), ranks))) == {rank: every[rank] for rank in ranks}


def test_fetching_ends_at_a_number_of_pictures_or_of_hours_and_says_how_it_goes(index, tmp_path, monkeypatch):
    monkeypatch.setattr(goal, "_FIRST_SHARDS", 1)
    monkeypatch.setattr(goal, "_GROWTH", 1)
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], [*files, *(f"/gone-{n}.jpg" for n in range(24))])
        counts = index(table, corpus__usable=5, compute__shard_rows=2)
        assert 5 <= counts["indexed"] <= 8
        assert (counts["goal"], counts["rows"] + counts["beyond_limit"]) == ("corpus.usable", 48)
        assert "--set corpus.usable=" in cli("status", tmp_path / "ws").out
        assert index(corpus__usable="", corpus__hours=1e-9) == counts | {"goal": "corpus.hours"}
        said = cli("index", tmp_path / "ws", *settings(corpus__hours=1)).err
    assert re.search(r"\d usable pictures, [\d,]+ an hour, about \d+ min left", said)
    counts = status(tmp_path / "ws")["corpus"]
    assert (counts["indexed"], counts["goal"], counts["beyond_limit"]) == (24, None, 0)
    assert {sites.requests[path] for path in files} == {1}


def test_a_table_that_has_changed_is_said_to_be_fetched_afresh(index, tmp_path):
    with photo_site(files := site_photos()) as sites:
        index(table := url_table(tmp_path / "t.csv", sites.origins[0], list(files)[:2]))
        url_table(table, sites.origins[0], list(files)[:3])
        assert ["has changed" in cli("index", tmp_path / "ws").err for _ in range(2)] == [True, False]


def test_a_run_says_how_many_sentences_have_a_good_hit(workspace, tmp_path):
    files = {path: data for path, data in site_photos().items() if path in ("/rocket-0.jpg", "/coffee-0.jpg")}
    with photo_site(files) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        options = [*FROM_LOOPBACK, *settings(review__threshold=0.05)]
        assert "2 of 6 sentences have a good hit" in cli("index", workspace, "--corpus", table, *options).err


def test_an_encoder_that_fails_does_not_leave_other_shards_waiting_for_its_hosts(index, tmp_path, monkeypatch):
    monkeypatch.delattr(Encoder, "embed_pixels")
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.parquet", sites.origins[0], list(files))
        small = {"compute__shard_rows": 12, "download__connections": 2, "encoder__batch_size": 1}
        assert "These shards failed" in index(table, **small, expect=1)


@pytest.mark.parametrize("form", ["files", "webdataset"])
def test_img2datasets_output_is_indexed_without_the_web(index, tmp_path, form, peers):
    files = site_photos()
    with photo_site(files) as sites:
        table = url_table(
            tmp_path / "t.parquet", sites.origins[0], [*list(files)[:4], "/gone.jpg"], {"/astronaut-1.jpg": "by-nd"}
        )
        img2dataset(table, tmp_path / "out", output_format=form, resize_mode="no", processes_count=1)
    counts = index(tmp_path / "out")
    assert (counts["indexed"], counts["dropped"]) == (3, {"no_derivatives": 1, "not_downloaded": 1})


def test_a_picture_whose_rows_disagree_on_its_license_is_left_out_and_named(index, tmp_path):
    files = dict(list(site_photos().items())[:5])
    (a, b, c, d, e), nd = files, "https://creativecommons.org/licenses/by-nd/4.0/"
    files["/copy.jpg"] = files[c]
    with photo_site(files) as sites:
        rows = [
            (a, "by", nd),
            (b, "by", ""),
            (b, "by-nd", ""),
            (c, "by", ""),
            ("/copy.jpg", "by-nc", ""),
            (d, "by", ""),
        ]
        rows += [(e, "by", "", "a cell too many")]
        rows = [(sites.origins[0] + path, *rest) for path, *rest in rows]
        write_csv(tmp_path / "tables/t.csv", [("url", "license", "license_url"), *rows])
        (tmp_path / "tables/._t.csv").write_bytes(b"\0\5\26\7\xff")
        counts = index(tmp_path / "tables", corpus__allow_unknown_licenses=True)
    assert counts["dropped"] == {"license_conflict": 4, "malformed_row": 1, "no_derivatives": 1}
    assert [hit["source"] for hit in cli("search", tmp_path / "ws", "anything").lines] == [sites.origins[0] + d]
    named = (tmp_path / "ws/left-out.txt").read_text()
    assert all(
        part in named for part in (f"{a} is left out (license_conflict: 'by' and '{nd}')", b, "by-nc in", "row 8")
    )


def test_a_table_corrected_after_a_pick_corrects_the_release(workspace, tmp_path):
    with photo_site(files := site_photos()) as sites:
        shutil.rmtree(workspace / "images")
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        cli("build", workspace, "--corpus", table, *FROM_LOOPBACK)
        picks = log_answers(workspace, dict.fromkeys(SENTENCES, 0))
        withdrawn = next(path for path, data in files.items() if sha256(data) == picks[COFFEE])
        url_table(table, sites.origins[0], list(files), {withdrawn: "by-nd"})
        pd.read_csv(table).assign(creator="Ann").to_csv(table, index=False)
        cli("build", workspace, "--partial")
    images = pd.read_parquet(workspace / "releases/1.0.0/images.parquet")
    assert (len(images), set(images.author)) == (4, {"Ann"})
    assert picks[COFFEE] not in list(images.image_id)


def test_credits_come_from_xmp_or_else_exif():
    exif = Image.Exif()
    exif[0x013B], exif[0x8298] = "Zoë".encode(), "(c) The lab"
    xmp = b'<x xmlns:dc="d" xmlns:rdf="r"><dc:creator><rdf:Seq><rdf:li>The studio</rdf:li></rdf:Seq></dc:creator></x>'
    assert embedded_credits(encoded(photo("rocket"), exif=exif)) == ("Zoë", "(c) The lab")
    assert embedded_credits(encoded(photo("rocket"), exif=exif, xmp=xmp)) == ("The studio", "(c) The lab")
    exif[0x013B] = "Zoë Müller".encode("latin-1")
    assert embedded_credits(encoded(photo("rocket"), exif=exif))[0] == "Zoë Müller"
    assert embedded_credits(b"nothing") == (None, None)


def test_candidates_are_fetched_again_checked_and_refilled_on_the_way_to_a_release(workspace, tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "The barista"
    files = site_photos()
    files = {path: encoded(Image.open(io.BytesIO(data)), exif=exif) for path, data in files.items()}
    pairs = write_csv(tmp_path / "served.csv", pair_rows())
    with photo_site(files | {"/pairs.csv": pairs.read_bytes()}) as text_site, photo_site(files) as sites:
        table = url_table(tmp_path / "t.parquet", sites.origins[0], list(files))
        cli("index", workspace, "--corpus", table, *FROM_LOOPBACK)
        working = dict(files)
        files.update(dict.fromkeys(files, 500))
        assert "Run this again" in cli("build", workspace, expect=1).err
        files.update(working)
        files["/coffee-0.jpg"], files["/coffee-1.jpg"] = 404, files["/coffee-1.jpg"] + b"edited"
        offered = open_offers(workspace)[COFFEE].offered
        assert len(offered) == 10
        assert offered[0] in {sha256(files[f"/coffee-{n}.jpg"]) for n in (2, 3)}

        remote = {"pairs__file": f"{text_site.origins[0]}/pairs.csv", "review__threshold": 0.05}
        assert (
            "pairs.sha256 expects" in cli("build", workspace, *settings(**remote, pairs__sha256="0" * 64), expect=2).err
        )
        cli("build", workspace, "--review", "auto", *settings(**remote, pairs__sha256=file_sha256(pairs)))
    assert status(workspace)["screening"]["rejected"] == {"changed": 1, "not_found": 1}
    images = pd.read_parquet(workspace / "releases/1.0.0/images.parquet")
    assert set(zip(images.author, images.license, images.webpage_url, strict=True)) == {
        ("The barista", "by-sa", "https://blog.example/post")
    }
    assert "Nothing has changed" in cli("build", workspace).out


def test_other_shards_go_on_while_some_wait_for_a_slow_host(index, tmp_path):
    files = dict(list(site_photos().items())[:4])
    release = threading.Event()
    asked = set()

    async def serve(request):
        """Answers only once every row has been asked for, which takes four shards at once."""
        if request.path not in files:
            return web.Response(status=404)
        asked.add(request.path)
        if len(asked) == len(files):
            release.set()
        while not release.is_set():
            await asyncio.sleep(0.05)
        return web.Response(body=files[request.path])

    with mock_web(serve) as sites:
        table = url_table(tmp_path / "table.csv", sites.origins[0], list(files))
        assert index(table, compute__shard_rows=1, download__deadline_s=120)["indexed"] == len(files)
