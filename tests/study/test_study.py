"""Studies from their start to a release. Every rater is a script, which looks the answers up in the workspace."""

import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.cards import card_says
from tests.support.chronology import rows_of
from tests.support.commands import cli, status
from tests.support.link import Visitor, served_page, share_of
from tests.support.pages import assert_readable, opened
from tests.support.workspaces import CAT, COFFEE, copy_workspace, logged, readable_text, rehash, versions
from visual_explica.core.files import sha256
from visual_explica.evaluation.items import side_by_side, task_rows
from visual_explica.recipes.registry import ALL_TASKS
from visual_explica.release.files import VOTES_SCHEMA
from visual_explica.release.listing import list_releases

RATER_NUMBERS = count()
FIRST = "first@example.org"
CARELESS = "careless@example.org"
UNTIMED = ("--set", "study.min_seconds=0")


def all_but_the_cat(workspace, asked):
    """Returns the right answer, or "cannot tell" for the pair about the cat. The cat's ratings are 1, and others 4."""
    task = ALL_TASKS.get(asked.task)
    if asked.expected:
        return asked.expected
    if task is None or not task.target:
        return "1" if asked.text.startswith(CAT) else "4"
    release = list_releases(workspace / "releases")[-1]
    [row] = [row for row in task_rows(release, task) if row["key"] == asked.key]
    return "cannot tell" if CAT in (row.get("sentence_a"), row.get("sentence_b")) else task.target(row)


def send_raters_until_none_is_needed(workspace):
    """Returns how many it took."""
    sent = 0
    with served_page(workspace) as (link, _):
        while (visitor := Visitor(workspace, link, f"{next(RATER_NUMBERS)}@example.org")).screen["name"] == "consent":
            visitor.agree().finish(knows=all_but_the_cat)
            sent += 1
    return sent


def study_status(workspace):
    return status(workspace)["study"]


def items_of(release):
    return pd.read_parquet(release / "data/default")


@dataclass(frozen=True)
class FinishedStudy:
    """Holds a finished study's workspace, which no test may change, and what was observed on the way.

    Attributes:
        workspace: It has the release 1.0.0 that was studied, and 1.0.1 with the votes.
        printed: What `study` printed, by stage: "begun", "flagged" and "complete".
        status_when_flagged: The study's status once the careless rater had failed every attention check.
        versions_when_flagged: The releases at that time.
        later_raters: How many people came after that.
    """

    workspace: Path
    printed: dict[str, str]
    status_when_flagged: dict
    versions_when_flagged: list[str]
    later_raters: int

    @property
    def release(self):
        return self.workspace / "releases/1.0.1"


@pytest.fixture(scope="module")
def finished(released_workspace, tmp_path_factory):
    """Runs a study of `direction` to its end, with two raters for each question."""
    workspace = copy_workspace(released_workspace, tmp_path_factory.mktemp("study") / "ws")
    printed = {"begun": cli("study", workspace, "--task", "direction", "--raters", 2, *UNTIMED).out}
    with served_page(workspace) as (link, _):
        Visitor(workspace, link, FIRST).agree().finish(knows=all_but_the_cat)
        Visitor(workspace, link, CARELESS).agree().finish(attentive=False)
    printed["flagged"] = cli("study", workspace).out
    when_flagged = (study_status(workspace), versions(workspace))
    later_raters = send_raters_until_none_is_needed(workspace)
    printed["complete"] = cli("study", workspace).out
    return FinishedStudy(workspace, printed, *when_flagged, later_raters)


@pytest.fixture(scope="module")
def kept_workspace(finished, tmp_path_factory):
    """Is a copy of the finished study in which the lead has kept the careless rater, and released that as 1.0.2."""
    workspace = copy_workspace(finished.workspace, tmp_path_factory.mktemp("kept") / "ws")
    cli("rater", workspace, CARELESS, "--keep")
    cli("build", workspace)
    return workspace


