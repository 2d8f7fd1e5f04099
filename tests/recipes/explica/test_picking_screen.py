"""The annotator's screen in Chromium, on the workspace's own server."""

import re
import shutil

from playwright.sync_api import expect

from tests.support.commands import cli, settings, status
from tests.support.label_studio import Annotator, open_queue, values
from tests.support.pages import assert_readable
from tests.support.workspaces import CAT, COFFEE, FLOWER, PAGODA, SENTENCES, copy_workspace, logged, stored
from visual_explica.serving import watcher
from visual_explica.workspace.folder import Workspace

WIDEST = "Math.max(...[...document.querySelectorAll('.tiles img')].map(each => each.width))"


def look_without_choosing(page):
    closings = (lambda: page.keyboard.press("Escape"), lambda: page.mouse.click(680, 400))
    openings = (lambda: page.keyboard.press("Shift+3"), page.locator(".zoom label").nth(6).click)
    for enlarge, close in zip(openings, closings, strict=True):
        enlarge()
        page.wait_for_function(f"{WIDEST} > 900")
        close()
        page.wait_for_function(f"{WIDEST} < 400")
    expect(page.locator(".tiles .ant-radio-wrapper-checked")).to_have_count(0)


def test_an_annotator_works_by_keyboard_and_the_next_build_acts_on_it(studio, seed_workspace, browser, tmp_path):
    workspace = copy_workspace(seed_workspace, studio.workspace)
    cli("build", workspace)
    page = open_queue(browser, studio, workspace)

    heading, seen = page.locator(".pick .sentence .lsf-htx-richtext"), []
    for number in range(len(SENTENCES)):
        expect(heading).to_have_text(re.compile("|".join(re.escape(each) for each in SENTENCES if each not in seen)))
        page.wait_for_function("[...document.querySelectorAll('.tiles img')].filter(i => i.naturalWidth).length == 10")
        seen.append(heading.inner_text())
        expect(page.locator(".lsf-current-task__task-count")).to_have_text(f"{number + 1} of 6")
        expect(page.locator(".lsf-current-task__task-count")).to_be_visible()
        expect(page.locator(".partner")).to_contain_text(SENTENCES[SENTENCES.index(seen[-1]) ^ 1])
        if number == 0:
            look_without_choosing(page)
            assert_readable(page, tmp_path / "task", ".screen")
            page.keyboard.press("Shift+P")
            page.keyboard.press("p")
        expect(elements := page.locator(".pick .tiles label, .pick .footer")).to_have_count(10 + 2)
        for element in elements.all():
            expect(element).to_be_in_viewport(ratio=0.99)
        page.keyboard.press("x" if number in (1, 2) else "1")
        expect(page.locator(".tiles .ant-radio-wrapper-checked")).to_have_count(1)
        if number == 2:
            expect(page.locator(".lsf-menu-header a").last).to_be_visible()
            page.screenshot(path=tmp_path / "none-fits.png")
            page.keyboard.press("Tab")
            page.keyboard.type("a pagoda, 1 of 2")
            page.keyboard.press("Enter")
            expect(page.locator(".typing input")).to_have_count(0)
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.keyboard.press("Control+Enter")
    assert {FLOWER, PAGODA} <= set(seen)  # The markup stayed text, as a sentence and as a partner.

    first = Annotator(studio.client()).task(workspace, seen[0])
    printed = cli("build", workspace).out
    assert "/data/local-files/" in first["data"]["options"][0]["html"]
    assert [(each["sentence"], each["kind"], each["better_query"]) for each in logged(workspace)[:3]] == [
        (seen[0], "pick", None), (seen[1], "none", None), (seen[2], "none", "a pagoda, 1 of 2"),
    ]  # fmt: skip
    assert logged(workspace)[0]["pick"] == values(first)[0]
    assert status(workspace)["reported"] == [{"image_id": values(first)[9], "reasons": ["private"]}]
    assert not (workspace / f"images/previews/{values(first)[9]}.jpg").exists()
    assert "1 sentence needs generated pictures" in printed

    page.goto(status(workspace)["label_studio_url"])
    expect(page.locator(".lsf-table")).to_contain_text("Back with a new search")
    expect(page.locator(".lsf-table")).not_to_contain_text("offer")

    returned = open_queue(browser, studio, workspace)
    expect(returned.locator(".pick .note")).to_contain_text("Back")
    expect(returned.locator(".lsf-current-task__task-count")).to_be_hidden()


