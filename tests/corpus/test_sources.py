"""Sources that propose rows. Neither live service has been run, only the mocks here."""

import re
import shutil

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.commands import cli
from tests.support.web import photo_site, site_photos
from tests.support.workspaces import CAT, COFFEE, log_answers, readable_text
from visual_explica.core.cache import Cache
from visual_explica.corpus.fetcher import read_listed_file
from visual_explica.corpus.sources import captions, open_sources
from visual_explica.corpus.sources.live import widening_searches
from visual_explica.corpus.sources.source import shorter_side
from visual_explica.pictures.records import SearchText
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.workspace.store import Store

DRAFT = {"download.allow_private": True, "download.contact": "https://lab.example", "generation.enabled": False}
DRAFT |= {"review.threshold": 0.03, "search.proposals": 4, "search.candidates": 2}


def source_of(address, root, **search):
    settings = {"corpus": {"paths": [address]}, "search": {"caption_model": ""} | search}
    [source] = open_sources(ExplicaConfig.model_validate(settings).index, root, Store(None), Cache(None))
    source.check()
    source.prepare()
    return source


def proposed(source, text):
    return [row.location.rpartition("/")[2] for row in source.propose(SearchText(text))]


def table_of(path, rows):
    frame = pd.DataFrame(rows, columns=["url", "caption", "license", "width", "height"])
    frame["url"] = "http://127.0.0.1:9/" + frame.url
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return f"captions:{path}"


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_rows_that_a_license_or_a_size_rules_out_are_never_proposed(tmp_path, name):
    rows = [
        ("good", "two dogs running", "by", 800, 600), ("unsized", "a dog", "cc0", None, None),
        ("nd", "dogs running", "by-nd", 800, 600), ("small", "dogs running", "by", 800, 100),
        ("twice", "dogs running", "by", 800, 600), ("twice", None, "by-nd", 800, 600), ("cat", "a cat", "by", 800, 600),
    ]  # fmt: skip
    source = source_of(table_of(tmp_path / name, rows), tmp_path / "sources")
    assert proposed(source, 'The "dog" runs AND NOT caption:(') == ["good", "unsized"]
    assert proposed(source, "?!") == []


@pytest.mark.slow
def test_the_sentence_encoder_puts_a_synonym_first(tmp_path):
    rows = [
        ("word", "a man reads about a sofa sale", "by", 800, 600),
        ("meaning", "a guy naps on the couch", "by", 800, 600),
    ]
    address = table_of(tmp_path / "t.parquet", rows)
    assert proposed(source_of(address, tmp_path), "a man sleeping, sofa")[0] == "word"
    reordered = source_of(address, tmp_path, caption_model=ExplicaConfig().search.caption_model)
    assert proposed(reordered, "a man sleeping, sofa")[0] == "meaning"


def test_indexing_goes_on_after_it_was_stopped(tmp_path, monkeypatch):
    address = table_of(tmp_path / "t.parquet", [(str(number), "a dog", "by", 800, 600) for number in range(10)])
    indexed, document = [], captions._document

    def stopping(row):
        indexed.append(row)
        if len(indexed) == 8:
            raise KeyboardInterrupt
        return document(row)

    monkeypatch.setattr(captions, "_ROWS_PER_COMMIT", 3)
    monkeypatch.setattr(captions, "_document", stopping)
    with pytest.raises(KeyboardInterrupt):
        source_of(address, tmp_path)
    source = source_of(address, tmp_path)
    assert (len(indexed), source._index.searcher().num_docs) == (8 + 4, 10)
    assert sorted(proposed(source, "dog")) == list("0123456789")