def test_a_dry_run_counts_the_people_and_begins_nothing(released):
    assert "needs 18 more people" in cli("study", released, "--dry-run").out
    assert study_status(released) is None


def test_a_study_says_how_many_people_it_needs_before_it_gives_the_link(finished):
    printed = finished.printed["begun"]
    assert printed.index("needs 4 more people") < printed.index("The link for everyone")


def test_a_share_has_practice_and_then_questions_and_checks(finished):
    roles = [asked.role for asked in share_of(finished.workspace, FIRST)]
    assert roles[:2] == ["practice", "practice"]
    assert sorted(roles[2:]) == ["check"] * 4 + ["question"] * 3


def test_raters_see_the_pictures_that_a_model_gets(finished):
    items = items_of(finished.workspace / "releases/1.0.0").set_index("key")
    for asked in share_of(finished.workspace, FIRST):
        if asked.role == "question":
            item = items.loc[asked.key]
            assert asked.pictures == (sha256(side_by_side(item.image_a["bytes"], item.image_b["bytes"])),)


def test_a_careless_rater_is_flagged_and_their_questions_go_to_someone_else(finished):
    assert f"({CARELESS}) is flagged: failed 4 of 4 attention checks" in finished.printed["flagged"]
    assert finished.status_when_flagged["uncounted"] == {"flagged": 3}
    assert finished.status_when_flagged["people_needed"] == finished.later_raters == 3


def test_the_votes_are_released_only_once_the_study_is_complete(finished):
    assert finished.versions_when_flagged == ["1.0.0"]
    assert "is complete" in finished.printed["complete"]
    cli("verify", finished.release)


def test_the_report_of_a_complete_study_has_the_codes_and_fits_the_screen(finished, browser, tmp_path):
    page = opened(browser, finished.workspace / "report.html")
    page.set_viewport_size({"width": 1280, "height": 800})
    for code in study_status(finished.workspace)["link"]["codes"].values():
        expect(page.get_by_text(code)).to_be_visible()
    raters = page.locator(".raters")
    raters.screenshot(path=tmp_path / "raters.png")
    assert raters.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_the_release_verifies_the_items_that_people_got_right(finished):
    counts = items_of(finished.release)[["pair_id", "votes_direction", "right_votes_direction", "verified_direction"]]
    assert {tuple(row) for row in counts.values} == {(0, 2, 2, True), (1, 2, 0, False), (2, 2, 2, True)}
    assert "| direction | 6 | 6 | 4 | 1.50 | 1.00 (n=4) |" in (finished.release / "README.md").read_text()


def test_the_release_holds_no_raters_address(finished):
    assert "example.org" not in readable_text(finished.release)


def test_the_studys_tables_compile_with_latex(finished, compile_tables):
    compile_tables(finished.release)


def test_the_results_have_a_row_for_people(finished, tmp_path):
    cli("results", finished.release, "--out", tmp_path, "--no-zero-shot")
    accuracies = pd.read_csv(next(tmp_path.glob("*/tables/direction-accuracy.csv")), index_col="model")
    assert accuracies.loc["people", "accuracy"] == pytest.approx(2 / 3)
    assert accuracies.loc["people", "majority accuracy"] == pytest.approx(2 / 3)


def test_a_flagged_rater_counts_once_the_lead_keeps_them(kept_workspace):
    release = kept_workspace / "releases/1.0.2"
    assert items_of(release).votes_direction.sum() == 15
    assert card_says(release, "lead", "kept", 1, "rater")


def test_dropping_a_rater_names_the_releases_that_hold_their_answers(kept_workspace, tmp_path):
    workspace = copy_workspace(kept_workspace, tmp_path / "ws")
    assert "never change: 1.0.2." in cli("rater", workspace, CARELESS, "--drop").out


