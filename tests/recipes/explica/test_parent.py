"""Building on a release."""

import json
import shutil

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.commands import cli, settings
from tests.support.pictures import write_csv
from tests.support.workspaces import CAT, COFFEE, FIXTURES, data_hashes, log_answers
from visual_explica.core.errors import InputError
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import PairsConfig

HEADER = ("sentence_a", "sentence_b", "connective")


def manifest(release):
    return json.loads((release / "manifest.json").read_text())


def pairs_from(parent, table):
    return {pair.pair_id: pair for pair in read_selection(PairsConfig(parent=str(parent), file=str(table))).pairs}


@pytest.mark.parametrize("name", ["format-1", "generated-format-1", "merged-format-1", "steps-format-2"])
@pytest.mark.slow
def test_a_stored_release_gives_the_same_items_pictures_and_credits(name, tmp_path):
    parent = FIXTURES / name / "releases/1.0.0"
    child = ve.build(tmp_path / "ws", pairs=parent).release_path
    ve.verify(child)
    for table in ("data/default", "data/shortcut", "images.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(child / table), pd.read_parquet(parent / table))
    assert manifest(child)["draft"] == manifest(parent)["draft"]
    assert "Nothing has changed" in cli("build", tmp_path / "ws").out


def test_a_models_picks_stay_a_models_until_the_lead_chooses(demo_workspace, tmp_path):
    parent = demo_workspace / "releases/1.0.0"
    workspace = tmp_path / "ws"
    child = ve.build(workspace, pairs=parent).release_path
    card = (child / "README.md").read_text()
    assert (manifest(child)["draft"], manifest(child)["canary"]) == (True, manifest(parent)["canary"])
    assert card_says(child, "people", 0, "model", 6)
    assert card_says(child, "built on", manifest(parent)["config"]["release"]["name"], "1.0.0")
    assert not card_says(child, "lead", "chose")
    assert manifest(child)["config"]["release"]["name"] != manifest(child)["parent"]["name"]
    assert str(parent) not in card + json.dumps(manifest(child))
    assert data_hashes(child) | {"exclusions.parquet": ""} == data_hashes(parent) | {"exclusions.parquet": ""}

    item = pd.read_parquet(parent / "data/default").iloc[0]
    cli("settle", workspace, item.sentence_a, "--image", item.image_a_id[:12])
    images = pd.read_parquet(ve.build(workspace).release_path / "images.parquet")
    assert list(images.query("selected_by == 'human'").image_id) == [item.image_a_id]


def test_a_further_table_adds_pairs_whose_annotators_get_names_of_their_own(release, tmp_path):
    corpus = release.parents[1] / "corpus"
    new = "The rocket waited for its crew."
    table = write_csv(tmp_path / "more.csv", [HEADER, (COFFEE, new, "then")])
    workspace = tmp_path / "ws"
    built = cli("build", workspace, "--pairs", release, "--pairs", table, "--corpus", corpus)
    assert "corrects 0 of the release's pairs, and adds 1" in built.out
    [picked] = log_answers(workspace, {new: -1}).values()
    child = ve.build(workspace).release_path
    assert set(pd.read_parquet(child / "data/default").pair_id) == {0, 1, 2, 3}
    pickers = pd.read_parquet(child / "images.parquet").set_index("image_id").picked_by.map(tuple)
    assert (pickers.pop(picked), set(pickers)) == (("annotator-2",), {("annotator-1",)})


def test_a_row_with_a_parents_sentences_corrects_its_pair(release, tmp_path):
    released = pd.read_parquet(release / "data/default").query("pair_id == 1").set_index("sentence_a").item_id
    pairs = pairs_from(release, write_csv(tmp_path / "a.csv", [HEADER, (CAT, COFFEE, "then")]))
    assert list(pairs) == [0, 1, 2]
    assert [(item.connective, item.item_id) for item in pairs[1].items] == [
        ("then", released[CAT]),
        ("after", released[COFFEE]),
    ]
    with_picture = write_csv(tmp_path / "b.csv", [(*HEADER, "image_a"), (CAT, COFFEE, "so", "cat.jpg")])
    assert pairs_from(release, with_picture)[1].sentences == (f"{CAT} [in: cat.jpg]", COFFEE)
    with pytest.raises(InputError, match="has a pair 2 with other sentences"):
        pairs_from(release, write_csv(tmp_path / "c.csv", [(*HEADER, "pair_id"), ("A.", "B.", "so", 2)]))


def test_a_release_comes_from_an_address_with_its_own_columns(made_up, s3, tmp_path, monkeypatch):
    monkeypatch.setenv("VISUAL_EXPLICA_CACHE", str(tmp_path / "cache"))
    ve.publish(made_up, "s3://bucket/bench")
    selection = read_selection(PairsConfig(parent="s3://bucket/bench/1.0.0"))
    assert (len(selection.pairs), selection.extra_columns) == (60, ["topic"])
    with pytest.raises(InputError, match="not a whole release"):
        read_selection(PairsConfig(parent="s3://bucket/bench/9.0.0"))


def test_what_cannot_be_built_on_is_refused_with_its_cause(made_up, tmp_path):
    def refusal(parent, **changes):
        return cli("build", tmp_path / "ws", "--pairs", parent, *settings(**changes), expect=2).err

    assert "chronology release" in refusal(FIXTURES / "chronology-format-1/releases/1.0.0")
    ve.publish(made_up, tmp_path / "hidden", hide_answers=True)
    assert "hidden answers" in refusal(tmp_path / "hidden/1.0.0")
    assert "carries over" in refusal(FIXTURES / "steps-format-2/releases/1.0.0", release__license="cc0-1.0")
    damaged = shutil.copytree(made_up, tmp_path / "damaged")
    next(damaged.glob("data/default/*")).write_bytes(b"PAR1")
    assert "missing or damaged" in refusal(damaged)


def test_explicas_terms_carry_over_whatever_has_become_of_the_card(released, tmp_path):
    table = released / "pairs.csv"
    table.write_text(table.read_text().replace("connective", "human_preferred_connective"))
    parent = ve.build(released).release_path
    (parent / "README.md").write_text("Rewritten for the Hub.")
    child = ve.build(tmp_path / "child", pairs=parent).release_path
    assert card_says(child, "license", "cc-by-nc-sa-4.0")

    copy = shutil.copytree(parent, tmp_path / "copy")
    (copy / "croissant.json").unlink()
    with pytest.raises(InputError, match=r"croissant\.json is missing"):
        ve.build(tmp_path / "other", pairs=copy)
