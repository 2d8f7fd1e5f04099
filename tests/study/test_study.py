"""Studies on the real Label Studio. Every rater is a script, which looks the right answers up in the workspace."""

import json
import re
from itertools import count

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.chronology import rows_of
from tests.support.commands import cli, status
from tests.support.label_studio import open_queue
from tests.support.pages import assert_readable, opened
from tests.support.workspaces import CAT, COFFEE, logged, readable_text, rehash, versions
from visual_explica.core.files import sha256
from visual_explica.evaluation.items import side_by_side, task_rows
from visual_explica.recipes.registry import ALL_TASKS
from visual_explica.release.files import VOTES_SCHEMA
from visual_explica.release.listing import list_releases
from visual_explica.study.records import StudyLog

NUMBERS = count()


class Rater:
    def __init__(self, studio, workspace, address=None):
        self.address, self.workspace = address or f"scripted-{next(NUMBERS)}@example.org", workspace
        self.http, _ = studio.submit_form(studio.invite_url, {"email": self.address, "password": "a-long-password-1"})

    def work(self, number, *, wrong=lambda row: False, attentive=True):
        """Answers all that Label All Tasks gives on a list, and returns it."""
        project = re.search(r"projects/(\d+)", study(self.workspace)["lists"][number - 1]["url"])[1]
        asked, met = StudyLog(self.workspace / "study/answers.jsonl").asked(), []
        query = {"id": "next_task", "project": project}
        while (reply := self.http.post("/api/dm/actions", params=query, json={})).is_success:
            met.append(each := asked[reply.json()["data"]["offer"]["question_id"]])
            given = each.expected or "agree"
            if each.role == "question":
                given = self._answer(each, wrong)
            elif each.role == "check" and not attentive:
                given = next(option for option in each.options if option != each.expected)
            is_typed = not each.options and given != "cannot tell"
            result = [
                {
                    "from_name": "answer",
                    "to_name": "question",
                    "type": "choices",
                    "value": {"choices": ["typed" if is_typed else given]},
                }
            ]
            result += [
                {
                    "from_name": "typed",
                    "to_name": "question",
                    "type": "textarea",
                    "value": {"text": [given.replace(",", "")]},
                }
            ] * is_typed
            self.http.post(
                f"/api/tasks/{reply.json()['id']}/annotations/", json={"result": result, "lead_time": 6.0}
            ).raise_for_status()
        return met

    def _answer(self, asked, wrong):
        if not (task := ALL_TASKS.get(asked.task)) or not task.target:
            return "1" if asked.text.startswith(CAT) else "4"
        [row] = (
            row for row in task_rows(list_releases(self.workspace / "releases")[-1], task) if row["key"] == asked.key
        )
        return "cannot tell" if wrong(row) else task.target(row)


def study(workspace):
    return status(workspace)["study"]


def questions(met):
    return [each for each in met if each.role == "question"]


