"""Workspaces and releases of every published format open, whole. Never regenerate a fixture: add another."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import visual_explica
from tests.support.chat import completion
from tests.support.commands import cli, status
from tests.support.link import Visitor, served_page
from tests.support.workspaces import FIXTURES, contents, data_hashes
from visual_explica.corpus.web.downloader import Downloader
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.steps.generating import PictureMaker
from visual_explica.recipes.registry import recipe_of
from visual_explica.release.listing import list_releases
from visual_explica.release.versions import compare
from visual_explica.study.records import StudyLog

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


def fixture_copy(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / "ws")


@pytest.mark.slow
def test_a_stored_study_keeps_its_votes_and_its_rulings_and_goes_on_by_the_link(tmp_path):
    workspace = fixture_copy("study-format-1", tmp_path)
    cli("verify", workspace / "releases/1.0.1")
    log, before = (workspace / "study/answers.jsonl").read_bytes(), status(workspace)["study"]
    latest = visual_explica.build(workspace).release_path
    after = status(workspace)["study"]
    assert (workspace / "study/answers.jsonl").read_bytes().startswith(log)
    assert (after["tasks"][0]["votes"], after["uncounted"]) == (6, {"flagged": 2})
    assert after["tasks"] == before["tasks"]
    assert all(old.items() <= new.items() for old, new in zip(before["raters"], after["raters"], strict=True))
    assert data_hashes(latest) == data_hashes(workspace / "releases/1.0.1")

    assert "began in Label Studio" in cli("study", workspace, "--raters", 5, "--set", "study.min_seconds=0").out
    with served_page(workspace) as (link, _):
        returning = Visitor(workspace, link, after["raters"][0]["address"], "id")
        assert returning.screen["name"] == "closed"  # They have seen every pair.
        Visitor(workspace, link, "new").agree().finish()
    assert "began in Label Studio" not in cli("study", workspace).out
    assert status(workspace)["study"]["tasks"][0]["votes"] > 6


def test_a_stored_question_is_written_again_as_it_was_read():
    lines = (FIXTURES / "study-format-1/study/answers.jsonl").read_text().splitlines()
    read = StudyLog(FIXTURES / "study-format-1/study/answers.jsonl").decisions
    assert [json.loads(each.model_dump_json()) for each in read] == list(map(json.loads, lines))


@pytest.mark.slow
def test_stored_merged_shards_are_searched_and_not_made_again(tmp_path):
    workspace = fixture_copy("merged-format-1", tmp_path)
    shards, stored = contents(workspace / "index"), workspace / "releases/1.0.0"
    built = visual_explica.build(workspace)
    assert 'first_pass = "auto"' in (workspace / "visual-explica.toml").read_text()
    assert (built.details["corpus"]["merged"], contents(workspace / "index")) == (4, shards)
    assert built.details["pairs"] == json.loads((FIXTURES / "merged-format-1/status.json").read_text())["pairs"]
    found = compare(recipe_of(stored).layout, stored, built.release_path)
    assert (found.added, found.removed, found.credits) == ([], [], {})


def test_a_stored_table_of_urls_is_not_fetched_again(tmp_path, monkeypatch):
    monkeypatch.delattr(Downloader, "download")
    workspace = fixture_copy("merged-urls-format-1", tmp_path)
    before = status(workspace)["corpus"]
    cli("index", workspace)
    assert status(workspace)["corpus"] == before
    assert (before["merged"], before["dropped"]) == (4, {"no_derivatives": 1, "not_found": 1})


def test_stored_replies_are_scored_and_not_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_BASE_URL", "http://127.0.0.1:47615/v1")  # The replies came from a server at this address.
    monkeypatch.setenv("MOCK_API_KEY", "none")
    monkeypatch.delattr("visual_explica.evaluation.runs.ask_model")
    out, release = fixture_copy("replies-format-1", tmp_path), FIXTURES / "format-1/releases/1.0.0"
    [scores] = visual_explica.evaluate(release, model="openai-api/mock/scripted", task="direction", out=out).scores
    assert (scores.answered, scores.figures["accuracy"].value) == (4, 0.5)
    answers = visual_explica.results(release, out=out, zero_shot=False).answers
    by_model = answers[answers.kind != "baseline"].groupby("model").correct.agg(list).to_dict()
    assert {model: (len(each), sum(each)) for model, each in by_model.items()} == {
        "openai-api/mock/scripted": (4, 2),
        "scripted raters": (8, 8),
    }


def test_stored_scenes_judgements_edits_and_a_link_study_are_not_asked_for_again(tmp_path, chat):
    """Two of its judgements say "Yes" at a probability of 0.1, and only those are asked again."""
    chat.answer = lambda _: completion("No")
    workspace = fixture_copy("generated-format-1", tmp_path)
    stored, before = workspace / "releases/1.0.1", status(workspace)
    latest = visual_explica.build(workspace).release_path
    after = status(workspace)
    assert (after["pairs"], after["generated"], after["study"]["tasks"]) == (
        before["pairs"],
        4,
        before["study"]["tasks"],
    )
    assert data_hashes(latest) | {"images.parquet": ""} == data_hashes(stored) | {"images.parquet": ""}
    images = [pd.read_parquet(release / "images.parquet") for release in (stored, latest)]
    seeds = [table.pop("seed").dropna() for table in images]
    assert images[0].equals(images[1])
    assert list(seeds[0]) != list(seeds[1]) == list(seeds[0] % 2**31)  # Those are the ones that were sent.
    assert len(chat.requests) == 2
    assert "A white rocket" in (workspace / "scenes.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("lead", "is_kept"), [(0.005, True), (0.05, False)])
def test_a_stored_generated_pair_gives_way_to_a_better_score_and_not_to_noise(
    tmp_path, chat, monkeypatch, lead, is_kept
):
    """Its generator is gone, so the pair stays ready only if its first picture stays."""
    chat.answer = lambda _: completion("No")
    workspace = fixture_copy("generated-format-1", tmp_path)
    picked = set(json.loads((workspace / "annotations/draft.json").read_text())["ready"].values())

    def scored(self, image_ids, text):
        return [Candidate(image_id, 0.1 if image_id in picked else 0.1 + lead) for image_id in image_ids]

    monkeypatch.setattr(PictureMaker, "_scored", scored)
    latest = visual_explica.build(workspace).release_path
    assert status(workspace)["pairs"]["ready"] == (3 if is_kept else 2)
    assert picked <= set(pd.read_parquet(latest / "images.parquet")["image_id"])


@pytest.mark.slow
def test_stored_sources_are_not_asked_again_and_the_other_order_is_a_minor_version(tmp_path, monkeypatch):
    monkeypatch.delattr(Downloader, "download")
    workspace = fixture_copy("sources-format-1", tmp_path)
    stored = workspace / "releases/1.0.0"
    latest = visual_explica.build(workspace).release_path
    found = compare(recipe_of(stored).layout, stored, latest)
    assert (latest.name, len(found.added), found.removed, found.changed, found.credits) == ("1.1.0", 3, [], [], {})
    assert json.loads((latest / "manifest.json").read_text())["config"]["release"]["name"] == "Untitled benchmark"


@pytest.mark.slow
def test_stored_steps_and_frames_keep_their_picks_without_their_video(tmp_path):
    workspace = fixture_copy("steps-format-2", tmp_path)
    stored = workspace / "releases/1.0.0"
    cli("verify", stored)
    (workspace / "day.mp4").unlink()
    found = compare(recipe_of(stored).layout, stored, visual_explica.build(workspace).release_path)
    assert (found.added, found.removed, found.changed, found.credits) == ([], [], [], {})
    assert pd.read_parquet(stored / "images.parquet").seconds.count() == 2
