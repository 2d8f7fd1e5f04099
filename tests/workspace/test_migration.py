"""A workspace of format 1 becomes one of format 2, whole, whenever the command is killed."""

import json
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.commands import cli, status
from tests.support.pictures import NAMES, encoded, photo
from tests.support.workspaces import COFFEE, FIXTURES, contents, data_hashes, stored
from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import permanent_key
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.migration import migrate


class KilledError(BaseException):
    pass


def copy_of(name, target):
    return shutil.copytree(FIXTURES / name, target)


def everything(workspace):
    with closing(sqlite3.connect(workspace / "store.sqlite")) as store:
        rows = list(store.iterdump())
    files = contents(workspace, but=("store.sqlite", ".lock"))
    return rows, files


@pytest.mark.parametrize("name", ["generated-format-1", "sources-format-1", "merged-urls-format-1"])
def test_a_kill_before_any_change_to_a_file_ends_in_the_same_workspace(name, tmp_path, monkeypatch):
    whole = copy_of(name, tmp_path / "whole")
    migrate(Workspace(whole))
    assert not [*whole.glob("annotations/*.json"), *whole.glob("images/records"), *whole.glob("sources/*/found-*")]

    for steps in count():
        left = iter(range(steps))

        def doomed(real, left=left):
            def call(*arguments, **options):
                if next(left, None) is None:
                    raise KilledError
                return real(*arguments, **options)

            return call

        workspace = copy_of(name, tmp_path / str(steps))
        with monkeypatch.context() as patch, suppress(KilledError):
            for owner, function in ((Path, "replace"), (Path, "touch"), (shutil, "rmtree"), (os, "fsync")):
                patch.setattr(owner, function, doomed(getattr(owner, function)))
            migrate(Workspace(workspace))
            break
        migrate(Workspace(workspace))
        assert everything(workspace) == everything(whole), steps
    assert steps > 4


@pytest.mark.slow
def test_a_draft_keeps_its_picks_and_a_ruling_from_before_can_be_undone(tmp_path):
    def pictures(version):
        rows = pd.read_parquet(workspace / "releases" / version / "data/default")
        return dict(zip(rows.sentence_a, rows.image_a_id, strict=True))

    workspace = copy_of("ruled-format-1", tmp_path / "ws")
    cli("build", workspace)
    rebuilt = workspace / "releases" / status(workspace)["release"]
    assert data_hashes(rebuilt) == data_hashes(workspace / "releases/2.0.0")
    assert "Pair 1 gets another picture" in cli("undo", workspace, COFFEE).out
    cli("build", workspace)
    assert pictures(status(workspace)["release"]) == pictures("1.0.0") != pictures("2.0.0")


def test_a_ruling_before_the_first_build_replaces_the_models_pick(tmp_path):
    workspace = copy_of("ruled-format-1", tmp_path / "ws")
    picked = json.loads((workspace / "annotations/draft.json").read_text())["picks"][COFFEE]
    cli("reopen", workspace, COFFEE)
    assert json.loads((workspace / "annotations/decisions.jsonl").read_text().splitlines()[-1])["replaced"] == picked


def test_what_only_the_cache_held_is_taken_from_there(tmp_path):
    workspace = copy_of("generated-format-1", tmp_path / "ws")
    notes = {path.name: path.read_text() for path in (workspace / "images/notes").iterdir()}
    name, image_id = next((name, text) for name, text in notes.items() if len(text) == 64)
    (workspace / "images/notes" / name).unlink()
    (workspace / "screening.json").unlink()
    rejects = [{"image_id": image_id, "reasons": ["too_small"]}, {"image_id": "other", "flags": ["unsafe"]}]
    with closing(Cache(workspace / "cache/results.sqlite")) as cache:
        cache.put(type(permanent_key())(name), image_id.encode())
        cache.put(permanent_key("objections", COFFEE), json.dumps(rejects).encode())
    migrate(Workspace(workspace))
    assert stored(workspace, "notes") == notes
    assert stored(workspace, "rejects") == {COFFEE: rejects[:1]}