def test_a_study_verifies_items_and_sends_its_failures_back(studio, lead, released, browser, tmp_path, compile_tables):
    def rater():
        return Rater(studio, released)

    def is_cats(row):
        return CAT in (row["sentence_a"], row["sentence_b"])

    picker = Rater(studio, released, "one@example.org")
    assert "needs 18 more people" in cli("study", released, "--dry-run").out
    assert status(released)["study"] is None
    printed = cli("study", released, "--task", "direction", "--raters", 2).out
    assert printed.index("needs 4 more people") < printed.index("/projects/")

    met = (first := rater()).work(1, wrong=is_cats)
    assert [each.role for each in met[:3]] == ["consent", "practice", "practice"]
    assert sorted(each.role for each in met[3:]) == ["check"] * 4 + ["question"] * 3
    rows = pd.read_parquet(released / "releases/1.0.0/data/default").set_index("key")
    for each in questions(met):
        assert each.pictures == (
            sha256(side_by_side(rows.image_a[each.key]["bytes"], rows.image_b[each.key]["bytes"])),
        )
    project = re.search(r"projects/(\d+)", study(released)["lists"][0]["url"])[1]
    sent = json.dumps(
        [each["data"] for each in lead.http.get("/api/tasks", params={"project": project}).json()["tasks"][3:]]
    )
    secrets = [*rows.index, *rows.image_a_id, *rows.sentence_a, "check", "expected", "iconic"]
    assert [each for each in secrets if each in sent] == []

    (careless := rater()).work(1, attentive=False)
    assert not questions(rater().work(1))
    printed = cli("study", released).out
    assert f"({careless.address}) is flagged: failed 4 of 4 attention checks" in printed
    assert (study(released)["uncounted"], versions(released)) == ({"flagged": 3}, ["1.0.0"])
    # Neither a picker nor someone who has seen the other order is given a question.
    assert not questions(picker.work(2))
    assert not questions(first.work(2))
    assert len(questions(rater().work(1, wrong=is_cats))) == 3
    for each in (rater(), rater()):
        each.work(2, wrong=is_cats)

    assert "is complete" in cli("study", released).out
    cli("verify", release := released / "releases/1.0.1")
    items = pd.read_parquet(release / "data/default")
    counts = items[["pair_id", "votes_direction", "right_votes_direction", "verified_direction"]]
    assert set(map(tuple, counts.values)) == {(0, 2, 2, True), (1, 2, 0, False), (2, 2, 2, True)}
    assert "example.org" not in readable_text(release)
    assert "| direction | 6 | 6 | 4 | 1.50 | 1.00 (n=4) |" in (release / "README.md").read_text()
    compile_tables(release)
    cli("results", release, "--out", tmp_path, "--no-zero-shot")
    people = pd.read_csv(next(tmp_path.glob("*/tables/direction-accuracy.csv")), index_col="model").loc["people"]
    assert (people["accuracy"], people["majority accuracy"]) == (pytest.approx(2 / 3), pytest.approx(2 / 3))

    cli("rater", released, careless.address, "--keep")
    cli("build", released)
    assert pd.read_parquet(released / "releases/1.0.2/data/default").votes_direction.sum() == 15
    assert "The lead kept 1 rater whom" in (released / "releases/1.0.2/README.md").read_text()
    assert "never change: 1.0.2." in cli("rater", released, careless.address, "--drop").out
    cli("rater", released, careless.address, "--keep")
    votes = pd.read_parquet(released / "releases/1.0.2/votes.parquet")
    votes[1:].to_parquet(released / "releases/1.0.2/votes.parquet", schema=VOTES_SCHEMA, index=False)
    rehash(released / "releases/1.0.2")
    assert "has other counts than votes.parquet" in cli("verify", released / "releases/1.0.2", expect=1).out

    page = opened(browser, released / "report.html")
    expect(page.locator("#unanswerable")).to_contain_text("Pair 1: 1 of 5 answers to direction were right")
    assert_readable(page, tmp_path / "report")
    page.get_by_text("Pick again", exact=True).click()
    expect(page.locator(".toast")).to_contain_text("repick")
    old = {each["pick"] for each in logged(released) if each["sentence"] in (CAT, COFFEE)}
    cli("repick", released, 1)
    cli("build", released)
    assert (status(released)["unanswerable"], lead.left(released)) == ([], {CAT, COFFEE})
    for sentence in (CAT, COFFEE):
        task = lead.task(released, sentence)
        assert "could not answer from its pair's pictures: 1 of 5" in task["data"]["note"]
        assert task["data"]["offer"]["offered"][0] not in old
        lead.answer(task, 0)
    cli("build", released)
    items = pd.read_parquet(released / "releases/2.0.0/data/default")
    card = (released / "releases/2.0.0/README.md").read_text()
    assert all(each in card for each in ("4 of the 6 questions have all", "| 1 | 1 of 5 answers to direction were"))
    assert items.groupby("pair_id").votes_direction.sum().tolist() == [5, 0, 5]
    assert [(each["number"], each["open"], each["people_needed"]) for each in study(released)["lists"]] == [
        (1, 0, 0),
        (2, 0, 0),
        (3, 1, 2),
        (4, 1, 2),
    ]
    assert [len(questions(each.work(3))) for each in (first, rater())] == [0, 1]