def test_captions_may_lie_in_a_second_table_and_pictures_in_a_column(tmp_path):
    pd.DataFrame({"key": [1, 2, 3], "jpg": [b"one", b"two", b"three"], "license": "cc0"}).to_parquet(
        tmp_path / "t.parquet", row_group_size=2
    )
    pd.DataFrame({"key": [3, 1, 3], "words": ["a dog", "a cat", "snow"]}).to_csv(tmp_path / "c.csv", index=False)
    joined = {"caption_table": str(tmp_path / "c.csv"), "caption_join": "key"}
    with pytest.raises(ve.InputError, match=r"no column 'caption'.*search\.caption_column"):
        source_of(f"captions:{tmp_path}/t.parquet", tmp_path, **joined)
    source = source_of(f"captions:{tmp_path}/t.parquet", tmp_path, **joined, caption_column="words")
    assert [read_listed_file(row.path) for row in source.propose(SearchText("snow"))] == [b"three"]


def test_a_search_widens_and_keeps_its_verb_longest():
    searches = widening_searches(SearchText("", ("pour", "milk", "glass")))
    assert searches == ["pour milk glass", "pour milk", "pour", "milk"]
    assert widening_searches(SearchText('a "dog" -insource:x'))[0] == "dog insource x"


def test_a_mix_of_all_sources_goes_to_a_release_and_is_asked_only_once(workspace, services, tmp_path):
    rows = [(services.origin + path, services.caption(path), "by") for path in services.files]
    dead = [(f"{services.origin}/dead-{number}.jpg", caption, "by") for number, (_, caption, _) in enumerate(rows)]
    pd.DataFrame(dead + rows, columns=["url", "caption", "license"]).to_parquet(tmp_path / "table.parquet")
    private = {"url": "file:///etc/passwd", "license": "by"}
    services.extra_results = [private, {"url": f"{services.origin}/mature.jpg", "license": "by", "mature": True}]
    corpora = [f"captions:{tmp_path}/table.parquet", f"openverse:{services.origin}", f"commons:{services.origin}"]

    built = ve.build(workspace, corpus=corpora, review="auto", settings=DRAFT)
    assert built.details["pairs"]["ready"] == 3
    table, openverse, commons = built.details["sources"].values()
    assert 4 < table["fetched"] == table["kept"] <= 6 * 4
    assert table["dropped"] == {"not_found": table["proposed"] - table["fetched"]}
    assert all(0 < source["picked"] <= source["kept"] for source in (table, openverse, commons))
    assert not services.requests["/mature.jpg"]
    assert not [words for words in services.searches if "omar" in words or "mei" in words.split()]
    assert card_says(built.release_path, "Openverse", "proposed")
    assert card_says(built.release_path, "Openverse", "not", "endorse")
    assert str(tmp_path) not in readable_text(built.release_path)
    ve.verify(built.release_path)

    asked = services.requests.total()
    assert ve.build(workspace).release_path == built.release_path
    assert services.requests.total() == asked
    searches = len(services.searches)
    shutil.rmtree(workspace / "cache")
    assert (ve.build(workspace).release_path, len(services.searches)) == (built.release_path, searches)
    assert "coffee" in cli("search", workspace, "espresso", "-k", 1).lines[0]["source"]


def test_a_spent_quota_leaves_sentences_pending_until_the_next_build(workspace, services):
    services.quota = 5
    built = ve.build(workspace, corpus=f"openverse:{services.origin}", review="auto", settings=DRAFT)
    assert (built.release_path, built.details["pairs"]["excluded"], services.refused) == (None, 0, 0)
    assert "pending. Openverse's quota is spent until 20" in "\n".join(built.next_steps)
    services.quota = 1000
    images = pd.read_parquet(ve.build(workspace).release_path / "images.parquet")
    assert len(services.searches) == len(set(services.searches))
    assert set(zip(images.author, images.license_url, strict=True)) == {
        ("A maker", "https://creativecommons.org/licenses/by/2.0/")
    }


