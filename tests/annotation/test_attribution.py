"""An answer counts for what was on the screen, under its author's own name. Annotators here are not the lead."""

import json

import pytest

from tests.support.commands import cli, settings, status
from tests.support.label_studio import result, values
from tests.support.workspaces import CAT, COFFEE, ROCKET, logged
from visual_explica.core.files import file_sha256


def votes(workspace):
    return [(each["annotator"].partition("@")[0], each["pick"]) for each in logged(workspace)]


@pytest.mark.usefixtures("no_task_on_screen")
def test_no_task_id_comes_to_mean_something_else(workspace, lead, team):
    cli("build", workspace)
    seen = {task["id"]: task for task in lead.tasks(workspace)}
    cli("build", workspace, *settings(search__candidates=4))
    assert not seen.keys() & {task["id"] for task in lead.tasks(workspace)}

    newest = max(lead.tasks(workspace), key=lambda task: task["id"])
    cli("settle", workspace, newest["data"]["sentence"], "--exclude")
    cli("build", workspace)
    others = lead.http.post("/api/projects", json={"title": "Someone else's"}).json()["id"]
    lead.http.post(f"/api/projects/{others}/import", json=[{"text": "x"}] * 8).raise_for_status()
    cli("reopen", workspace, newest["data"]["sentence"])
    cli("build", workspace)
    for stale in (newest, seen[max(seen)]):
        reply = team[0].http.post(f"/api/tasks/{stale['id']}/annotations/", json={"result": result(stale, "none")})
        assert reply.status_code == 404


def test_an_annotators_draft_is_counted_and_keeps_its_task(workspace, lead, team):
    cli("build", workspace)
    started = lead.task(workspace, CAT)
    for annotator in team:
        annotator.draft(started, 0)
    cli("build", workspace, *settings(search__candidates=4))
    assert status(workspace)["review"]["answers"]["draft"] == 2
    assert lead.task(workspace, CAT)["id"] == started["id"]
    assert len(values(lead.task(workspace, COFFEE))) == 4 + 1


def test_an_edit_of_a_colleagues_answer_is_the_editors_own(workspace, lead, team):
    cli("build", workspace, *settings(review__annotators=3))
    cat, coffee = lead.task(workspace, CAT), lead.task(workspace, COFFEE)
    pulled = team[0].answer(cat, 0)
    cli("build", workspace)
    team[1].edit(pulled, cat, 1)
    team[1].edit(team[0].answer(coffee, 0), coffee, 1)
    cli("build", workspace)
    printed = cli("build", workspace).out
    assert votes(workspace) == [("second", values(cat)[0]), ("third", values(cat)[1]), ("third", values(coffee)[1])]
    assert f"third@example.org edited second@example.org's answer for {CAT!r}. Each counts" in printed
    assert "had not been pulled" in printed


def test_an_edit_by_nobody_known_leaves_the_first_answer(workspace, lead, team, tmp_path):
    cli("build", workspace)
    task = lead.task(workspace, CAT)
    annotation = team[0].answer(task, 0)
    cli("build", workspace)
    team[1].edit(annotation, task, 1)
    tasks = lead.http.get(f"/api/projects/{lead.project(workspace)}/export?exportType=JSON").json()
    del tasks[0]["annotations"][0]["updated_by"]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    assert "does not say by whom" in cli("import-answers", workspace, tmp_path / "export.json").err
    assert votes(workspace) == [("second", values(task)[0])]


@pytest.mark.parametrize("pulled", [True, False])
def test_a_vote_stands_when_its_task_is_skipped_afterwards(workspace, lead, team, pulled):
    cli("build", workspace)
    task = lead.task(workspace, CAT)
    annotation = team[0].answer(task, 1)
    if pulled:
        cli("build", workspace)
    team[0].edit(annotation, task, None if pulled else 1, was_cancelled=True)
    for _ in range(2):
        cli("build", workspace)
        assert (votes(workspace), status(workspace)["sentences"]["settled"]) == ([("second", values(task)[1])], 1)


def test_both_annotators_searches_bring_pictures_beside_the_pick(workspace, lead, team):
    cli("build", workspace, *settings(review__annotators=2, search__candidates=3))
    task = lead.task(workspace, CAT)
    team[0].answer(task, 1, query=ROCKET)
    team[1].answer(task, "none", query=COFFEE)
    cli("build", workspace)
    shown = {file_sha256(path): path.stem.partition("-")[0] for path in (workspace / "corpus").iterdir()}
    carried, *found, _ = values(lead.task(workspace, CAT))
    assert (carried, [shown[each] for each in found]) == (values(task)[1], ["rocket", "coffee"])


def test_a_report_made_with_a_skip_of_an_answered_task_is_logged_once(workspace, lead, team):
    cli("build", workspace)
    annotation = team[0].answer(task := lead.task(workspace, CAT), 1)
    cli("build", workspace)
    team[0].edit(annotation, task, 1, result=result(task, 1, report=2), was_cancelled=True)
    for _ in range(2):
        cli("build", workspace)
        assert [each["kind"] for each in logged(workspace)] == ["pick", "skip"]
        assert [each["image_id"] for each in status(workspace)["reported"]] == [values(task)[2]]
        assert status(workspace)["sentences"]["settled"] == 1
