from playwright.sync_api import expect

from tests.support.commands import cli, settings
from tests.support.workspaces import ASTRONAUT, CAT, COFFEE, FLOWER, log_answers


def opened(browser, path):
    page = browser.new_context(viewport={"width": 1366, "height": 900}, offline=True).new_page()
    page.goto(path.as_uri())
    return page


def test_the_report_opens_offline_and_filters(workspace, browser, tmp_path):
    log_answers(workspace, {CAT: 0, COFFEE: 0, ASTRONAUT: "none"})
    cli("build", workspace, *settings(generation__enabled=False, screening__min_side=420))
    page = opened(browser, workspace / "report.html")
    shown = page.locator("article:visible")
    expect(shown).to_have_count(3)
    page.wait_for_function("[...document.querySelectorAll('figure > img')].filter(i => i.naturalWidth).length == 2")
    expect(page.locator("article.ready")).to_contain_text("picked by annotator-1")
    expect(page.locator("article.ready")).to_contain_text("Maker of coffee")
    page.locator("article.pending summary").first.click()
    expect(page.locator("article.pending .rejected").first).to_contain_text("too_small")
    page.screenshot(path=tmp_path / "report.png", full_page=True)

    page.select_option("[name=connective]", "after")
    expect(shown).to_have_count(2)
    page.select_option("[name=state]", "pending")
    expect(shown).to_have_count(1)
    expect(shown).to_contain_text(FLOWER)
    expect(page.locator("output")).to_have_text("1 of 3 pairs")


def test_a_releases_gallery_holds_its_own_pictures(release, browser):
    page = opened(browser, release / "index.html")
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length == 6")
    page.fill("[name=words]", "DAHLIA")
    expect(page.locator("article:visible")).to_have_count(1)
    expect(page.locator("article:visible")).to_contain_text(FLOWER)