def test_an_address_in_a_reply_passes_the_same_guard_as_a_tables(workspace, services):
    settings = DRAFT | {"download.allow_private": False}
    built = ve.build(workspace, corpus=f"commons:{services.origin}", review="auto", settings=settings)
    assert built.details["sources"]["Wikimedia Commons"]["fetched"] == 0
    assert set(services.requests) == {"/w/api.php"}
    assert "download.allow_private=true" in str(built)


@pytest.mark.parametrize(
    ("corpus", "cause"),
    [("commons:", "download.contact"), ("flickr:", "no source named flickr:"), ("captions:", "Name a table")],
)
def test_a_source_that_cannot_work_is_refused_before_anything_is_saved(workspace, corpus, cause):
    with pytest.raises(ve.InputError, match=cause):
        ve.build(workspace, corpus=corpus)


@pytest.mark.parametrize("wanted", [8, 7], ids=["short", "could be made up for"])
def test_a_list_waits_for_a_failing_host_until_it_is_back_or_given_up(workspace, tmp_path, wanted):
    files = {path: data + b"online" for path, data in site_photos().items() if "chelsea" in path or "coffee" in path}
    with photo_site(files | {"/chelsea-0.jpg": 503}) as sites:
        rows = [(sites.origins[0] + path, "a cat and espresso", "by") for path in files]
        pd.DataFrame(rows, columns=["url", "caption", "license"]).to_parquet(tmp_path / "table.parquet")
        settings = DRAFT | {"search.proposals": wanted, "search.caption_model": ""}
        built = ve.build(
            workspace, ids="1", corpus=f"captions:{tmp_path}/table.parquet", review="auto", settings=settings
        )
        assert (built.release_path, "--give-up" in str(built)) == (None, True)
        assert ve.build(workspace, give_up=True).release_path


def test_a_stated_size_is_read_as_spreadsheets_write_it():
    sizes = [("1.200", "900"), (800.0, 600), (None, 600), ("wide", "600")]
    assert [shorter_side(*size) for size in sizes] == [900, 600, None, None]


@pytest.fixture
def with_key(services, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENVERSE_CLIENT_ID", "id")
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "secret")
    return source_of(f"openverse:{services.origin}", tmp_path)


@pytest.mark.slow
def test_an_openverse_key_gives_larger_pages_also_after_its_token_has_expired(with_key, services, tmp_path):
    assert proposed(with_key, "cat")
    services.token = "expired"
    assert proposed(with_key, "rocket")
    assert (services.page_sizes, services.tokens) == ([50, 50], 2)
    assert not [path for path in tmp_path.rglob("*.json") if "token-" in path.read_text()]


@pytest.mark.slow
def test_a_key_that_openverse_treats_as_none_falls_back_to_small_pages(with_key, services):
    services.honours_key = False
    assert proposed(with_key, "cat")
    refused = services.refused
    assert proposed(with_key, "rocket")
    assert (services.page_sizes, services.refused) == ([20, 20], refused)


@pytest.mark.slow
def test_a_wrong_openverse_key_is_named(with_key, monkeypatch):
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "wrong")
    with pytest.raises(ve.InputError, match="Check OPENVERSE_CLIENT_ID"):
        proposed(with_key, "cat")


@pytest.mark.slow
def test_a_spent_minute_is_waited_out(services, tmp_path, monkeypatch):
    services.burst, waits = 2, []
    monkeypatch.setattr("time.sleep", waits.append)
    source = source_of(f"openverse:{services.origin}", tmp_path)
    for word in ("cat", "rocket", "lake"):
        assert proposed(source, word)
    assert [seconds > 30 for seconds in waits] == [False, False, True]


