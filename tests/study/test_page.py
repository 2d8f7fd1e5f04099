"""The raters' page in a real browser, and behind the manual's reverse proxy. Every rater is a script."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.chronology import rows_of
from tests.support.commands import cli, free_port, status, wait_for
from tests.support.link import right_answer, served_page, share_of, study_log
from tests.support.pages import assert_readable
from visual_explica.core.servers import answers
from visual_explica.web.raters_link import raters_page
from visual_explica.workspace.folder import Workspace

UNTIMED = ("--raters", 1, "--minutes", 30, "--set", "study.min_seconds=0")
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


def wait_until_ready(page):
    page.wait_for_function("() => document.querySelector('#skip').ariaDisabled === 'false'")


def wait_for_question(page, number):
    expect(page.locator("#count")).to_contain_text(f"Question {number} of")
    wait_until_ready(page)


def tap_answer(page, asked, given):
    if given == "cannot tell":
        page.locator("#cannot-tell").tap()
    elif asked.options:
        page.locator("#choices button").nth(asked.options.index(given)).tap()
    elif asked.task == "sort":
        for number in given.split(","):
            page.get_by_alt_text(f"Picture {number}").first.tap()
    else:
        page.get_by_role("textbox", name="Year").fill(given.lstrip("-"))
        page.get_by_label("BC").set_checked(given.startswith("-"))
        page.get_by_role("button", name="Answer", exact=True).tap()
        if 0 < int(given) < 1000:
            page.get_by_role("button", name="Answer", exact=True).tap()
    if asked.role == "practice":
        expect(page.locator("#feedback")).to_have_text(f"Yes. {asked.explanation}")
        page.get_by_role("button", name="Next").tap()


@pytest.fixture
def proxy(tmp_path):
    """Runs nginx with the manual's own lines. Returns a function that gives a link's address behind it."""
    nginx = shutil.which("nginx") or pytest.skip("no nginx on PATH")
    manual = (Path(__file__).parents[2] / "docs/study.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    started = []

    def behind(link):
        origin, port = link.rsplit("/", 2)[0], free_port()
        folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        server = f"server {{ listen 127.0.0.1:{port}; {location.replace('http://127.0.0.1:8090', origin)} }}"
        settings = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {server} }}"
        (tmp_path / "nginx.conf").write_text(settings)
        started.append(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        proxied = link.replace(origin, f"http://127.0.0.1:{port}/study")
        wait_for(lambda: answers(proxied), "nginx", 30)
        return proxied

    yield behind
    for process in started:
        process.terminate()
        process.wait()


def test_every_chronology_task_is_answered_by_tapping_on_a_phone_behind_a_proxy(dated, browser, proxy, tmp_path):
    tasks = ("era", "sort", "earlier", "year", "event")
    cli("study", dated, *UNTIMED, "--limit", 1, *(part for task in tasks for part in ("--task", task)))
    page = browser.new_context(**PHONE).new_page()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with served_page(dated) as (link, _):
        link = proxy(link)
        page.goto(f"{link.rstrip('/')}?PROLIFIC_PID=<i>p")
        page.get_by_role("button", name="I agree").tap()
        wait_for_question(page, 1)
        for number, asked in enumerate(share_of(dated, "<i>p"), 1):
            wait_for_question(page, number)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            if asked.role == "question":
                page.screenshot(path=tmp_path / f"{asked.task}.png")
            if (asked.role, asked.task) == ("question", "year"):
                for impossible in ("17555", "", "0", "19x"):
                    page.get_by_role("textbox", name="Year").fill(impossible)
                    page.get_by_role("button", name="Answer", exact=True).tap()
                    expect(page.get_by_role("alert")).to_contain_text("Type a year")
                    wait_for_question(page, number)
            tap_answer(page, asked, right_answer(dated, asked))
        page.get_by_role("button", name="Finish").tap()
        expect(page.locator("#code")).to_have_text(status(dated)["study"]["link"]["codes"]["complete"])
        expect(page.locator("#rater")).to_have_text("<i>p")
        assert_readable(page, tmp_path / "end")
        assert httpx.get(link).headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert all(url.startswith(link.rstrip("/")) for url in requested)
    cli("build", dated)
    assert [rows_of(dated / "releases/1.0.1", task)[f"right_votes_{task}"].sum() for task in tasks] == [1] * 5


def test_someone_without_an_id_works_by_keyboard_through_a_reload_and_a_lost_reply(released, browser, tmp_path):
    cli("study", released, *UNTIMED, "--limit", 1, "--task", "connective", "--task", "fit")
    page = browser.new_page()
    with served_page(released) as (link, _):
        page.goto(link)
        wait_until_ready(page)
        assert_readable(page, tmp_path / "consent")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        wait_for_question(page, 1)
        rater = page.locator("#rater").inner_text()
        share = share_of(released, rater)
        for number, asked in enumerate(share, 1):
            wait_for_question(page, number)
            if number == 3:
                assert_readable(page, tmp_path / "question")
                page.keyboard.press("Tab")
                page.keyboard.press("Enter")
                expect(page.get_by_role("dialog")).to_be_visible()
                page.keyboard.press("Escape")
                page.keyboard.press("s")
                wait_for_question(page, 4)
                page.reload()
                wait_for_question(page, 4)
                page.keyboard.press("z")
                wait_for_question(page, 3)
            if number == 4:  # The server gets the answer, and its reply is lost.
                page.route("**/step*", lambda route: (route.fetch(), route.abort()), times=1)
            given = right_answer(released, asked)
            page.keyboard.press("x" if given == "cannot tell" else given[0])
            if number == 4:
                expect(page.get_by_role("alert")).to_contain_text("no connection")
            if asked.role == "practice":
                expect(page.locator("#next")).to_be_focused()
                page.keyboard.press("Enter")
        expect(page.locator("#last-screen")).to_be_visible()
        wait_until_ready(page)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#no-return")).to_be_visible()
    assert len(study_log(released).versions()) == 1 + len(share) + 2
    assert cli("payments", released).out == f"{rater}\n"


def go_to_first_question(page, root, link):
    """Skips the practice and any check. Returns the number of the first real question."""
    page.goto(f"{link}?id=typist")
    wait_until_ready(page)
    page.get_by_role("button", name="I agree").click()
    wait_for_question(page, 1)
    for number, asked in enumerate(share_of(root, "typist"), 1):
        wait_for_question(page, number)
        if asked.role == "question":
            return number
        page.locator("#skip").click()
    pytest.fail("The share has no question.")


def test_typing_ten_is_ten_and_one_takes_enter(released, browser, tmp_path):
    cli("study", released, *UNTIMED, "--task", "acceptability")
    page = browser.new_page()
    with served_page(released) as (link, _):
        number = go_to_first_question(page, released, link)
        page.screenshot(path=tmp_path / "scale.png")
        page.keyboard.type("195", delay=100)
        expect(page.get_by_role("alert")).to_contain_text("There is no 15")
        page.keyboard.press("Escape")
        for step, keys in enumerate(("10", "1\n", "07"), 1):
            page.keyboard.type(keys, delay=500)
            wait_for_question(page, number + step)
            expect(page.locator("#others .back")).to_contain_text(f"Your last answer: {int(keys)} ")
    assert [answer.given for answer in study_log(released).versions() if answer.given][1:] == ["10", "1", "7"]


def test_no_letter_of_a_typed_year_answers_anything(dated, browser):
    cli("study", dated, *UNTIMED, "--limit", 2, "--task", "year")
    page = browser.new_page()
    with served_page(dated) as (link, _):
        number = go_to_first_question(page, dated, link)
        page.keyboard.type("approx 1950\n", delay=60)
        expect(page.get_by_role("alert")).to_contain_text("Type a year")
        wait_for_question(page, number)
        for posing in ("rater-1", "a,b,c"):
            assert httpx.post(f"{link}step", params={"id": posing}, json={}).status_code == 400
    assert [answer.given for answer in study_log(dated).versions() if answer.given] == ["agree"]


def test_a_short_year_is_queried_and_counts_once_it_is_repeated(dated, browser, tmp_path):
    cli("study", dated, *UNTIMED, "--limit", 2, "--task", "year")
    page = browser.new_page()
    with served_page(dated) as (link, _):
        number = go_to_first_question(page, dated, link)
        page.keyboard.type("195\n")
        expect(page.locator("#year-query")).to_contain_text("AD 195?")
        page.screenshot(path=tmp_path / "query.png")
        page.keyboard.type("0\n")
        wait_for_question(page, number + 1)
        page.keyboard.type("79\n\n")
        expect(page.locator(".back:visible")).to_contain_text("Your last answer: 79")
    assert [answer.given for answer in study_log(dated).versions() if answer.given] == ["agree", "1950", "79"]


def lowest(page, selector):
    return max(box.bounding_box()["y"] + box.bounding_box()["height"] for box in page.locator(selector).all())


def test_a_phone_shows_every_answer_or_says_that_there_are_more_and_enlarges_the_tapped_photo(
    released, browser, tmp_path
):
    cli("study", released, *UNTIMED, "--task", "captioned")
    page = browser.new_context(**PHONE).new_page()
    with served_page(released) as (link, _):
        go_to_first_question(page, released, link)
        page.screenshot(path=tmp_path / "captioned.png")
        assert lowest(page, "#choices button") <= 640
        expect(page.locator("#more")).to_be_hidden()

        picture = page.locator("#pictures img")
        picture.tap(position={"x": picture.bounding_box()["width"] * 0.7, "y": 40})
        expect(page.get_by_alt_text("The right photo")).to_be_in_viewport(ratio=0.95)
        page.screenshot(path=tmp_path / "enlarged.png")
        page.get_by_role("button", name="Close").tap()

        page.set_viewport_size({"width": 360, "height": 420})
        page.locator("#more").tap()
        expect(page.locator("#choices button").last).to_be_in_viewport(ratio=0.95)


def test_five_pictures_to_sort_fit_a_laptops_screen(dated, browser, tmp_path):
    cli("study", dated, *UNTIMED, "--task", "sort")
    page = browser.new_page(viewport={"width": 1280, "height": 680})
    with served_page(dated) as (link, _):
        number = go_to_first_question(page, dated, link)
        while page.locator("#pictures figure").count() != 5:
            page.locator("#skip").click()
            wait_for_question(page, number := number + 1)
        page.screenshot(path=tmp_path / "sort.png")
        assert lowest(page, "#pictures figure") <= 680


def test_an_open_page_says_that_its_link_has_been_renewed(released, browser):
    cli("study", released, *UNTIMED, "--task", "direction")
    page = browser.new_page()
    with served_page(released) as (link, _):
        go_to_first_question(page, released, link)
    (released / "study/link.json").unlink()
    with raters_page(Workspace(released), "127.0.0.1", httpx.URL(link).port):
        page.locator("#skip").click()
        expect(page.get_by_role("alert")).to_contain_text("outdated")
