import re
import shlex
import shutil

import pandas as pd
from playwright.sync_api import expect

import visual_explica as ve
from benchmarks.drawings import write_on
from tests.support.commands import cli, settings, status
from tests.support.label_studio import values
from tests.support.models import tiny_generation
from tests.support.pages import assert_readable, opened
from tests.support.pictures import photo, write_csv
from tests.support.workspaces import ASTRONAUT, CAT, COFFEE, FLOWER, ROCKET, SENTENCES, log_answers, pair_rows


def run_copied(page, button):
    page.evaluate("navigator.clipboard.writeText('')")
    button.click()
    page.wait_for_function("document.querySelector('.toast').innerText.includes('Copied')")
    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert program == "visual-explica"
    page.click(".toast [name=close]")
    page.evaluate("document.querySelector('.toast div').textContent = ''")
    cli(*arguments)


def test_the_report_says_what_would_help_and_its_filters_survive_back(workspace, browser, tmp_path):
    picks = log_answers(workspace, {CAT: 0, COFFEE: 0, ASTRONAUT: "none"})
    cli("build", workspace, *settings(generation__enabled=False, screening__min_side=420))
    page = opened(browser, workspace / "report.html")
    shown = page.locator("article:visible")
    expect(page.locator(".headline")).to_have_text("1 of 3 pairs is ready.")
    expect(page.locator(".causes").first).to_contain_text("generating pictures is turned off (generation_disabled)")
    expect(page.locator("article.excluded .state")).to_have_text("excluded: no photo fits")
    expect(page.locator("article.ready")).to_contain_text(re.compile("picked by annotator-1.*Maker of coffee", re.S))
    for summary in page.locator("article.pending summary").all():
        summary.click()
    expect(page.locator("article.pending .rejected").first).to_contain_text(re.compile(r"too_small\); \d+ by \d+ px"))
    assert_readable(page, tmp_path / "report")

    for words, count in (
        ("espresso  TABBY", 1),
        ("pair 2", 1),
        ("generation_disabled", 1),
        ("12", 0),
        ("causal", 1),
        ("Pair 2:", 1),
        (f'"{CAT}"', 1),
        ("Maker of coffee", 1),
    ):
        page.fill("[name=words]", words)
        expect(shown).to_have_count(count)
    page.fill("[name=words]", picks[CAT])
    expect(shown.first).to_contain_text(CAT)
    page.fill("[name=words]", "")
    page.select_option("[name=connective]", "after")
    page.select_option("[name=state]", "pending")
    page.goto("about:blank")
    page.go_back()
    expect(shown).to_contain_text([FLOWER])
    expect(page.locator("output")).to_have_text("1 of 3 pairs")
    page.click("text=generation_disabled >> nth=0")
    expect(shown).to_contain_text([ASTRONAUT])
    run_copied(page, page.get_by_text("generation.enabled=true").first)
    assert status(workspace)["pairs"]["excluded"] == 0


def test_the_report_shows_real_rounds_and_its_commands_end_a_tie_and_a_report(
    workspace, lead, team, tiny_sdxl, browser, tmp_path
):
    write_on(photo("rocket").rotate(180), "12/03/2019").save(workspace / "corpus/rocket-3.jpg")
    cli("build", workspace, *settings(review__annotators=2, **tiny_generation(tiny_sdxl)))
    reported = values(lead.task(workspace, ROCKET))[0]
    for number, annotator in enumerate(team):
        annotator.answer(lead.task(workspace, FLOWER), number)
        annotator.answer(lead.task(workspace, ROCKET), 0)
        annotator.answer(lead.task(workspace, COFFEE), "none")
        annotator.answer(lead.task(workspace, CAT), "none", query="a <i>kitten</i>")
    astronaut = lead.task(workspace, ASTRONAUT)
    team[0].answer(astronaut, None, report=values(astronaut).index(reported), was_cancelled=True)
    cli("build", workspace)
    assert not any(reported in values(task) for task in lead.tasks(workspace))
    for number, annotator in enumerate(team):
        annotator.answer(tied := lead.task(workspace, FLOWER), number)
        annotator.answer(lead.task(workspace, COFFEE), 0)
    cli("build", workspace)
    assert {case["sentence"]: case["reason"] for case in status(workspace)["needs_lead"]} == {
        ROCKET: "reported",
        FLOWER: "tie",
    }

    page = opened(browser, workspace / "report.html")
    page.wait_for_function("[...document.querySelectorAll('#cases img')].filter(i => i.naturalWidth).length == 3")
    page.evaluate("document.querySelectorAll('details').forEach(each => (each.open = true))")
    for words in (
        'typed the search "a <i>kitten</i>"',
        "Round 2, generated",
        "a tie-break: tied",
        'OCR read "',
        "12/03/2019",
    ):
        expect(page.locator("main")).to_contain_text(words)
    assert_readable(page, tmp_path / "rounds")
    page.locator("#cases .look").last.click()
    assert page.locator(".enlarged img").bounding_box()["width"] > 900
    page.keyboard.press("Escape")
    run_copied(page, page.locator(f"#cases [data-id='{values(tied)[1][:12]}']").get_by_text("Use"))
    run_copied(page, page.locator("#cases").get_by_text("Allow"))
    cli("build", workspace)
    assert (status(workspace)["needs_lead"], status(workspace)["reported"]) == ([], [])
    assert status(workspace)["sentences"]["settled"] == 3
    assert reported in values(lead.task(workspace, ASTRONAUT))


