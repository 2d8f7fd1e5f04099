"""What the report says before and after a ruling, and taking the ruling back."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.cards import card_says
from tests.support.commands import cli, settings, status
from tests.support.pages import assert_readable, opened
from tests.support.pictures import write_csv
from tests.support.workspaces import (
    ASTRONAUT,
    CAT,
    COFFEE,
    FLOWER,
    SENTENCES,
    answer,
    log_answers,
    logged,
    open_offers,
    pair_rows,
)
from visual_explica.index.picture_search import PictureSearch
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.workspace.folder import Workspace


@pytest.fixture
def draft(demo_workspace, tmp_path):
    """Each sentence has one photo that fits."""
    return shutil.copytree(demo_workspace, tmp_path / "draft")


def released_pictures(workspace, *options):
    cli("build", workspace, *options)
    rows = pd.read_parquet(workspace / "releases" / status(workspace)["release"] / "data/default")
    return dict(zip(rows.sentence_a, rows.image_a_id, strict=True))


def side_of(browser, workspace, sentence):
    page = opened(browser, workspace / "report.html")
    side = page.locator(".side").filter(has=page.locator(".sentence", has_text=sentence))
    side.locator("summary").click()
    return side


def test_a_replace_that_drops_the_pair_says_so_and_can_be_undone(draft, browser, tmp_path):
    first = released_pictures(draft)
    assert "Pair 1 stops being ready: for “A tabby cat" in cli("reopen", draft, CAT).out
    assert CAT not in released_pictures(draft)
    side = side_of(browser, draft, CAT)
    expect(side.locator(".ruled")).to_contain_text("The lead had the model's pick replaced.")
    expect(side.locator(f"figure[data-id='{first[CAT][:12]}']")).to_contain_text("Use")
    expect(side_of(browser, draft, COFFEE).locator(f"figure[data-id='{first[COFFEE][:12]}']")).to_be_visible()
    assert_readable(side.page, tmp_path / "replaced")

    assert "Undone: The lead had the model's pick replaced.\nPair 1 becomes ready." in cli("undo", draft, CAT).out
    assert released_pictures(draft) == first
    page = opened(browser, draft / "report.html")
    page.click("#rulings summary")
    expect(page.locator("#rulings")).to_contain_text(re.compile(f"That was undone.*{CAT}", re.S))
    assert "no ruling" in cli("undo", draft, CAT, expect=2).err
    assert [record["kind"] for record in logged(draft)] == ["reopen", "undo"]


def test_a_sentence_that_loses_its_picture_says_to_whom_and_gets_the_same_one_back(workspace, browser):
    first = released_pictures(workspace, "--review", "auto", *settings(review__threshold=-1))
    tile = side_of(browser, workspace, ASTRONAUT).locator("figure", has_text="Taken by").first
    victim = next(each for each, image_id in first.items() if image_id.startswith(tile.get_attribute("data-id")))
    expect(tile).to_contain_text(f"Taken by: {victim}")

    cli("settle", workspace, ASTRONAUT, "--image", first[victim])
    assert released_pictures(workspace)[victim] != first[victim]
    expect(side_of(browser, workspace, victim).locator(".ruled")).to_contain_text(f"its picture to “{ASTRONAUT}”")
    expect(side_of(browser, workspace, ASTRONAUT).locator(f"figure[data-id='{first[ASTRONAUT][:12]}']")).to_be_visible()

    cli("undo", workspace, ASTRONAUT)
    assert released_pictures(workspace) == first


def test_a_ban_leaves_a_trace_and_its_card_gives_the_true_cause(draft, browser):
    assert "Pair 1 stops being ready" in cli("ban", draft, released_pictures(draft)[CAT]).out
    cli("build", draft)
    side = side_of(browser, draft, CAT)
    expect(side).to_contain_text("The lead has banned a picture that it had.")
    expect(side).to_contain_text("have been banned, replaced or turned down")


def test_dropping_a_pair_leaves_another_with_the_same_sentence_and_the_card_counts_what_is_kept(workspace):
    write_csv(workspace / "pairs.csv", [*pair_rows(), (3, CAT, FLOWER, "then", False)])
    released_pictures(workspace, "--review", "auto", *settings(review__threshold=-1))
    assert cli("drop", workspace, 1).out.startswith("Pair 1 stops being ready: the lead dropped it.\nLogged")
    cli("keep", workspace, 0, 2, 3)
    assert "Pair 0, which you have kept, gets another picture" in cli("reopen", workspace, ASTRONAUT).out
    assert "not ready: the lead dropped it" in cli("keep", workspace, 1, expect=2).err
    assert {CAT, COFFEE} & released_pictures(workspace).keys() == {CAT}
    assert status(workspace)["exclusions"] == {"dropped_by_lead": 1}
    release = workspace / "releases" / status(workspace)["release"]
    assert card_says(release, "lead", "kept", 2, 3)
    assert card_says(release, "people", "picked", 0)


def test_a_ruling_searches_again_only_for_the_sentences_that_need_it(workspace, monkeypatch):
    options = settings(review__threshold=-1, search__candidates=2)
    first = released_pictures(workspace, "--review", "auto", *options)
    searched = []
    search = PictureSearch.search
    monkeypatch.setattr(
        PictureSearch, "search", lambda self, texts, k: searched.extend(texts) or search(self, texts, k)
    )
    cli("reopen", workspace, CAT)
    assert released_pictures(workspace)[CAT] != first[CAT]
    assert ["cat" in query.text for query in searched] == [True]


@pytest.mark.parametrize("builds_between", [True, False])
def test_undoing_a_replace_and_a_use_of_the_old_picture_ends_where_it_began(workspace, builds_between):
    first = released_pictures(workspace, "--review", "auto", *settings(review__threshold=-1))
    cli("reopen", workspace, CAT)
    replaced = released_pictures(workspace)
    assert replaced[CAT] != first[CAT]
    cli("settle", workspace, CAT, "--image", first[CAT])
    assert released_pictures(workspace) == first
    cli("undo", workspace, CAT)
    if builds_between:
        assert released_pictures(workspace)[CAT] != first[CAT]
    cli("undo", workspace, CAT)
    assert released_pictures(workspace) == first


def test_undoing_a_reopen_brings_back_peoples_pick(released):
    first = released_pictures(released)
    cli("settle", released, FLOWER, "--exclude")
    cli("reopen", released, CAT)
    cli("build", released)
    assert status(released)["pairs"] == {"total": 3, "ready": 1, "pending": 1, "excluded": 1}
    cli("undo", released, CAT)
    assert released_pictures(released) == {each: first[each] for each in SENTENCES[:4]}


def test_undoing_takes_no_picture_from_another_ruling(draft):
    image_id = released_pictures(draft)[CAT]
    cli("settle", draft, CAT, "--image", image_id)
    cli("reopen", draft, CAT)
    cli("settle", draft, ASTRONAUT, "--image", image_id)
    assert f"to {ASTRONAUT!r}. Reopen that one first" in cli("undo", draft, CAT, expect=2).err
    cli("undo", draft, ASTRONAUT)
    cli("undo", draft, CAT)
    assert released_pictures(draft)[CAT] == image_id


def test_undoing_names_the_sentence_that_has_picked_the_picture_meanwhile(workspace):
    offer = open_offers(workspace)[FLOWER]
    image_id = log_answers(workspace, {CAT: 0})[CAT]
    cli("reopen", workspace, CAT)
    PickLog(Workspace(workspace).decisions).append([answer(offer, offer.offered.index(image_id))])
    printed = cli("undo", workspace, CAT)
    assert f"“{FLOWER}” loses its picture to “{CAT}”" in printed.out


def test_with_reuse_only_the_partners_picture_is_marked(workspace, browser):
    picks = log_answers(workspace, {CAT: 0})
    cli("build", workspace, *settings(review__reuse_pictures=True))
    expect(side_of(browser, workspace, COFFEE).locator(f"[data-id='{picks[CAT][:12]}']")).to_contain_text("Taken by")
    expect(side_of(browser, workspace, FLOWER).locator(".cause")).to_have_count(0)


def test_a_search_that_finds_nothing_new_is_named_on_the_card(draft, browser):
    cli("build", draft, "--review", "label-studio")
    refusal = answer(open_offers(draft)[CAT], "none", better_query="a tabby")
    PickLog(Workspace(draft).decisions).append([refusal])
    cli("build", draft)
    expect(side_of(browser, draft, CAT)).to_contain_text("The search for “a tabby” found no new picture.")


def test_a_search_that_brings_a_round_is_not_called_fruitless(workspace, browser):
    refusal = answer(open_offers(workspace)[CAT], "none", better_query="a tabby")
    PickLog(Workspace(workspace).decisions).append([refusal])
    cli("build", workspace)
    expect(side_of(browser, workspace, CAT)).to_contain_text("Searched for: a tabby")
    expect(side_of(browser, workspace, CAT)).not_to_contain_text("found no new picture")
