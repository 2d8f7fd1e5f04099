"""Studies on the real Label Studio. Every rater is a script, which looks the right answers up in the workspace."""

import json
import re
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.chronology import rows_of
from tests.support.commands import cli, status
from tests.support.label_studio import open_queue
from tests.support.pages import assert_readable, opened
from tests.support.workspaces import CAT, COFFEE, copy_workspace, logged, readable_text, rehash, versions
from visual_explica.core.files import sha256
from visual_explica.evaluation.items import side_by_side, task_rows
from visual_explica.recipes.registry import ALL_TASKS
from visual_explica.release.files import VOTES_SCHEMA
from visual_explica.release.listing import list_releases
from visual_explica.study.records import Asked, StudyLog

RATER_NUMBERS = count()
# The address under which the `released` workspace's pictures were picked.
PICKER = "one@example.org"


class Rater:
    """Signs up on the server, and answers through the API in the form that the raters' screen sends."""

    def __init__(self, studio, address=None):
        self.address = address or f"scripted-{next(RATER_NUMBERS)}@example.org"
        self.http, _ = studio.submit_form(studio.invite_url, {"email": self.address, "password": "a-long-password-1"})

    def work(self, workspace, list_number, *, cannot_tell=lambda row: False, attentive=True, declines=False):
        """Answers all that Label All Tasks gives on a list, and returns those entries.

        Questions get their right answer, except about the rows for which `cannot_tell` is true.
        """
        query = {"id": "next_task", "project": project_id(workspace, list_number)}
        entries = study_log(workspace).asked()
        met = []
        while True:
            reply = self.http.post("/api/dm/actions", params=query, json={})
            if not reply.is_success:
                return met
            task = reply.json()
            asked = entries[task["data"]["offer"]["question_id"]]
            if asked.role == "consent":
                given = "decline" if declines else "agree"
            elif asked.role == "question":
                given = answer_to(asked, workspace, cannot_tell)
            elif asked.role == "check" and not attentive:
                given = next(option for option in asked.options if option != asked.expected)
            else:
                given = asked.expected
            body = {"result": screen_result(asked, given), "lead_time": 6.0}
            self.http.post(f"/api/tasks/{task['id']}/annotations/", json=body).raise_for_status()
            met.append(asked)
            if declines:
                return met


def answer_to(asked, workspace, cannot_tell):
    """Returns the right answer or "cannot tell". A rating is 1 if its question begins with the cat, and otherwise 4."""
    task = ALL_TASKS.get(asked.task)
    if task is None or not task.target:
        return "1" if asked.text.startswith(CAT) else "4"
    release = list_releases(workspace / "releases")[-1]
    [row] = [row for row in task_rows(release, task) if row["key"] == asked.key]
    return "cannot tell" if cannot_tell(row) else task.target(row)


def must_be_typed(asked, given):
    return not asked.options and given != "cannot tell"


def screen_result(asked, given):
    """Returns the annotation's result that the screen would send for an answer."""

    def control(name, kind, value):
        return {"from_name": name, "to_name": "question", "type": kind, "value": value}

    if must_be_typed(asked, given):
        return [
            control("answer", "choices", {"choices": ["typed"]}),
            control("typed", "textarea", {"text": [given.replace(",", "")]}),
        ]
    return [control("answer", "choices", {"choices": [given]})]


def study_status(workspace):
    return status(workspace)["study"]


def study_log(workspace):
    return StudyLog(workspace / "study/answers.jsonl")


def project_id(workspace, list_number):
    url = study_status(workspace)["lists"][list_number - 1]["url"]
    return re.search(r"projects/(\d+)", url)[1]


def questions(entries):
    return [asked for asked in entries if asked.role == "question"]


def items_of(release):
    return pd.read_parquet(release / "data/default")


def is_about_the_cat(row):
    return CAT in (row["sentence_a"], row["sentence_b"])


