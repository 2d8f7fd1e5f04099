"""A workspace that has lost what it cannot make again says so, and goes on only when told to."""

import shutil

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.chat import completion
from tests.support.commands import cli
from tests.support.workspaces import FIXTURES, change_store, stored


def test_a_ban_that_is_lost_before_any_build_stops_the_build_and_the_publishing(released, tmp_path):
    release, log = released / "releases/1.0.0", released / "annotations/decisions.jsonl"
    cli("ban", released, pd.read_parquet(release / "images.parquet").image_id[0])
    banned = log.read_bytes()
    log.write_bytes(b"")
    for command in (("build", released), ("publish", release, tmp_path / "public")):
        assert "decisions.jsonl has lost" in cli(*command, expect=2).err
    log.write_bytes(banned.replace(b"\n", b"\r\n").rstrip())
    cli("build", released)
    log.unlink()
    assert "bans would be forgotten" in cli("build", released, "--accept-loss").err
    assert "has lost" not in cli("build", released).err


@pytest.fixture
def generated(tmp_path, chat):
    chat.answer = lambda _: completion("No")
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    ve.build(workspace)
    chat.requests.clear()
    return workspace


def test_lost_votes_and_paid_results_are_each_named(generated, chat):
    shutil.rmtree(generated / "study")
    picture = next(key for key, record in stored(generated, "pictures").items() if record.get("origin") == "generated")
    (generated / "images/sources" / picture).unlink()
    change_store(generated, "DELETE FROM replies WHERE rowid = (SELECT max(rowid) FROM replies)")
    with pytest.raises(ve.InputError) as stop:
        ve.build(generated)
    named = ("answers.jsonl has lost", "sources has lost 1 of its 4 generated pictures", "store.sqlite has lost 1 of")
    assert [name for name in named if name not in str(stop.value)] == []
    assert not chat.requests


def test_a_lost_store_stops_the_build_until_it_is_restored(generated, chat, tmp_path):
    (generated / "store.sqlite").rename(tmp_path / "backup")
    for _ in range(2):
        assert "store.sqlite has lost" in cli("build", generated, expect=2).err
    (tmp_path / "backup").replace(generated / "store.sqlite")
    assert "Nothing has changed" in cli("build", generated).out
    assert not chat.requests
