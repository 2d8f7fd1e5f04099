"""What the report says before and after a ruling, and taking the ruling back."""

import json
import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.commands import cli, settings, status
from tests.support.pages import assert_readable, opened
from tests.support.workspaces import ASTRONAUT, CAT, COFFEE, FLOWER, SENTENCES, answer, log_answers, logged, open_offers
from visual_explica.recipes.explica.pairs import Connective, Item, Pair
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.recipes.explica.picking.draft import Draft
from visual_explica.recipes.explica.picking.plan import Excluded, Plan, Settled
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.report.costs import Costs
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.release import writer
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


def test_a_replace_that_drops_the_pair_says_so_first_and_can_be_undone(draft, browser, tmp_path):
    first = released_pictures(draft)
    side = side_of(browser, draft, CAT)
    side.get_by_text("Replace").click()
    expect(side.page.locator(".toast")).to_contain_text("No other picture is on offer and free. Pair 1 would no longer")

    cli("reopen", draft, CAT)
    assert CAT not in released_pictures(draft)
    side = side_of(browser, draft, CAT)
    expect(side.locator(".ruled")).to_contain_text(f"The lead had the model's pick {first[CAT][:12]} replaced.")
    expect(side.locator(f"figure[data-id='{first[CAT][:12]}']")).to_contain_text("Use")
    expect(side_of(browser, draft, COFFEE).locator(f"figure[data-id='{first[COFFEE][:12]}']")).to_be_visible()
    assert_readable(side.page, tmp_path / "replaced")

    assert "Undone: The lead had the model's pick" in cli("undo", draft, CAT).out
    assert released_pictures(draft) == first
    expect(side_of(browser, draft, CAT)).to_contain_text("That was undone.")
    assert "no ruling" in cli("undo", draft, CAT, expect=2).err
    assert [record["kind"] for record in logged(draft)] == ["reopen", "undo"]


def test_a_sentence_that_loses_its_picture_says_to_whom_and_gets_the_same_one_back(workspace, browser):
    first = released_pictures(workspace, "--review", "auto", *settings(review__threshold=-1))
    side = side_of(browser, workspace, ASTRONAUT)
    tile = side.locator("figure", has=side.page.locator("[data-cost]")).first
    victim = next(each for each, image_id in first.items() if image_id.startswith(tile.get_attribute("data-id")))
    expect(tile).to_contain_text(f"Taken by: {victim}")
    assert "would no longer be ready" in tile.get_by_text("Use").get_attribute("data-cost")

    cli("settle", workspace, ASTRONAUT, "--image", first[victim])
    assert released_pictures(workspace)[victim] != first[victim]
    expect(side_of(browser, workspace, victim).locator(".ruled")).to_contain_text(f"its picture to “{ASTRONAUT}”")
    expect(side_of(browser, workspace, ASTRONAUT).locator(f"figure[data-id='{first[ASTRONAUT][:12]}']")).to_be_visible()

    cli("undo", workspace, ASTRONAUT)
    assert released_pictures(workspace) == first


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


def ruling(second, **fields):
    return Ruling(at=datetime(2030, 1, 1, second=second, tzinfo=UTC), **fields)


def test_only_what_a_ruling_cost_comes_back_and_not_what_another_has_given_away():
    replace_a = ruling(1, kind="reopen", sentence="A", replaced="a")
    give_c = ruling(2, kind="settle", sentence="E", image_id="c")
    before = {"A": "a", "B": "b", "C": "c"}
    now = {"A": "x", "D": "b", "F": "f"}
    draft = Draft(now, now, lost={f"{replace_a.at.isoformat()} A": Draft(before, before)})
    assert draft.restored([replace_a, give_c]).picks == now
    assert draft.restored([give_c]).ready == {"A": "a", "B": "b", "F": "f"}
    back_by_hand = ruling(3, kind="settle", sentence="A", image_id="a")
    assert draft.restored([replace_a, back_by_hand]).ready == {"A": "x", "B": "b", "C": "c", "F": "f"}


@pytest.mark.parametrize("taken", ["a", "x"])
def test_undoing_the_oldest_ruling_first_also_ends_where_it_began(taken):
    replace_a = ruling(1, kind="reopen", sentence="A", replaced="a")
    give_b = ruling(2, kind="settle", sentence="B", image_id=taken, replaced="b")
    lost = {
        f"{replace_a.at.isoformat()} A": Draft({"A": "a"}),
        f"{give_b.at.isoformat()} B": Draft({"A": "x", "B": "b"}),
    }
    assert Draft({"A": "y"}, lost=lost).restored([give_b]).restored([]).picks == {"A": "a", "B": "b"}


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
    assert f"{FLOWER!r} was given the same picture later" in printed.err


def test_the_changes_of_a_build_that_was_overtaken_are_kept_with_the_next(released, browser, monkeypatch):
    write_attribution = writer.write_attribution

    def rule_meanwhile(images):
        PickLog(Workspace(released).decisions).append([Ruling(kind="exclude", sentence=CAT, at=datetime.now(UTC))])
        return write_attribution(images)

    cli("settle", released, FLOWER, "--exclude")
    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_attribution", rule_meanwhile)
        cli("build", released)
    overview = opened(browser, released / "report.html").locator("#overview")
    expect(overview).to_contain_text("The next build applies them. The latest release is 1.0.0")
    expect(overview).not_to_contain_text("has no release")

    def changed():
        cli("build", released)
        return [change["name"] for change in json.loads((released / "changes.json").read_text())["latest"]]

    assert changed() == ["Pair 1", "Pair 2"]
    cli("undo", released, CAT)
    assert changed() == ["Pair 1"]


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


@pytest.mark.parametrize(
    ("others", "cost"),
    [
        (["free", "c"], ""),
        (["c", "b"], "No other picture is free. It may take one from a sentence whose pair is not ready."),
        (["b"], "No other picture is on offer and free. Pair 1 would no longer be ready."),
    ],
)
def test_replacing_says_whose_picture_it_may_take(others, cost):
    steps = {name: Settled(name.lower(), "model") for name in "ABC"} | {"D": Excluded(Exclusion.NO_MATCH)}
    plan = Plan([Pair(1, (Item("A", "B", Connective.SO),)), Pair(2, (Item("C", "D", Connective.SO),))], steps)
    holders = SimpleNamespace(of=lambda image_id, _: {"b": "B", "c": "C"}.get(image_id))
    config = ExplicaConfig.model_validate({"review": {"mode": "auto"}, "generation": {"enabled": False}})
    assert Costs(plan, holders, config).of_replacing("A", others) == cost
