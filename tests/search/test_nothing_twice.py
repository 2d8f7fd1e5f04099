"""What a search and a build remember of an index."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import FROM_LOOPBACK, cli
from tests.support.web import photo_site, site_photos, url_table
from visual_explica.core.cache import Cache
from visual_explica.corpus.fetch_outcomes import FetchOutcomes
from visual_explica.index import key_table
from visual_explica.index.key_table import KeyTable, entries, write_key_table
from visual_explica.search import top_lists
from visual_explica.search.nearest import Part, search_parts
from visual_explica.search.shards import Shard
from visual_explica.search.top_lists import TopLists


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    made = [Shard(root, str(number), None) for root in [tmp_path_factory.mktemp("shards")] for number in range(5)]
    made[0].vectors_file.parent.mkdir()
    for number, shard in enumerate(made):
        np.save(shard.vectors_file, np.random.default_rng(number).integers(-99, 99, (30, 8)).astype(np.float16))
    return made


QUERIES = np.random.default_rng(9).integers(-99, 99, (6, 8)).astype(np.float32)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from([0, 5, 29, 30, 30]), min_size=5, max_size=5), st.integers(1, 40)), max_size=5
    )
)
def test_stored_top_lists_equal_a_fresh_search_as_shards_come_go_and_are_masked(shards, steps):
    cache = Cache(None)
    for number, (counts, k) in enumerate(steps):
        parts = [Part(shard, np.arange(30) < count) for shard, count in zip(shards, counts, strict=True) if count]
        queries = QUERIES[number % 3 :]
        assert TopLists(parts, "", cache, str).search(queries, k) == search_parts(parts, queries, k, str)


def test_a_new_shard_is_searched_alone(shards, monkeypatch):
    parts, cache, searched = [Part(shard, np.ones(30, bool)) for shard in shards], Cache(None), []
    TopLists(parts[1:], "", cache, str).search(QUERIES, 10)
    monkeypatch.setattr(top_lists, "search_parts", lambda new, *rest: searched.extend(new) or search_parts(new, *rest))
    for k in (10, 12):
        TopLists(parts, "", cache, str).search(QUERIES, k)
    assert [part.shard for part in searched] == shards[:1]


def test_the_key_table_finds_every_row_that_was_written_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(key_table, "_HELD_ENTRIES", 100)
    keys = np.tile(np.random.default_rng(0).integers(1, 2**64, 500, np.uint64), 2)
    pieces = np.split(np.arange(1000), 20)
    write_key_table(tmp_path / "keys", (entries(keys[at], at, 0, is_id=True) for at in pieces))
    table = KeyTable(tmp_path / "keys")
    assert [table.positions(key, key) for key in keys[:500].tolist()] == [[at, at + 500] for at in range(500)]
    assert sorted(table.positions(0, 2**64 - 1)) == list(range(1000))


def test_an_unchanged_build_reads_no_shard_and_no_outcomes(released, tmp_path, monkeypatch):
    files = {path: data + b"other bytes than the folder's" for path, data in site_photos().items()}
    with photo_site(files) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        options = ["--corpus", table, "--corpus", released / "corpus", *FROM_LOOPBACK]
        cli("build", released, *options)
    for owner, name in ((Shard, "metadata"), (Shard, "vectors"), (FetchOutcomes, "_read")):
        monkeypatch.delattr(owner, name)
    assert "Nothing has changed" in cli("build", released).out
