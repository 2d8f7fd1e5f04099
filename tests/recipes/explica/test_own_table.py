"""A table as a new user writes it: each pair once, with private columns beside it."""

import json
import shutil
import tomllib
from dataclasses import replace

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.chat import completion
from tests.support.commands import cli
from tests.support.pictures import write_csv
from tests.support.workspaces import FIXTURES, PAIRS, readable_text
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig, PairsConfig
from visual_explica.recipes.registry import RECIPES
from visual_explica.release.allowlist import public_settings

PRIVATE = {"notes": "call 555-0100", "author": "Second author", "scene_a": "A private scene."}


@pytest.fixture
def natural(released):
    """The released workspace, with each pair in its natural order alone."""
    rows = [(*pair[:3], *PRIVATE.values(), "space") for pair in PAIRS]
    write_csv(released / "pairs.csv", [("sentence_a", "sentence_b", "connective", *PRIVATE, "Topic"), *rows])
    shutil.rmtree(released / "releases")
    return released


def always(answer, release):
    return pd.read_parquet(release / "data/default")[["item_id"]].assign(answer=answer)


def test_results_on_a_few_unrated_pairs_claim_no_intervals_no_ratings_and_no_favoured_position(natural, tmp_path):
    release, out = ve.build(natural).release_path, tmp_path / "out"
    always("7", release).to_csv(ratings := tmp_path / "ratings.csv", index=False)
    assert "lacks people's ratings" in cli("score", release, ratings, "--task", "acceptability", "--out", out).err
    scores = ve.score(release, always("so", release), task="connective", out=out)
    folder = scores.report_path.parent
    assert scores.majority_levels["first_position_share"] == 0.5
    assert "bootstrap" not in (folder / "methods.txt").read_text()
    assert "No interval is given" in (folder / "tables/overview.tex").read_text()
    assert not list(folder.glob("figures/*ratings*"))


def test_the_other_order_is_added_and_no_column_is_released_unasked(natural):
    built = ve.build(natural)
    release = built.release_path
    ve.verify(release)
    items = pd.read_parquet(release / "data/default")
    assert sorted(items.connective) == ["after", "after", "because", "so", "then", "then"]
    assert ve.score(release, always("left", release), task="direction").accuracy == 0.5
    assert [secret for secret in (*PRIVATE.values(), "topic") if secret in readable_text(release)] == []
    assert "not released: notes, author, scene_a and Topic." in str(built)

    card = (release / "README.md").read_text()
    assert card_says(release, 3, "pair", "added", "other order")
    assert "title = {{Untitled benchmark}}" in card
    assert "rating" not in card
    assert "Visual-ExpliCa" not in (release / "croissant.json").read_text() + (release / "manifest.json").read_text()

    named = ve.build(natural, settings={"pairs.extra_columns": "Topic"}).release_path
    assert set(pd.read_parquet(named / "data/shortcut").topic) == {"space"}
    assert "555" + "-0100" not in readable_text(named)
    assert "These are your own, and hold what your table does: topic." in ve.publish(named, natural / "x").notes
    with pytest.raises(ve.InputError, match="names 'topics', which is none"):
        ve.build(natural, settings={"pairs.extra_columns": ["topics"]})


def test_an_added_order_has_no_ratings_and_its_twin_columns_follow_their_sentences(tmp_path):
    header = ("sentence_a", "sentence_b", "connective", "rating_because", "verb_a", "verb_b", "plan_b")
    table = write_csv(tmp_path / "t.csv", [header, ("It broke.", "It fell.", "because", 9, "break", "fall", "x")])
    [pair] = read_selection(PairsConfig(file=str(table))).pairs
    given, added = pair.items
    assert (added.sentence_a, added.connective, added.ratings) == ("It fell.", "so", {})
    assert added.extras == {"verb_a": "fall", "verb_b": "break", "plan_b": "x"}
    assert read_selection(PairsConfig(file=str(table), add_reverse=False)).pairs == (replace(pair, items=(given,)),)


def test_a_task_with_one_answer_is_not_asked_scored_or_published(natural, tmp_path, chat):
    built = ve.build(natural, settings={"pairs.add_reverse": False})
    release = built.release_path
    assert 'The task direction is left out. All its items have the answer "left"' in str(built)
    with pytest.raises(ve.InputError, match='have the answer "left"'):
        ve.score(release, always("left", release), task="direction")
    asked = cli("evaluate", release, "--model", "openai-api/mock/m", "--dry-run", "--out", tmp_path / "out")
    assert [line.partition(",")[0] for line in asked.out.splitlines()[:4] if "prompt default" in line] == [
        "relation",
        "connective",
        "captioned",
    ]
    assert "The task shortcut is left out" in asked.err
    assert "acceptability is not asked" in asked.err
    cli("export", release, tmp_path / "tasks", "--format", "lmms-eval")
    assert sorted(path.stem for path in tmp_path.glob("tasks/*.jsonl")) == ["captioned", "connective", "relation"]
    assert "All its items" in cli("study", natural, "--link", "--task", "direction", expect=2).err
    planned = cli("study", natural, "--link", "--dry-run")
    assert "The task direction is left out" in planned.err


def test_a_stored_release_in_one_order_has_no_direction_to_score(tmp_path):
    release = FIXTURES / "sources-format-1/releases/1.0.0"
    with pytest.raises(ve.InputError, match="could not fail"):
        ve.score(release, always("left", release), task="direction")
    results = ve.results(release, out=tmp_path, zero_shot=False)
    assert "The task direction is left out" in results.report_path.read_text()
    assert not list(tmp_path.glob("*/tables/direction*"))


@pytest.mark.parametrize(("stored", "kept"), [("extra_columns = true", ["topic", "notes"]), ("", ["topic", "notes"])])
def test_a_stored_workspace_keeps_releasing_only_what_it_has_released(tmp_path, chat, stored, kept):
    chat.answer = lambda _: completion("No")
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    settings = workspace / "visual-explica.toml"
    settings.write_text(settings.read_text().replace("extra_columns = true", stored))
    pd.read_csv(workspace / "pairs.csv").assign(phone="555-0100").to_csv(workspace / "pairs.csv", index=False)
    built = cli("build", workspace)
    assert "has already released: topic and notes" in built.err
    assert tomllib.loads(settings.read_text())["pairs"]["extra_columns"] == kept
    assert "555-0100" not in readable_text(ve.status(workspace).release_path)

    ve.build(workspace, settings={"pairs.extra_columns": True})
    assert "555-0100" in readable_text(ve.build(workspace).release_path)


def test_a_setting_is_private_until_it_is_listed():
    private = set()
    for recipe in RECIPES.values():
        public = public_settings(recipe.config())
        private |= {
            f"{name}.{key}" for name, part in recipe.config() for key, _ in part if key not in public.get(name, ())
        }
    assert {key for key in private if not key.startswith(("download.", "compute.", "study."))} == {
        "pairs.parent",
        "search.service",
        "generation.url",
        "generation.server",
    }

    class WithNewSetting(ExplicaConfig):
        secrets: PairsConfig = PairsConfig(sha256="new and private")

    assert "new and private" not in json.dumps(public_settings(WithNewSetting()))