@dataclass(frozen=True)
class FinishedStudy:
    """Holds a finished study's workspace, which no test may change, and what was observed on the way.

    Attributes:
        workspace: It has the release 1.0.0 that was studied, and 1.0.1 with the votes.
        first: The first rater on list 1.
        careless: The second rater on list 1, who failed every attention check.
        printed: What `study` printed, by stage: "begun", "flagged" and "complete".
        given: The entries that the queue gave, by who opened which list.
        sent: The data of list 1's tasks in Label Studio, after the first rater.
        status_when_flagged: The study's status once the careless rater's answers were pulled.
        versions_when_flagged: The releases at that time.
    """

    workspace: Path
    first: Rater
    careless: Rater
    printed: dict[str, str]
    given: dict[str, list[Asked]]
    sent: list[dict]
    status_when_flagged: dict
    versions_when_flagged: list[str]

    @property
    def release(self):
        return self.workspace / "releases/1.0.1"


@pytest.fixture(scope="module")
def finished(studio, released_workspace, tmp_path_factory):
    """Runs a study of `direction` to its end, with two lists and two raters for each question.

    The attentive raters answer everything rightly, except that they cannot tell for pair 1, which is about the cat.
    """
    workspace = copy_workspace(released_workspace, tmp_path_factory.mktemp("study") / "ws")
    picker = Rater(studio, PICKER)
    printed = {}
    given = {}
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in studio.environment.items():
            monkeypatch.setenv(name, value)
        printed["begun"] = cli("study", workspace, "--no-link", "--task", "direction", "--raters", 2).out

        first = Rater(studio)
        given["first on list 1"] = first.work(workspace, 1, cannot_tell=is_about_the_cat)
        with studio.client() as http:
            tasks = http.get("/api/tasks", params={"project": project_id(workspace, 1)}).json()["tasks"]
        careless = Rater(studio)
        careless.work(workspace, 1, attentive=False)
        given["third on list 1"] = Rater(studio).work(workspace, 1)

        decliner = Rater(studio)
        decliner.work(workspace, 2, declines=True)

        printed["flagged"] = cli("study", workspace).out
        status_when_flagged = study_status(workspace)
        versions_when_flagged = versions(workspace)

        given["decliner on list 2"] = decliner.work(workspace, 2)
        given["picker on list 2"] = picker.work(workspace, 2)
        given["first on list 2"] = first.work(workspace, 2)
        given["replacement on list 1"] = Rater(studio).work(workspace, 1, cannot_tell=is_about_the_cat)
        for rater in (Rater(studio), Rater(studio)):
            rater.work(workspace, 2, cannot_tell=is_about_the_cat)
        printed["complete"] = cli("study", workspace).out

    return FinishedStudy(
        workspace=workspace,
        first=first,
        careless=careless,
        printed=printed,
        given=given,
        sent=[task["data"] for task in tasks],
        status_when_flagged=status_when_flagged,
        versions_when_flagged=versions_when_flagged,
    )


@pytest.fixture(scope="module")
def kept_workspace(finished, tmp_path_factory):
    """Is a copy of the finished study in which the lead has kept the careless rater, and released that as 1.0.2."""
    workspace = copy_workspace(finished.workspace, tmp_path_factory.mktemp("kept") / "ws")
    cli("rater", workspace, finished.careless.address, "--keep")
    cli("build", workspace)
    return workspace


def test_a_dry_run_counts_the_people_and_begins_nothing(studio, lead, released):
    assert "needs 18 more people" in cli("study", released, "--no-link", "--dry-run").out
    assert study_status(released) is None


def test_a_study_says_how_many_people_it_needs_before_it_gives_the_links(finished):
    printed = finished.printed["begun"]
    assert printed.index("needs 4 more people") < printed.index("/projects/")


def test_a_list_has_consent_and_practice_and_then_questions_and_checks(finished):
    roles = [asked.role for asked in finished.given["first on list 1"]]
    assert roles[:3] == ["consent", "practice", "practice"]
    assert sorted(roles[3:]) == ["check"] * 4 + ["question"] * 3


