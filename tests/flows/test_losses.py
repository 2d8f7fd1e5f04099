"""A workspace that has lost what it cannot make again says so, and goes on only when told to."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.chat import completion
from tests.support.commands import cli
from tests.support.workspaces import FIXTURES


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


def drop_a_reply(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM results WHERE rowid = (SELECT max(rowid) FROM results)")


def test_lost_votes_and_paid_results_are_each_named(tmp_path, chat):
    chat.answer = lambda _: completion("No")
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    ve.build(workspace)
    chat.requests.clear()
    shutil.rmtree(workspace / "study")
    shutil.rmtree(workspace / "images/notes")
    (workspace / "annotations/drawn-first.json").unlink()
    drop_a_reply(workspace / "replies.sqlite")
    with pytest.raises(ve.InputError) as stop:
        ve.build(workspace)
    named = ("answers.jsonl has lost", "notes has lost", "drawn-first.json has lost", "replies.sqlite has lost 1 of")
    assert [name for name in named if name not in str(stop.value)] == []
    assert not chat.requests
