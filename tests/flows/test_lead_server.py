"""The lead's pages, served from the store with no build and no Prefect."""

import json
import re
import shutil

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.chat import completion
from tests.support.commands import cli, settings, status
from tests.support.pages import assert_readable
from tests.support.workspaces import ASTRONAUT, CAT, FIXTURES, PAGODA, copy_workspace, logged
from visual_explica.serving.builds import Builds
from visual_explica.web.lead_server import lead_server
from visual_explica.workspace.folder import Workspace


@pytest.fixture
def served(workspace):
    with (
        lead_server(Workspace(workspace), 0) as url,
        httpx.Client(base_url=url.rpartition("/")[0], timeout=120) as http,
    ):
        yield http


@pytest.fixture(scope="module")
def draft_workspace(seed_workspace, tmp_path_factory):
    """Three ready pairs, and other photos on offer for each sentence."""
    root = copy_workspace(seed_workspace, tmp_path_factory.mktemp("draft") / "ws")
    cli("build", root, "--review", "auto", *settings(review__threshold=-1, generation__enabled=False))
    return root


@pytest.fixture
def draft(draft_workspace, tmp_path):
    return shutil.copytree(draft_workspace, tmp_path / "draft")


def open_page(browser, url):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.on("pageerror", lambda error: pytest.fail(str(error)))
    page.goto(url)
    return page


def press(page, *keys):
    for key in keys:
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)
    if not page.locator(".asking").is_visible():
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def kinds(workspace):
    return [record["kind"] for record in logged(workspace)]


def test_only_the_report_and_its_pictures_are_served_and_only_with_the_token(served, workspace):
    preview = next(workspace.glob("images/previews/*")).relative_to(workspace).as_posix()
    assert [served.get(name).status_code for name in ("report.html", "review.html", preview)] == [200, 200, 200]
    for name in ("status.json", "store.sqlite", "visual-explica.toml", "images/previews/..%2F..%2Fstatus.json"):
        assert served.get(name).status_code == 404
    assert served.get("parts/review", params={"key": "no such pair"}).status_code == 404
    assert served.get(served.base_url.join("/guess/report.html")).status_code == 403
    assert served.get("report.html", headers={"Host": "elsewhere.example"}).status_code == 403

    cli("ban", workspace, preview[-68:-4])
    assert served.get(preview).status_code == 404
    assert not (workspace / preview).exists()


def test_a_click_is_logged_while_a_build_runs_and_another_sites_request_is_not(served, workspace):
    action = {"command": "exclude", "subject": CAT}
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Content-Type": "text/plain"}):
        assert served.post("actions", json=action, headers=headers).status_code == 403
    assert served.post(served.base_url.join("/guess/actions"), json=action).status_code == 403
    for other in ({"command": "apply"}, [], {"a": 1}, {"command": "ban", "subject": "\0"}):
        assert served.post("actions", json=other).status_code == 400
    refusal = served.post("actions", json={"command": "reopen", "subject": "$(nothing)"}).json()
    assert "No selected pair" in refusal["lines"][0]
    assert "has changed" in served.post("actions", json=action | {"card": "1", "seen": "older"}).json()["lines"][0]
    assert not (workspace / "annotations/decisions.jsonl").exists()

    with Workspace(workspace).lock():
        assert served.post("actions", json=action).json()["outcome"] == "done"
    assert [(each["kind"], each["sentence"]) for each in logged(workspace)] == [("exclude", CAT)]


def test_a_cost_that_was_accepted_counts_only_while_it_holds(demo_workspace, tmp_path):
    workspace = shutil.copytree(demo_workspace, tmp_path / "ws")
    with lead_server(Workspace(workspace), 0) as url, httpx.Client(base_url=url.rpartition("/")[0]) as http:
        ban = {"command": "ban", "subject": pd.read_parquet(workspace / "releases/1.0.0/images.parquet").image_id[0]}
        first = http.post("actions", json=ban).json()
        [pair_id] = re.findall(r"Pair (\d) stops being ready", first["lines"][0])
        cli("drop", workspace, pair_id)
        second = http.post("actions", json=ban | {"accepted": first["lines"]}).json()
        assert (first["outcome"], second["outcome"], kinds(workspace)) == ("confirm", "confirm", ["drop"])
        assert http.post("actions", json=ban | {"accepted": second["lines"]}).json()["outcome"] == "done"


def test_the_report_asks_before_a_loss_and_shows_a_click_in_place(demo_workspace, browser, tmp_path):
    workspace = shutil.copytree(demo_workspace, tmp_path / "ws")
    builds = Builds()
    with lead_server(Workspace(workspace), 0, builds) as url:
        page = open_page(browser, url)
        card = page.locator("#card-2")
        side = page.locator(f".side[data-subject='{PAGODA}']")
        side.locator("summary").click()
        for button in ("Ban", "Replace"):
            side.get_by_text(button, exact=True).first.click()
            expect(page.locator(".asking")).to_contain_text("Pair 2 stops being ready")
            page.screenshot(path=tmp_path / f"{button}.png")
            page.keyboard.press("Escape")
        assert not (workspace / "annotations/decisions.jsonl").exists()

        side.get_by_text("Replace").click()
        page.locator(".asking").get_by_text("Go on").click()
        expect(card.locator(".state")).to_have_text("excluded: no photo fits")
        expect(card).to_be_in_viewport()
        expect(side.get_by_text("Also found for it")).to_be_visible()
        expect(page.locator(".headline")).to_have_text("2 of 4 pairs are ready.")
        expect(page.locator("#changes")).to_contain_text("The next release would lose 1 pair.")

        page.locator("#changes").get_by_role("button", name="Release").click()
        expect(page.locator(".asking")).to_contain_text("would lose 1 pair")
        page.keyboard.press("y")
        expect(page.locator(".building")).to_have_text("The release is being written...")
        assert builds.release_request.partial is False

        page.click("#rulings summary")
        expect(page.locator("#rulings .row")).to_contain_text(PAGODA)
        assert_readable(page, tmp_path / "ruled")
        page.locator("#rulings").get_by_text("Undo", exact=True).click()
        expect(card.locator(".state")).to_have_text("ready")
        expect(page.locator("#rulings .row")).to_contain_text("That was undone.")