def test_verify_counts_the_votes_again(kept_workspace, tmp_path):
    release = shutil.copytree(kept_workspace / "releases/1.0.2", tmp_path / "1.0.2")
    votes = pd.read_parquet(release / "votes.parquet")
    votes[1:].to_parquet(release / "votes.parquet", schema=VOTES_SCHEMA, index=False)
    rehash(release)
    assert "has other counts than votes.parquet" in cli("verify", release, expect=1).out


def test_the_report_lists_a_failed_pair_and_offers_to_pick_again(kept_workspace, browser, tmp_path):
    page = opened(browser, kept_workspace / "report.html")
    expect(page.locator("#unanswerable")).to_contain_text("Pair 1: 1 of 5 answers to direction were right")
    assert_readable(page, tmp_path / "report")
    page.get_by_text("Pick again", exact=True).click()
    expect(page.locator(".toast")).to_contain_text("repick")


def test_a_failed_pair_is_picked_again_and_goes_to_new_raters(studio, lead, kept_workspace, tmp_path):
    workspace = copy_workspace(kept_workspace, tmp_path / "ws")
    cli("rater", workspace, CARELESS, "--drop")
    cli("rater", workspace, CARELESS, "--keep")  # The later ruling holds.
    old_picks = {decision["pick"] for decision in logged(workspace) if decision["sentence"] in (CAT, COFFEE)}

    cli("repick", workspace, 1)
    cli("build", workspace)
    assert status(workspace)["unanswerable"] == []
    assert lead.left(workspace) == {CAT, COFFEE}
    for sentence in (CAT, COFFEE):
        task = lead.task(workspace, sentence)
        assert "could not answer from its pair's pictures: 1 of 5" in task["data"]["note"]
        assert task["data"]["offer"]["offered"][0] not in old_picks
        lead.answer(task, 0)

    cli("build", workspace)
    release = workspace / "releases/2.0.0"
    assert card_says(release, 4, 6, "questions", "all")
    assert card_says(release, 1, 5, "answers", "direction")
    assert items_of(release).groupby("pair_id").votes_direction.sum().tolist() == [5, 0, 5]

    assert study_status(workspace)["people_needed"] == send_raters_until_none_is_needed(workspace) == 4


def test_ratings_reach_the_release_and_stand_in_for_the_tables(released, tmp_path):
    cli("study", released, "--task", "fit", "--task", "acceptability", "--raters", 1, *UNTIMED)
    send_raters_until_none_is_needed(released)
    cli("study", released)

    release = released / "releases/1.0.1"
    items = items_of(release).set_index("sentence_a")
    assert items.loc[CAT, ["mean_acceptability", "mean_fit_a", "mean_fit_b"]].tolist() == [4, 1, 4]
    assert [failure["to_replace"] for failure in status(released)["unanswerable"]] == [[CAT]]

    replies = tmp_path / "m.csv"
    items[["item_id"]].assign(answer=range(1, 7)).to_csv(replies)
    scores = cli("score", release, replies, "--task", "acceptability", "--json").lines[0]
    assert scores["figures"]["pearson"]["n"] == 6


def test_a_chronology_study_takes_orders_and_years_under_the_leads_own_consent_text(dated):
    assert "no task direction" in cli("study", dated, "--task", "direction", expect=2).err
    cli("study", dated, "--raters", 1, "--limit", 2, *UNTIMED)
    assert [progress["task"] for progress in study_status(dated)["tasks"]] == ["era", "sort", "earlier", "year"]

    own_terms = "Our own <b>terms</b> \u00e9"
    (dated / "study/consent.txt").write_text(own_terms, encoding="utf-16")
    cli("study", dated)
    with served_page(dated) as (link, _):
        assert Visitor(dated, link, "reader").screen["consent"] == own_terms
    send_raters_until_none_is_needed(dated)

    cli("study", dated)
    release = dated / "releases/1.0.1"
    cli("verify", release)
    verified = {task: rows_of(release, task)[f"verified_{task}"].sum() for task in ("era", "sort", "earlier", "year")}
    assert verified == {"era": 2, "sort": 2, "earlier": 8, "year": 2}
