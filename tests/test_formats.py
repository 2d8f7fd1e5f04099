"""Workspaces and releases of every published format open, whole. Never regenerate a fixture: add another."""

import shutil
from pathlib import Path

import pytest

import visual_explica
from tests.support.commands import cli, status
from tests.support.workspaces import data_hashes
from visual_explica.recipes.registry import recipe_of
from visual_explica.release.listing import list_releases
from visual_explica.release.versions import compare

WORKSPACES = sorted(Path(__file__).with_name("fixtures").glob("format-*"))


@pytest.mark.parametrize("fixture", WORKSPACES, ids=lambda path: path.name)
def test_an_old_release_verifies_and_loads(fixture, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    cli("verify", fixture / "releases/1.0.0")
    assert sorted(visual_explica.load(fixture / "releases/1.0.0")["connective"]) == ["after", "because", "so", "then"]


@pytest.mark.parametrize("fixture", WORKSPACES, ids=lambda path: path.name)
def test_an_old_workspace_keeps_every_decision_and_gives_the_same_items(fixture, tmp_path, prefect_api):
    workspace = shutil.copytree(fixture, tmp_path / "ws")
    before = status(workspace)
    shutil.rmtree(workspace / "releases")
    cli("build", workspace)
    after = status(workspace)
    assert before["pairs"] == after["pairs"] == {"total": 3, "ready": 2, "pending": 0, "excluded": 1}
    assert before["review"]["answers"].items() <= after["review"]["answers"].items()
    found = compare(
        recipe_of(fixture / "releases/1.0.0").layout,
        fixture / "releases/1.0.0",
        list_releases(workspace / "releases")[-1],
    )
    assert (found.added, found.removed, found.credits) == ([], [], {})
    # Another JPEG library may encode the same pictures differently.
    assert {column for _, columns in found.changed for column in columns} <= {"image_a", "image_b"}


def test_an_old_chronology_workspace_keeps_its_decisions_and_its_items(tmp_path, prefect_api, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    workspace = shutil.copytree(Path(__file__).with_name("fixtures") / "chronology-format-1", tmp_path / "ws")
    cli("verify", release := workspace / "releases/1.0.0")
    assert len(visual_explica.load(release, "earlier")) == 16
    before = status(workspace)
    cli("build", workspace)
    assert data_hashes(workspace / "releases/1.0.1") == data_hashes(release)  # Its card has more to say.
    assert "Nothing has changed" in cli("build", workspace).out
    after = status(workspace)
    assert (after["pictures"], after["items"]) == (before["pictures"], before["items"])
    assert after["review"] | {"hours": None} == before["review"]
    assert before["exclusions"] == {"excluded_by_lead": 1, "unfit": 1}