def test_raters_see_the_pictures_that_a_model_gets(finished):
    items = items_of(finished.workspace / "releases/1.0.0").set_index("key")
    for asked in questions(finished.given["first on list 1"]):
        item = items.loc[asked.key]
        joined = side_by_side(item.image_a["bytes"], item.image_b["bytes"])
        assert asked.pictures == (sha256(joined),)


def test_label_studio_is_told_no_label_and_no_mark_of_a_check(finished):
    items = items_of(finished.workspace / "releases/1.0.0")
    after_the_practice = json.dumps(finished.sent[3:])
    secrets = [*items.key, *items.image_a_id, *items.sentence_a, "check", "expected", "iconic"]
    assert [secret for secret in secrets if secret in after_the_practice] == []


def test_a_question_leaves_the_queue_once_it_has_enough_answers(finished):
    assert not questions(finished.given["third on list 1"])


def test_a_careless_rater_is_flagged_and_their_questions_go_to_someone_else(finished):
    assert f"({finished.careless.address}) is flagged: failed 4 of 4 attention checks" in finished.printed["flagged"]
    assert finished.status_when_flagged["uncounted"] == {"flagged": 3}
    assert len(questions(finished.given["replacement on list 1"])) == 3


def test_neither_a_picker_nor_someone_who_has_seen_the_other_order_is_given_a_question(finished):
    assert not questions(finished.given["picker on list 2"])
    assert not questions(finished.given["first on list 2"])


def test_someone_who_declines_is_shown_as_such_and_asked_no_more(finished):
    assert "1 declined" in finished.printed["flagged"]
    assert finished.given["decliner on list 2"] == []


def test_the_votes_are_released_only_once_the_study_is_complete(finished):
    assert finished.versions_when_flagged == ["1.0.0"]
    assert "is complete" in finished.printed["complete"]
    cli("verify", finished.release)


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
    assert "The lead kept 1 rater whom" in (release / "README.md").read_text()


def test_dropping_a_rater_names_the_releases_that_hold_their_answers(finished, kept_workspace, tmp_path):
    workspace = copy_workspace(kept_workspace, tmp_path / "ws")
    assert "never change: 1.0.2." in cli("rater", workspace, finished.careless.address, "--drop").out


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


def test_a_failed_pair_is_picked_again_and_goes_on_new_lists(studio, lead, finished, kept_workspace, tmp_path):
    workspace = copy_workspace(kept_workspace, tmp_path / "ws")
    # With the study's id, this copy finds the lists that were answered. No other test looks at those on the server.
    shutil.copy(finished.workspace / "workspace.json", workspace)
    cli("rater", workspace, finished.careless.address, "--drop")
    cli("rater", workspace, finished.careless.address, "--keep")  # The later ruling holds.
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
    card = (release / "README.md").read_text()
    assert "4 of the 6 questions have all" in card
    assert "| 1 | 1 of 5 answers to direction were" in card
    assert items_of(release).groupby("pair_id").votes_direction.sum().tolist() == [5, 0, 5]

    lists = study_status(workspace)["lists"]
    needs = [(listed["number"], listed["open"], listed["people_needed"]) for listed in lists]
    assert needs == [(1, 0, 0), (2, 0, 0), (3, 1, 2), (4, 1, 2)]
    assert len(questions(finished.first.work(workspace, 3))) == 0
    assert len(questions(Rater(studio).work(workspace, 3))) == 1


def test_ratings_reach_the_release_and_stand_in_for_the_tables(studio, lead, released, tmp_path):
    cli("study", released, "--no-link", "--task", "fit", "--task", "acceptability", "--raters", 1)
    for list_number in (1, 2):
        Rater(studio).work(released, list_number)
    cli("study", released)

    release = released / "releases/1.0.1"
    items = items_of(release).set_index("sentence_a")
    assert items.loc[CAT, ["mean_acceptability", "mean_fit_a", "mean_fit_b"]].tolist() == [4, 1, 4]
    assert [failure["to_replace"] for failure in status(released)["unanswerable"]] == [[CAT]]

    replies = tmp_path / "m.csv"
    items[["item_id"]].assign(answer=range(1, 7)).to_csv(replies)
    scores = cli("score", release, replies, "--task", "acceptability", "--json").lines[0]
    assert scores["figures"]["pearson"]["n"] == 6