def test_paid_results_that_are_lost_stop_it_while_they_can_still_be_restored(tmp_path):
    workspace = copy_of("generated-format-1", tmp_path / "ws")
    (workspace / "inventory.json").write_text(json.dumps({"notes": len(list(workspace.glob("images/notes/*")))}))
    (workspace / "images/notes").rename(tmp_path / "notes")
    with pytest.raises(InputError, match="notes has lost"):
        migrate(Workspace(workspace))
    (tmp_path / "notes").rename(workspace / "images/notes")
    migrate(Workspace(workspace))
    assert Workspace(workspace).format_version == 2


def test_an_indexed_row_whose_license_reads_otherwise_now_is_left_out(tmp_path):
    workspace = copy_of("merged-urls-format-1", tmp_path / "ws")
    [shard] = workspace.glob("index/*/merged/metadata/*.parquet")
    table = pq.read_table(shard)
    licenses = pa.array(["cc0", *table["license"].to_pylist()[1:]], table.schema.field("license").type)
    assert table["license"][0].as_py() != "cc0"
    pq.write_table(table.set_column(table.schema.get_field_index("license"), "license", licenses), shard)
    cli("index", workspace)
    assert status(workspace)["corpus"]["dropped"]["license_conflict"] == 1


@pytest.mark.parametrize("has_categories", [True, False])
def test_a_wikis_listing_without_categories_is_made_again(tmp_path, has_categories):
    workspace = copy_of("format-1", tmp_path / "ws")
    [model] = workspace.glob("index/*")
    batch = model / "outcomes/abc/listing/000000.json"
    batch.parent.mkdir(parents=True)
    page = {"title": "File:A.jpg"} | ({"categories": []} if has_categories else {})
    batch.write_text(json.dumps({"pages": [page], "following": {}}))
    migrate(Workspace(workspace))
    assert batch.exists() == has_categories


def test_failures_that_were_stored_as_replies_are_left_out_so_that_they_are_asked_again(tmp_path):
    workspace = copy_of("ruled-format-1", tmp_path / "ws")
    replies = {
        "sound": {"text": "No."},
        "empty": {"text": ""},
        "thought": {"text": "<think>No, wait</think>\n"},
        "wrong probability": {"text": "Yes", "yes": 0.11},
    }
    with closing(Cache(workspace / "replies.sqlite")) as cache:
        for prompt, reply in replies.items():
            cache.put(permanent_key("answer", "m", prompt, None), json.dumps(reply).encode())
    migrate(Workspace(workspace))
    assert [reply["text"] for reply in stored(workspace, "replies").values()] == ["No."]


def test_seeds_become_those_that_were_sent_and_a_stored_error_page_is_forgotten(tmp_path):
    workspace = copy_of("format-1", tmp_path / "ws")
    made = {"served": {}, "openai": {"model": "gpt-image-1"}, "local": {"model_revision": "abc"}, "html": {}}
    made["supplied"] = {"seed": None}
    for name, (prompt, fields) in zip(NAMES, made.items(), strict=False):
        data = b"<html>" if prompt == "html" else encoded(photo(name), "JPEG")
        record = {"image_id": sha256(data), "origin": "generated", "license": "generated", "prompt": prompt}
        record |= {"model": "m", "seed": 2**31 + 5} | fields
        (workspace / "images/sources" / sha256(data)).write_bytes(data)
        (workspace / f"images/records/{sha256(data)}.json").write_text(json.dumps(record))
    migrate(Workspace(workspace))
    pictures = [one for one in stored(workspace, "pictures").values() if one.get("origin") == "generated"]
    assert {one["prompt"]: (one["seed"], one.get("is_made_here", False)) for one in pictures} == {
        "served": (5, True),
        "openai": (None, True),
        "local": (2**31 + 5, True),
        "supplied": (None, False),
    }