def test_ratings_reach_the_release_and_stand_in_for_the_tables(studio, lead, released, tmp_path):
    cli("study", released, "--task", "fit", "--task", "acceptability", "--raters", 1)
    for number in (1, 2):
        Rater(studio, released).work(number)
    cli("study", released)
    items = pd.read_parquet(released / "releases/1.0.1/data/default").set_index("sentence_a")
    assert items.loc[CAT, ["mean_acceptability", "mean_fit_a", "mean_fit_b"]].tolist() == [4, 1, 4]
    assert [each["to_replace"] for each in status(released)["unanswerable"]] == [[CAT]]
    items[["item_id"]].assign(answer=range(1, 7)).to_csv(tmp_path / "m.csv")
    scores = cli("score", released / "releases/1.0.1", tmp_path / "m.csv", "--task", "acceptability", "--json").lines[0]
    assert scores["figures"]["pearson"]["n"] == 6


def test_a_chronology_study_takes_typed_answers_and_outlives_its_projects(studio, lead, dated):
    assert "no task direction" in cli("study", dated, "--task", "direction", expect=2).err
    cli("study", dated, "--raters", 1, "--limit", 2)
    assert [each["task"] for each in study(dated)["tasks"]] == ["era", "sort", "earlier", "year"]
    Rater(studio, dated).work(1)
    (dated / "study/consent.txt").write_text("Our own <b>terms</b> \u00e9", encoding="utf-16")
    cli("study", dated)
    lead.http.delete(
        re.search(r"/projects/\d+", study(dated)["lists"][1]["url"])[0].replace("/", "/api/", 1) + "/"
    ).raise_for_status()
    cli("study", dated)
    for number in (2, 3, 4):
        assert Rater(studio, dated).work(number)[0].text == "Our own <b>terms</b> \u00e9"
    cli("study", dated)
    cli("verify", release := dated / "releases/1.0.1")
    assert [rows_of(release, task)[f"verified_{task}"].sum() for task in ("era", "sort", "earlier", "year")] == [
        2,
        2,
        8,
        2,
    ]


@pytest.mark.parametrize(("fixture", "tasks"), [("released", ("direction", "connective")), ("dated", ("sort",))])
def test_a_rater_works_by_keyboard(studio, lead, browser, tmp_path, request, fixture, tasks):
    workspace = request.getfixturevalue(fixture)
    cli("study", workspace, *(part for task in tasks for part in ("--task", task)), "--limit", 1, "--raters", 1)
    listed = list(StudyLog(workspace / "study/answers.jsonl").asked().values())
    page, given = open_queue(browser, studio, workspace, study(workspace)["lists"][0]["url"]), []
    for number, asked in enumerate(listed, 1):
        expect(page.locator(".lsf-current-task__task-count")).to_have_text(f"{number} of {len(listed)}")
        expect(page.locator(".study .question")).to_contain_text(asked.text.splitlines()[-1])
        loaded = "[...document.querySelectorAll('.pictures img')].filter(each => each.naturalWidth).length"
        page.wait_for_function(f"{loaded} == {len(asked.pictures)}")
        given.append(asked.expected or (asked.options or [",".join("12345"[: len(asked.pictures)])])[0])
        expect(page.locator(".study .feedback")).to_be_hidden()
        is_typed = not asked.options and given[-1] != "cannot tell"
        page.keyboard.press("t" if is_typed else {"agree": "y", "cannot tell": "x"}.get(given[-1], given[-1][0]))
        expect(page.locator(".study .ant-radio-wrapper-checked")).to_have_count(1)
        if is_typed:
            page.keyboard.press("Tab")
            page.keyboard.type(given[-1])
            page.keyboard.press("Enter")
            expect(page.locator(".typing input")).to_have_count(0)
        if asked.role == "practice":
            expect(page.locator(".study .feedback")).to_contain_text(asked.expected)
        if asked.role in ("question", "consent"):
            assert_readable(page, tmp_path / f"{asked.role}-{asked.task}", ".screen")
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.keyboard.press("Control+Enter")
    cli("study", workspace, "--set", "study.min_seconds=0")
    assert [each.given for each in StudyLog(workspace / "study/answers.jsonl").versions()] == given
    assert study(workspace)["complete"]
