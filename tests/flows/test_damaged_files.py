"""A damaged file, or a path that cannot be written, gets a message that names it. A traceback fails the test."""

import shutil

import pandas as pd
import pytest

from tests.support.commands import cli

DAMAGE = {"cut": lambda data: data[: len(data) // 2], "garbled": lambda data: b"\xff\0?" + data[::-1]}


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("status.json", "status"), ("workspace.json", "status"), ("visual-explica.toml", "build"),
        ("store.sqlite", "build"), ("inventory.json", "build"), ("annotations/decisions.jsonl", "build"),
        ("cache/results.sqlite", "build"), ("index/*/model.json", "index"), ("index/*/metadata/*", "index"),
        ("index/*/img_emb/*", "index"), ("releases/*/manifest.json", "build"),
        ("corpus/metadata.csv", "index"), ("pairs.csv", "build"), ("label-studio/login.json", "build"),
    ],
)  # fmt: skip
def test_a_workspaces_damaged_file_is_named(released, pattern, command):
    paths = list(released.glob(pattern)) or [released / pattern]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(DAMAGE["garbled"](path.read_bytes() if path.exists() else b""))
    message = cli(command, released, expect=1 if "sqlite" in pattern else 2).err
    assert any(str(path) in message for path in paths), message


def test_a_build_writes_a_damaged_status_afresh(released):
    (released / "status.json").write_text("{")
    cli("build", released)
    assert "Release 1.0.0" in cli("status", released).out


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["manifest.json", "images.parquet", "data/default/test-00000-of-00001.parquet"])
def test_a_releases_damaged_file_is_named(release, tmp_path, name, damage):
    answers = tmp_path / "answers.csv"
    pd.read_parquet(release / "data/default")[["item_id"]].assign(answer="so").to_csv(answers)
    copy = shutil.copytree(release, tmp_path / "copy")
    (copy / name).write_bytes(DAMAGE[damage]((copy / name).read_bytes()))
    commands = [["diff", release, copy], ["diff", copy, release], ["publish", copy, tmp_path / "out"]]
    if name != "images.parquet":
        commands += [["score", copy, answers, "--task", "connective"]]
        commands += [["evaluate", copy, "--model", "mockllm/model", "--out", tmp_path / "out"]]
    for command in commands:
        assert name in cli(*command, expect=2).err


def test_damaged_replies_and_unwritable_paths_are_named(release, tmp_path):
    answers, blocked = tmp_path / "answers.csv", tmp_path / "answers.csv/below"
    pd.read_parquet(release / "data/default")[["item_id"]].assign(answer="so").to_csv(answers)
    score = ["score", release, answers, "--task", "connective", "--out"]
    cli(*score, tmp_path)
    [stored] = tmp_path.glob("*/replies/*")
    stored.write_text("{")
    assert str(stored) in cli(*score, tmp_path, "--model", "other", expect=2).err
    evaluate = ["evaluate", release, "--model", "mockllm/model", "--out"]
    for command in (["init"], ["demo"], ["label-studio"], ["publish", release], score, evaluate):
        assert str(answers) in cli(*command, blocked, expect=1).err
