"""The annotator's screen in Chromium, on the workspace's own server."""

import json
import re

from playwright.sync_api import expect

from tests.support.commands import cli, status
from tests.support.label_studio import Annotator, open_queue, values
from tests.support.workspaces import FLOWER, SENTENCES, copy_workspace


def test_an_annotator_works_by_keyboard_and_the_next_build_acts_on_it(studio, seed_workspace, browser, tmp_path):
    workspace = copy_workspace(seed_workspace, studio.workspace)
    cli("build", workspace)
    page = open_queue(browser, studio, workspace)

    heading, seen = page.locator(".pick .sentence .lsf-htx-richtext"), []
    for number in range(len(SENTENCES)):
        expect(heading).to_have_text(re.compile("|".join(re.escape(each) for each in SENTENCES if each not in seen)))
        page.wait_for_function("[...document.querySelectorAll('.tiles img')].filter(i => i.naturalWidth).length == 10")
        seen.append(heading.inner_text())
        expect(elements := page.locator(".pick .tiles label, .pick .footer")).to_have_count(10 + 2)
        for element in elements.all():
            expect(element).to_be_in_viewport(ratio=0.99)
        page.keyboard.press("x" if number == 1 else "1")
        expect(page.locator(".tiles .ant-radio-wrapper-checked")).to_have_count(1)
        page.screenshot(path=tmp_path / f"task-{number}.png")
        if number == 0:
            page.keyboard.press("z")
            page.wait_for_function("document.querySelector('.ant-radio-wrapper-checked img').width > 900")
            page.screenshot(path=tmp_path / "enlarged.png")
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.keyboard.press("Control+Enter")
    assert FLOWER in seen  # Its markup stayed text.

    printed = cli("build", workspace).out
    records = [json.loads(line) for line in (workspace / "annotations/decisions.jsonl").read_text().splitlines()]
    first = Annotator(studio.client()).task(workspace, seen[0])
    assert "/data/local-files/" in first["data"]["options"][0]["html"]
    assert (records[0]["sentence"], records[0]["pick"]) == (seen[0], values(first)[0])
    assert (records[1]["sentence"], records[1]["kind"]) == (seen[1], "none")
    assert status(workspace)["sentences"]["settled"] == 5
    assert "1 sentence needs generated pictures" in printed