def test_a_copied_gallery_shows_each_items_id_and_grays_the_right_picture(release, browser, tmp_path):
    page = opened(browser, shutil.copyfile(release / "index.html", tmp_path / "index.html"))
    page.wait_for_function("[...document.querySelectorAll('main img')].every(image => image.naturalWidth)")
    for row in pd.read_parquet(release / "data/default").to_dict("records"):
        item = page.locator(".item", has_text=row["item_id"])
        earlier, later = (row[f"sentence_{side}"] for side in ("ab" if row["earlier"] == "a" else "ba"))
        for condition, sentence in (("earlier_gray", earlier), ("later_gray", later)):
            expect(item.locator("figure", has_text=condition).locator(".gray")).to_have_attribute(
                "alt", f"{sentence}, in gray"
            )
        letter = item.locator("p b").last.inner_text()
        expect(page.locator("article", has=item)).to_contain_text(f"{letter}: {earlier}")
    assert_readable(page, tmp_path / "gallery")
    page.fill("[name=words]", "DAHLIA")
    expect(page.locator("article:visible")).to_contain_text([FLOWER])


def test_a_sentence_that_everyone_skipped_is_the_leads_and_shows_its_pictures(workspace, browser):
    log_answers(workspace, dict.fromkeys(SENTENCES, 0) | {CAT: "skip"})
    assert "for annotators" not in cli("build", workspace).out
    page = opened(browser, workspace / "report.html")
    expect(page.locator(".causes")).to_contain_text(["1 pair:annotators skipped it (skipped)", "Decide the cases"])
    run_copied(page, page.locator("#cases").get_by_text("Use", exact=True).first)
    cli("build", workspace)
    assert status(workspace)["release"] == "1.0.0"


def test_a_copied_report_gives_commands_for_its_own_folder(demo_workspace, browser, tmp_path):
    copy = shutil.copytree(demo_workspace, tmp_path / "the copy")
    page = opened(browser, copy / "report.html")
    side = page.locator(".side", has_text=CAT)
    side.locator("summary").click()
    side.get_by_text("Replace").click()
    expect(page.locator(".toast")).to_contain_text(f"reopen '{copy}'")
    steps = page.locator("#steps").text_content()
    assert f"visual-explica build '{copy}' --review label-studio" in steps
    assert f"Release 1.0.0 is in {copy}/releases/1.0.0" in steps
    assert str(demo_workspace) not in steps


def test_a_picture_that_another_sentence_holds_is_marked(workspace, browser):
    picks = log_answers(workspace, {CAT: 0, COFFEE: 0})
    cli("build", workspace, *settings(generation__enabled=False))
    side = opened(browser, workspace / "report.html").locator(".side", has_text=COFFEE)
    side.locator("summary").click()
    expect(side.locator(f"figure[data-id='{picks[CAT][:12]}']")).to_contain_text(f"Taken by: {CAT}")
    expect(side.locator(f"figure[data-id='{picks[COFFEE][:12]}']")).not_to_contain_text("Taken")


def test_the_search_finds_a_row_that_was_dropped_for_its_license(workspace, browser):
    table = pd.read_csv(workspace / "corpus/metadata.csv")
    table.loc[0, ["license", "author"]] = "by-nd", "A strict maker's firm"
    table.to_csv(workspace / "corpus/metadata.csv", index=False)
    assert "left out" not in cli("build", workspace).err
    page = opened(browser, workspace / "report.html")
    for words in (
        table.file_name[0],
        "STRICT",
        "no_derivatives",
        "CC BY-ND",
        "“maker\N{RIGHT SINGLE QUOTATION MARK}s firm”",
    ):
        page.fill("[name=words]", words)
        expect(page.locator("#other-matches")).to_contain_text(f"{table.file_name[0]} is left out (no_derivatives)")
    page.fill("[name=words]", "espresso")
    expect(page.locator("#other-matches")).to_be_hidden()


def test_a_pair_whose_orders_contradict_each_other_is_marked_wherever_it_shows(workspace, browser, tmp_path):
    rows = pair_rows()
    rows[2] = (*rows[2][:3], "then", False)
    write_csv(workspace / "pairs.csv", rows)
    release = ve.build(workspace, review="auto", settings={"review.threshold": -1}).release_path
    answers = pd.read_parquet(release / "data/default")[["item_id"]].assign(answer="so")
    ve.score(release, answers, task="connective", out=tmp_path / "results")
    [item_browser] = tmp_path.glob("results/*/*connective*.html")
    for path, count in ((workspace / "report.html", 1), (release / "index.html", 1), (item_browser, 2)):
        marked = opened(browser, path).locator("article", has_text="contradict each other")
        expect(marked).to_contain_text([ASTRONAUT] * count)
