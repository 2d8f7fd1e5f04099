"""After each fault, the next run gives the same data files as an undisturbed one, or says what to do."""

import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from prefect.settings import PREFECT_API_URL

from tests.support.commands import cli, settings, status
from tests.support.label_studio import values
from tests.support.models import tiny_generation
from tests.support.workspaces import FLOWER, copy_workspace, data_hashes


def kill_in(stage, workspace, *options):
    command = [sys.executable, "-m", "tests.support.killed_build", stage, "build", workspace, *options]
    server = {"PREFECT_API_URL": PREFECT_API_URL.value()} if stage == "make-shard" else {}
    done = subprocess.run(command, env=os.environ | server, capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr.decode()


def test_a_kill_in_any_stage_loses_no_decision_and_changes_no_byte(workspace, lead, tiny_sdxl, tmp_path):
    shutil.rmtree(workspace / "index")
    shutil.rmtree(workspace / "images")
    options = settings(text__name_model="", encoder__device="cpu", **tiny_generation(tiny_sdxl))
    for stage in ("write-queries", "make-shard"):
        kill_in(stage, workspace, *options)
    cli("index", workspace)
    for stage in ("check-shards", "search", "screen", "send-tasks"):
        kill_in(stage, workspace)
    cli("build", workspace)
    tasks = lead.tasks(workspace)
    assert len(tasks) == 6
    for task in tasks:
        lead.answer(task, "none" if task["data"]["sentence"] == FLOWER else 0)

    for stage in ("pull-answers", "store-inputs", "plan", "generate"):
        kill_in(stage, workspace)
    cli("build", workspace)
    generated = lead.task(workspace, FLOWER)
    assert len(values(generated)) == 5
    lead.answer(generated, 0)
    for stage in ("release", "report"):
        kill_in(stage, workspace)
    cli("build", workspace)

    assert len((workspace / "annotations/decisions.jsonl").read_text().splitlines()) == 7
    assert [path.name for path in (workspace / "releases").iterdir()] == ["1.0.0"]
    again = copy_workspace(workspace, tmp_path / "again")
    shutil.rmtree(again / "releases")
    cli("build", again)
    assert data_hashes(again / "releases/1.0.0") == data_hashes(workspace / "releases/1.0.0")


@pytest.mark.parametrize("room", [0, 300_000])
def test_a_full_disk_leaves_no_half_release(released, release, room):
    folder = released / "releases"
    shutil.rmtree(folder)
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={room + 4096}", "tmpfs", folder], check=False).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        assert "Free some space" in cli("build", released, expect=1).err
        assert not list(folder.iterdir())
    finally:
        subprocess.run(["umount", folder], check=True)
    cli("build", released)
    assert data_hashes(folder / "1.0.0") == data_hashes(release)


def test_a_lost_or_damaged_picture_comes_back_from_the_corpus_or_is_named(released, release):
    image_id = pd.read_parquet(release / "images.parquet").image_id[0]
    stored = released / "images/sources" / image_id
    shutil.rmtree(released / "releases")
    stored.write_bytes(b"damaged")
    assert f"{stored} is damaged. Delete it" in cli("build", released, expect=2).err
    stored.unlink()
    cli("build", released)
    assert data_hashes(released / "releases/1.0.0") == data_hashes(release)

    next(path for path in (released / "corpus").iterdir() if path.read_bytes() == stored.read_bytes()).unlink()
    stored.unlink()
    assert f"visual-explica ban WORKSPACE {image_id}" in cli("build", released, expect=2).err
    cli("ban", released, image_id)
    cli("build", released)
    assert status(released)["sentences"]["waiting"] == 1