def test_a_correction_in_a_caption_table_reaches_the_pictures_that_are_already_picked(workspace, services, tmp_path):
    rows = [(services.origin + path, services.caption(path), "by", "Someone") for path in services.files]
    table = pd.DataFrame(rows, columns=["url", "caption", "license", "author"])

    def build_from(table):
        table.to_parquet(tmp_path / "table.parquet")
        return ve.build(workspace, ids="1", corpus=f"captions:{tmp_path}/table.parquet", settings=DRAFT)

    build_from(table)
    log_answers(workspace, {CAT: 0, COFFEE: 0})
    images = pd.read_parquet(
        build_from(table.assign(license="by-sa", author="Another")).release_path / "images.parquet"
    )
    assert set(zip(images.license, images.author, strict=True)) == {("by-sa", "Another")}
    table.loc[table.url.isin(images.source_url), "license"] = "by-nd"
    assert build_from(table).details["pairs"]["ready"] == 0


@pytest.mark.parametrize("name", ["c.csv", "c.parquet", "c.jsonl"])
def test_captions_join_on_an_id_that_was_saved_with_decimals_and_no_match_is_named(tmp_path, name):
    def save(ids):
        frame, path = pd.DataFrame({"image_id": ids, "caption": ["A sheep grazes.", "Another sheep."]}), tmp_path / name
        writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet}
        writers.get(path.suffix, lambda path: frame.to_json(path, orient="records", lines=True))(path)
        return {"caption_table": str(path), "caption_join": "image_id"}

    (tmp_path / "p.csv").write_text("image_id,url,license\n12062,http://127.0.0.1:9/a,cc0\n,http://127.0.0.1:9/b,cc0\n")
    address = f"captions:{tmp_path / 'p.csv'}"
    assert proposed(source_of(address, tmp_path / "sources", **save([12062, None])), "sheep") == ["a"]
    with pytest.raises(ve.InputError, match="write their image_id alike"):
        source_of(address, tmp_path / "sources", **save([1, 2]))


def test_commoncatalog_is_found_by_its_models_captions_and_credited(tmp_path):
    row = {"jpg": b"bytes", "url": "http://127.0.0.1:9/a", "caption": "", "blip2_caption": "a dog on a beach"}
    row |= {"licensename": "Attribution License", "licenseurl": "http://creativecommons.org/licenses/by/2.0/"}
    row |= {"unickname": "Zo%C3%AB+K", "title": "Day+out", "pageurl": "https://photos.example/1"}
    pd.DataFrame([row]).to_parquet(tmp_path / "t.parquet")
    [found] = source_of(f"captions:{tmp_path / 't.parquet'}", tmp_path).propose(SearchText("dog"))
    assert (found.license, found.author, found.title, found.webpage_url) == ("by", "Zoë K", "Day out", row["pageurl"])
    assert read_listed_file(found.path) == b"bytes"


def test_accents_do_not_keep_a_caption_from_being_found(tmp_path):
    rows = [("accent", "a café in Łódź", "by", 800, 600), ("plain", "a creme brulee", "by", 800, 600)]
    source = source_of(table_of(tmp_path / "t.csv", rows), tmp_path)
    found = [proposed(source, text) for text in ("cafe", "lodz", "cafe\u0301", "crème")]
    assert found == [["accent"], ["accent"], ["accent"], ["plain"]]


def test_a_dry_run_gives_the_time_of_commons_thumbnails_and_the_bytes_of_a_table_and_fetches_none(
    workspace, services, tmp_path
):
    rows = [(f"{services.origin}/{number}.jpg", "a cat", "by", 4500, 3000) for number in range(1000)]
    pd.DataFrame(rows, columns=["url", "caption", "license", "width", "height"]).to_parquet(tmp_path / "t.parquet")
    corpora = [f"captions:{tmp_path}/t.parquet", f"commons:{services.origin}"]
    said = str(ve.build(workspace, corpus=corpora, settings=DRAFT | {"search.proposals": 100}, dry_run=True))
    assert "up to 600 thumbnails. Under its limits that may take 9 min to 1" in said
    gigabytes = float(re.search("up to 600 pictures to download, or roughly ([0-9.]+) GB", said)[1])
    assert gigabytes == pytest.approx(600 * 4500 * 3000 / 4 / 1e9, rel=0.25)
    assert not services.requests