def test_taken_pictures_are_marked_and_a_correction_without_update_is_named(
    studio, seed_workspace, browser, tmp_path, monkeypatch, capsys
):
    workspace = copy_workspace(seed_workspace, studio.workspace)
    shutil.rmtree(workspace / "annotations", ignore_errors=True)
    (workspace / "workspace.json").unlink(missing_ok=True)
    cli("build", workspace, "--accept-loss")
    lead = Annotator(studio.client())
    page = open_queue(browser, studio, workspace)
    heading = page.locator(".pick .sentence .lsf-htx-richtext")
    page.wait_for_function("[...document.querySelectorAll('.tiles img')].filter(i => i.naturalWidth).length == 10")
    first = lead.task(workspace, heading.inner_text())
    _, second, third, *_ = sorted(lead.tasks(workspace), key=lambda task: task["id"])
    shared = next(each for each in values(second) if each in values(third))
    lead.answer(third, shared)
    cli("build", workspace)

    def marked(task):
        options = lead.task(workspace, task["data"]["sentence"])["data"]["options"]
        return [option["value"] for option in options if "Taken" in option["html"]]

    assert shared in marked(second)
    assert lead.task(workspace, second["data"]["sentence"])["id"] == second["id"]
    free = next(place for place, each in enumerate(values(first), 1) if each not in marked(first))
    page.keyboard.press(str(free))
    page.keyboard.press("Control+Enter")
    expect(heading).to_have_text(second["data"]["sentence"])
    expect(page.locator(".tiles mark").first).to_be_visible()
    assert_readable(page, tmp_path / "taken", ".screen")

    def saves_a_draft(key):
        with page.expect_response(lambda reply: "drafts" in reply.url and reply.request.method != "GET"):
            page.keyboard.press(key)

    page.locator("[data-testid=prev-task]").click()
    expect(heading).to_have_text(first["data"]["sentence"])
    # Label Studio shows a task before it has loaded the answer and begun to save drafts.
    expect(page.get_by_text("Update", exact=True)).to_be_visible()
    page.wait_for_timeout(2000)
    saves_a_draft("Shift+3")
    assert "without pressing Update" not in cli("build", workspace).out
    page.keyboard.press("Escape")
    monkeypatch.setattr(watcher, "_CORRECTION_SECONDS", 0)
    watching = watcher.Watcher(Workspace(workspace), at_once=False)
    watching.is_due()
    watching.note_build(None)
    assert not watching.is_due()
    saves_a_draft("9")
    assert watching.is_due()
    assert f"the answer for {first['data']['sentence']!r} without pressing Update" in cli("build", workspace).out
    capsys.readouterr()
    for _ in range(2):
        watching.note_build(None)
    assert capsys.readouterr().out.count("without pressing Update") == 1

    cli("reopen", workspace, third["data"]["sentence"])
    cli("build", workspace)
    assert shared not in marked(second)


def test_an_edit_is_picked_beside_its_parent_even_if_its_task_is_replaced_meanwhile(
    studio, seed_workspace, images_server, browser, tmp_path
):
    workspace = copy_workspace(seed_workspace, studio.workspace)
    shutil.rmtree(workspace / "annotations", ignore_errors=True)
    (workspace / "workspace.json").unlink(missing_ok=True)
    server = settings(generation__url=f"{images_server.origin}/v1", generation__model="m", generation__pairs="edited")
    cli("build", workspace, "--accept-loss", "--ids", 1, *server)
    lead = Annotator(studio.client())
    lead.answer(lead.task(workspace, CAT), 0)
    lead.answer(lead.task(workspace, COFFEE), "none")
    cli("build", workspace)
    [first] = stored(workspace, "drawn_first")
    [second] = {CAT, COFFEE} - {first}
    assert "None fits: the pair is left out" in str(lead.task(workspace, first)["data"]["options"])
    lead.answer(lead.task(workspace, first), 0)
    cli("build", workspace)
    edits = values(lead.task(workspace, second))

    page = open_queue(browser, studio, workspace)
    parent = page.get_by_alt_text("The first picture")
    expect(page.locator(".pick .note")).to_contain_text(
        re.compile(r"edits of the first picture.*\(1 task left for now\)")
    )
    expect(page.get_by_text("None fits: another first picture is tried")).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".typing")).to_be_hidden()
    page.wait_for_function(f"{WIDEST} > 200")
    assert parent.bounding_box()["width"] > 400
    assert_readable(page, tmp_path / "edits", ".screen")
    page.keyboard.press("f")
    page.wait_for_function("document.querySelector('.partner figure img').width > 900")
    page.keyboard.press("Escape")
    page.keyboard.press("Shift+W")
    expect(page.locator(".pick .why")).to_be_visible()
    page.screenshot(path=tmp_path / "reported.png")
    page.set_viewport_size({"width": 360, "height": 740})
    page.screenshot(path=tmp_path / "phone.png")

    cli("settle", workspace, second, "--exclude")
    cli("build", workspace)
    assert lead.left(workspace) == set()
    page.keyboard.press("1")
    with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST") as sent:
        page.keyboard.press("Control+Enter")
    assert sent.value.ok
    cli("undo", workspace, second)
    cli("build", workspace)
    assert [each["image_id"] for each in status(workspace)["reported"]] == [edits[1]]
    assert status(workspace)["pairs"]["ready"] == 1