def test_the_pairs_are_looked_over_by_keyboard_and_a_reload_keeps_the_place(draft, browser, tmp_path):
    with lead_server(Workspace(draft), 0) as url:
        page = open_page(browser, url.replace("report", "review"))
        card = page.locator("[data-card]")
        progress = page.locator("#progress")
        first = card.get_attribute("data-card")
        assert card.locator("img").first.bounding_box()["height"] > 400
        assert_readable(page, tmp_path / "review")
        expect(page.get_by_text("Keep K")).to_be_in_viewport()

        press(page, "k")
        second = card.get_attribute("data-card")
        press(page, "d")
        expect(progress).to_have_text("1 kept, 1 dropped, 1 to go")
        third = card.get_attribute("data-card")
        page.reload()
        expect(card).to_have_attribute("data-card", third)

        press(page, "ArrowLeft")
        expect(card).to_contain_text(f"Pair {second}")
        expect(card).to_contain_text("the lead dropped it")
        expect(card.locator("img")).to_have_count(2)
        press(page, "u")
        expect(progress).to_have_text("1 kept, 0 dropped, 2 to go")

        press(page, "ArrowLeft", "a")
        expect(card).to_have_attribute("data-card", first)
        page.screenshot(path=tmp_path / "choosing.png")
        free = page.locator(".choosing figure:not(:has(.cause)) .pick").first
        press(page, free.get_attribute("data-key"))
        expect(page.locator("#outcome")).to_contain_text(f"Pair {first}, which you have kept, gets another picture.")
        expect(card).to_contain_text("Changed since you kept it")
        press(page, "k", "k", "k")
        expect(page.locator("main")).to_contain_text("You have reached the end.")

        press(page, "ArrowLeft")
        card.get_by_text("Ban", exact=True).first.click()
        expect(page.locator(".asking")).to_be_visible()
        page.keyboard.press("y")
        expect(page.locator("#outcome")).to_contain_text("which you have kept")
    assert kinds(draft) == ["keep", "drop", "undo", "settle", "keep", "keep", "keep", "ban"]


def test_the_lead_searches_for_a_picture_and_no_key_acts_from_inside_the_box(draft, browser, tmp_path):
    with lead_server(Workspace(draft), 0) as url:
        page = open_page(browser, url.replace("report.html", "review.html#key=0"))
        press(page, "a", "/")
        page.keyboard.type("a kind of red dahlia 1\n")
        expect(page.locator(".choosing [role=status]")).to_have_text("")
        expect(page.locator(".choosing [name=close]")).to_be_focused()
        page.screenshot(path=tmp_path / "found.png")
        chosen = page.locator(".choosing figure:not(:has(.cause)) .pick").first
        image_id = chosen.get_attribute("data-id")
        chosen.click()
        expect(page.locator("[data-card]")).to_contain_text("picked by lead · Maker of flower")
    assert [(each["sentence"], each["image_id"]) for each in logged(draft)] == [(ASTRONAUT, image_id)]


def test_a_pair_that_a_drop_has_made_ready_is_marked_as_new(demo_workspace, browser, tmp_path):
    workspace = shutil.copytree(demo_workspace, tmp_path / "ws")
    cli("build", workspace, *settings(review__threshold=-1))
    with lead_server(Workspace(workspace), 0) as url:
        page = open_page(browser, url)
        waiting = page.locator("article.excluded").get_attribute("id")
        page.locator("article.ready").first.get_by_text("Drop the pair").click()
        expect(page.locator(f"#{waiting} .mark")).to_have_text(f"New since release {status(workspace)['release']}")
        expect(page.locator(".toast")).to_contain_text("becomes ready")


def test_dated_pictures_are_looked_over_too(dated, browser, tmp_path):
    with lead_server(Workspace(dated), 0) as url:
        page = open_page(browser, url.replace("report", "review"))
        press(page, "k", "d")
        expect(page.locator("#outcome")).to_contain_text(re.compile("stops being kept.*The task \\w+ loses", re.S))
        press(page, "a")
        page.keyboard.type("172 dk")
        page.fill("main input", "172")
        press(page, "Enter")
        expect(page.locator("#outcome")).to_contain_text("seems to lack a digit")
        assert_readable(page, tmp_path / "dated")

        page.goto(url)
        page.locator("article.excluded", has_text="The lead excluded it").get_by_text("Undo").click()
        expect(page.locator(".toast")).to_contain_text("becomes kept")
        assert_readable(page, tmp_path / "dated-report")
    assert kinds(dated) == ["confirm", "exclude", "undo"]


def test_the_page_shows_a_studys_new_link_and_codes_before_any_build(tmp_path, chat):
    chat.answer = lambda _: completion("No")
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    cli("build", workspace, *settings(study__raters=5))
    old = status(workspace)["study"]["link"]
    (workspace / "study/link.json").unlink()
    with lead_server(Workspace(workspace), 0) as url:
        text = httpx.get(url).text
    assert old["url"] not in text
    assert old["codes"]["complete"] not in text
    assert json.loads((workspace / "study/link.json").read_text())["secret"] in text