def test_a_chronology_study_takes_typed_answers_and_outlives_its_projects(studio, lead, dated):
    assert "no task direction" in cli("study", dated, "--no-link", "--task", "direction", expect=2).err
    cli("study", dated, "--no-link", "--raters", 1, "--limit", 2)
    assert [progress["task"] for progress in study_status(dated)["tasks"]] == ["era", "sort", "earlier", "year"]
    Rater(studio).work(dated, 1)

    own_terms = "Our own <b>terms</b> \u00e9"
    (dated / "study/consent.txt").write_text(own_terms, encoding="utf-16")
    cli("study", dated)
    lead.http.delete(f"/api/projects/{project_id(dated, 2)}/").raise_for_status()
    cli("study", dated)
    for list_number in (2, 3, 4):
        consent_form = Rater(studio).work(dated, list_number)[0]
        assert consent_form.text == own_terms

    cli("study", dated)
    release = dated / "releases/1.0.1"
    cli("verify", release)
    verified = {task: rows_of(release, task)[f"verified_{task}"].sum() for task in ("era", "sort", "earlier", "year")}
    assert verified == {"era": 2, "sort": 2, "earlier": 8, "year": 2}


def some_answer(asked):
    """Returns the expected answer if there is one, or else the first option, or else the pictures' own order."""
    if asked.expected:
        return asked.expected
    if asked.options:
        return asked.options[0]
    return ",".join("12345"[: len(asked.pictures)])


def wait_until_shown(page, asked):
    expect(page.locator(".study .question")).to_contain_text(asked.text.splitlines()[-1])
    loaded = "[...document.querySelectorAll('.pictures img')].filter(image => image.naturalWidth).length"
    page.wait_for_function(f"{loaded} == {len(asked.pictures)}")


def enter_by_keyboard(page, asked, given):
    """Chooses or types the answer, without submitting it."""
    is_typed = must_be_typed(asked, given)
    fixed_keys = {"agree": "y", "cannot tell": "x"}
    page.keyboard.press("t" if is_typed else fixed_keys.get(given, given[0]))
    expect(page.locator(".study .ant-radio-wrapper-checked")).to_have_count(1)
    if is_typed:
        page.keyboard.press("Tab")
        page.keyboard.type(given)
        page.keyboard.press("Enter")
        expect(page.locator(".typing input")).to_have_count(0)


@pytest.mark.parametrize(("fixture", "tasks"), [("released", ("direction", "connective")), ("dated", ("sort",))])
def test_a_rater_works_by_keyboard(studio, lead, browser, tmp_path, request, fixture, tasks):
    workspace = request.getfixturevalue(fixture)
    task_options = [part for task in tasks for part in ("--task", task)]
    cli("study", workspace, "--no-link", *task_options, "--limit", 1, "--raters", 1)
    entries = list(study_log(workspace).asked().values())
    answers = [some_answer(asked) for asked in entries]

    page = open_queue(browser, studio, workspace, study_status(workspace)["lists"][0]["url"])
    for number, (asked, given) in enumerate(zip(entries, answers, strict=True), 1):
        expect(page.locator(".lsf-current-task__task-count")).to_have_text(f"{number} of {len(entries)}")
        wait_until_shown(page, asked)
        expect(page.locator(".study .feedback")).to_be_hidden()
        enter_by_keyboard(page, asked, given)
        if asked.role == "practice":
            expect(page.locator(".study .feedback")).to_contain_text(asked.expected)
        if asked.role in ("question", "consent"):
            assert_readable(page, tmp_path / f"{asked.role}-{asked.task}", ".screen")
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.keyboard.press("Control+Enter")

    cli("study", workspace, "--set", "study.min_seconds=0")
    assert [answer.given for answer in study_log(workspace).versions()] == answers
    assert study_status(workspace)["complete"]
