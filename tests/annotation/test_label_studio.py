"""Each of Label Studio's traps, against the real server."""

import json
import stat
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pandas as pd
import pytest
from PIL import Image

from tests.support.cards import card_says
from tests.support.commands import cli, free_port, settings, status
from tests.support.label_studio import values
from tests.support.workspaces import (
    ASTRONAUT,
    CAT,
    COFFEE,
    FIXTURES,
    FLOWER,
    PAGODA,
    ROCKET,
    SENTENCES,
    logged,
    readable_text,
)
from visual_explica.annotation.label_studio import comparison, connection
from visual_explica.annotation.label_studio.connection import Connection
from visual_explica.core.files import file_sha256

FORMAT_1_SCREEN = (FIXTURES / "screen-of-format-1.xml").read_text()


def pick_best(annotator, workspace, sentences=SENTENCES):
    for task in annotator.tasks(workspace):
        if task["data"]["sentence"] in sentences:
            annotator.answer(task, 0)


@contextmanager
def faulty_proxy(url, fault):
    """Passes everything on, but `fault(handler)` may spoil a reply by returning a status, or 0 to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
            reply = httpx.request(self.command, url + self.path, content=body, headers=headers, follow_redirects=True)
            if (spoiled := fault(self)) == 0:
                self.rfile.read(1)  # Returns when the client has timed out and gone.
                return
            self.send_response(spoiled or reply.status_code)
            self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
            self.end_headers()
            self.wfile.write(b"Bad gateway" if spoiled else reply.content)

        do_GET = do_POST = do_PATCH = do_DELETE = forward  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_local_server_is_closed_and_its_secrets_private(studio):
    assert studio.login["password"] in studio.printed
    assert stat.S_IMODE((studio.workspace / "label-studio/login.json").stat().st_mode) == 0o600
    assert stat.S_IMODE((studio.workspace / "label-studio").stat().st_mode) == 0o700
    _, response = studio.submit_form(
        "/user/signup/", {"email": "stranger@example.org", "password": "a-long-password-1"}
    )
    assert response.status_code == 403


def test_a_second_server_and_a_busy_port_are_refused(studio, tmp_path):
    assert "already running" in cli("label-studio", studio.workspace, "--port", free_port(), expect=2).err
    assert "is in use" in cli("label-studio", tmp_path, "--port", httpx.URL(studio.url).port, expect=2).err


def test_each_sentence_gets_one_task_that_hides_its_label_and_whose_pictures_load(workspace, lead, studio):
    assert f"6 sentences wait for annotators at {studio.url}/projects/" in cli("build", workspace).out
    tasks = lead.tasks(workspace)
    cli("build", workspace)
    assert [task["id"] for task in lead.tasks(workspace)] == [task["id"] for task in tasks]
    assert sorted(task["data"]["sentence"] for task in tasks) == sorted(SENTENCES)

    data = lead.task(workspace, CAT)["data"]
    assert [option["hotkey"] for option in data["options"]] == list("1234567890x")
    assert data["options"][-1]["value"] == "none"
    assert COFFEE in data["partner"]
    assert not any(word in json.dumps(data) for word in ("because", '"so"', "pair"))
    assert lead.http.get(data["options"][0]["html"].split('"')[1]).content.startswith(b"\xff\xd8")


@pytest.mark.parametrize("failure", [502, 0], ids=["502", "timeout"])
def test_an_import_whose_reply_is_lost_is_not_repeated(workspace, lead, studio, monkeypatch, failure):
    imports = []

    def lose_first_import(request):
        if "/import" in request.path and "json" in request.headers.get("Content-Type", ""):
            imports.append(request.path)
            return failure
        return None

    monkeypatch.setattr(connection, "_TIMEOUT_SECONDS", 8)
    with faulty_proxy(studio.url, lose_first_import) as proxy:
        monkeypatch.setenv("LABEL_STUDIO_URL", proxy)
        cli("build", workspace)
    assert len(imports) == 1
    assert len(lead.tasks(workspace)) == len(SENTENCES)


def test_no_task_is_sent_while_its_pictures_do_not_load(workspace, lead, studio, monkeypatch):
    with faulty_proxy(studio.url, lambda request: 404 if request.path.startswith("/data/") else None) as proxy:
        monkeypatch.setenv("LABEL_STUDIO_URL", proxy)
        assert "does not serve the picture" in cli("build", workspace, expect=1).err
    mark = "picks-" + json.loads((workspace / "workspace.json").read_text())["workspace_id"]
    projects = lead.http.get("/api/projects", params={"page_size": 100}).json()["results"]
    assert [project["task_number"] for project in projects if mark in project["description"]] == [0]


def test_only_real_picks_count_and_the_other_sentences_are_offered_again(workspace, lead):
    cli("build", workspace)
    tasks = {sentence: lead.task(workspace, sentence) for sentence in SENTENCES}
    lead.answer(tasks[CAT], 0, was_cancelled=True)
    lead.answer(tasks[COFFEE], None)
    lead.answer(tasks[ROCKET], "f" * 64)
    lead.answer(tasks[ASTRONAUT], 0)
    lead.draft(tasks[PAGODA], 0)
    cli("build", workspace)

    now = status(workspace)
    counts = {"pick": 1, "none": 0, "skip": 1, "empty": 1, "not_offered": 1, "withdrawn": 0, "draft": 1}
    assert now["review"]["answers"] == counts
    assert (now["sentences"]["settled"], now["sentences"]["waiting"]) == (1, 5)
    for sentence in (COFFEE, ROCKET):
        again = lead.task(workspace, sentence)
        assert (again["annotations"], again["is_labeled"]) == ([], False)
        assert "was empty" in again["data"]["note"]


def test_a_skipped_task_goes_to_others_and_then_to_the_lead_but_can_still_be_answered(workspace, lead, team):
    cli("build", workspace, *settings(review__max_skips=2))
    for skipper, advice in zip(team, ("in nobody's queue", "needs the lead"), strict=True):
        skipper.answer(lead.task(workspace, CAT), None, was_cancelled=True)
        assert advice in cli("build", workspace).out
        assert skipper.left(workspace) == set(SENTENCES) - {CAT}
    assert [(case["sentence"], case["reason"]) for case in status(workspace)["needs_lead"]] == [(CAT, "skipped")]
    assert CAT in lead.left(workspace)
    lead.answer(lead.task(workspace, CAT), 0)
    cli("build", workspace)
    assert status(workspace)["sentences"]["settled"] == 1


@pytest.mark.usefixtures("no_task_on_screen")
def test_reopening_takes_a_skipped_task_out_of_the_queue(workspace, lead):
    cli("build", workspace, *settings(review__max_skips=1))
    lead.answer(lead.task(workspace, CAT), None, was_cancelled=True)
    cli("reopen", workspace, CAT)
    cli("build", workspace)
    assert len(lead.tasks(workspace)) == len(SENTENCES)
    assert "another look" in lead.task(workspace, CAT)["data"]["note"]


def test_an_edited_answer_supersedes_and_a_deleted_one_is_withdrawn(workspace, lead):
    cli("build", workspace)
    task = lead.task(workspace, CAT)
    annotation = lead.answer(task, 0)
    cli("build", workspace)
    lead.edit(annotation, task, 1)
    cli("build", workspace)
    cli("build", workspace)
    assert [record["pick"] for record in logged(workspace)] == values(task)[:2]
    assert values(task)[1][:12] in (workspace / "report.html").read_text()

    lead.http.delete(f"/api/annotations/{annotation['id']}/").raise_for_status()
    cli("build", workspace)
    assert logged(workspace)[-1]["kind"] == "withdrawn"
    assert status(workspace)["sentences"]["settled"] == 0


def test_a_better_query_brings_new_pictures_and_a_collision_returns_the_later_pick(workspace, lead):
    cli("build", workspace)
    first = {sentence: lead.task(workspace, sentence) for sentence in SENTENCES}
    lead.answer(first[PAGODA], "none", query=FLOWER)
    shared = next(value for value in values(first[CAT]) if value in values(first[COFFEE]))
    lead.answer(first[COFFEE], shared)
    lead.answer(first[CAT], shared)
    cli("build", workspace)

    again = lead.task(workspace, PAGODA)
    assert set(values(again)) & set(values(first[PAGODA])) == {"none"}
    assert FLOWER in again["data"]["note"]
    assert lead.task(workspace, COFFEE)["id"] == first[COFFEE]["id"]
    returned = lead.task(workspace, CAT)
    assert "another sentence" in returned["data"]["note"]
    assert shared not in values(returned)


@pytest.mark.usefixtures("no_task_on_screen")
def test_changed_settings_replace_open_tasks_and_leave_answered_ones_alone(workspace, lead):
    cli("build", workspace)
    answered = lead.task(workspace, CAT)
    lead.answer(answered, 0)
    cli("build", workspace, *settings(search__candidates=4, review__annotators=2))

    tasks = {task["data"]["sentence"]: task for task in lead.tasks(workspace)}
    assert len(lead.tasks(workspace)) == len(SENTENCES)
    assert (tasks[CAT]["id"], tasks[CAT]["is_labeled"]) == (answered["id"], True)
    assert {(len(values(task)), task["overlap"]) for sentence, task in tasks.items() if sentence != CAT} == {(5, 2)}
    assert status(workspace)["sentences"]["settled"] == 1


@pytest.mark.usefixtures("no_task_on_screen")
def test_a_task_answered_while_it_is_being_replaced_is_not_deleted(workspace, lead, studio, monkeypatch):
    cli("build", workspace)
    task, listings = lead.task(workspace, CAT), []

    def answer_after_the_last_listing(request):
        if request.path.startswith("/api/tasks/?"):
            listings.append(request.path)
            if len(listings) == 2:
                lead.answer(task, 0)

    with faulty_proxy(studio.url, answer_after_the_last_listing) as proxy, monkeypatch.context() as patch:
        patch.setenv("LABEL_STUDIO_URL", proxy)
        cli("build", workspace, *settings(search__candidates=4))
    cli("build", workspace)
    assert [record["pick"] for record in logged(workspace)] == [values(task)[0]]
    assert len(lead.tasks(workspace)) == len(SENTENCES)


def test_a_team_decides_by_majority_or_tie_break_and_the_release_hides_its_addresses(workspace, lead, team):
    cli("build", workspace, *settings(review__annotators=3))
    everyone = [lead, *team]
    for task in lead.tasks(workspace):
        votes = {CAT: [0, 1, "none"], ROCKET: ["none", 0, 0]}.get(task["data"]["sentence"], [0, 0, 0])
        for annotator, vote in zip(everyone, votes, strict=True):
            annotator.answer(task, vote)
    first = lead.task(workspace, CAT)
    cli("build", workspace)

    tie_break = lead.task(workspace, CAT)
    assert sorted(values(tie_break)) == sorted([*values(first)[:2], "none"])
    assert "disagreed" in tie_break["data"]["note"]
    for annotator in team:
        annotator.answer(tie_break, values(first)[1])
    cli("build", workspace)

    review = status(workspace)["review"]
    assert (review["annotators"], review["median_seconds"]) == (3, 4.0)
    # Of 18 votes, 15 are for the first position, 1 for the second and 2 for none; 5 is the within-task disagreement.
    assert review["agreement"] == pytest.approx(1 - 17 * 5 / (18**2 - 15**2 - 1**2 - 2**2), abs=0.001)
    release = workspace / "releases/1.0.0"
    images = pd.read_parquet(release / "images.parquet").set_index("image_id")
    assert list(images.picked_by[values(first)[1]]) == ["annotator-2", "annotator-3"]
    assert "annotator-2" in readable_text(release)
    assert card_says(release, 6, "annotator", "other sentence")
    assert "example.org" not in readable_text(release)


def test_a_deleted_project_is_made_again_with_the_unanswered_tasks_only(workspace, lead):
    cli("build", workspace)
    pick_best(lead, workspace, [CAT, COFFEE])
    cli("build", workspace)
    lead.http.delete(f"/api/projects/{lead.project(workspace)}/").raise_for_status()
    cli("build", workspace)
    assert {task["data"]["sentence"] for task in lead.tasks(workspace)} == {ASTRONAUT, ROCKET, PAGODA, FLOWER}
    assert status(workspace)["pairs"]["ready"] == 1


def test_an_export_gives_a_release_without_the_server_and_is_not_counted_twice(workspace, lead, monkeypatch, tmp_path):
    cli("build", workspace)
    pick_best(lead, workspace)
    export = tmp_path / "export.json"
    export.write_bytes(lead.http.get(f"/api/projects/{lead.project(workspace)}/export?exportType=JSON").content)
    assert "answers: 6" in cli("import-answers", workspace, export).out
    with monkeypatch.context() as patch:
        patch.setenv("LABEL_STUDIO_URL", f"http://127.0.0.1:{free_port()}")
        assert "Release 1.0.0" in cli("build", workspace).out
    assert "Nothing has changed" in cli("build", workspace).out
    assert len(logged(workspace)) == 6

    export.write_bytes(lead.http.get(f"/api/projects/{lead.project(workspace)}/export?exportType=JSON_MIN").content)
    assert "format JSON" in cli("import-answers", workspace, export, expect=2).err


def test_a_personal_token_works_too(workspace, lead, studio, monkeypatch):
    session, _ = studio.submit_form(
        "/user/login/", {"email": studio.login["username"], "password": studio.login["password"]}
    )
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", session.post("/api/token/").raise_for_status().json()["token"])
    cli("build", workspace)
    assert len(lead.tasks(workspace)) == len(SENTENCES)


def test_a_wrong_token_or_a_stopped_server_gets_one_message(workspace, lead, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "0" * 40)
    assert "refuses the token in LABEL_STUDIO_API_KEY" in cli("build", workspace, expect=2).err
    monkeypatch.setenv("LABEL_STUDIO_URL", f"http://127.0.0.1:{free_port()}")
    message = cli("build", workspace, expect=1).err
    assert message.count("does not answer") == 1
    assert "Traceback" not in message


def test_a_banned_picture_leaves_every_task_and_the_server_and_the_others_keep_their_keys(workspace, lead, team):
    cli("build", workspace)
    started = lead.task(workspace, CAT)
    team[0].draft(started, 1)
    option, *others = started["data"]["options"]
    cli("ban", workspace, option["value"][:10])
    on_screens = [task["id"] for task in lead.tasks(workspace)]
    cli("build", workspace)
    assert [task["id"] for task in lead.tasks(workspace)] == on_screens
    assert not any(option["value"] in values(task) for task in lead.tasks(workspace))
    assert (lead.task(workspace, CAT)["id"], lead.task(workspace, CAT)["data"]["options"]) == (started["id"], others)
    assert not lead.http.get(option["html"].split('"')[1]).is_success


def test_a_decided_or_excluded_task_leaves_the_queue_and_returns_when_a_vote_is_deleted(workspace, lead, team):
    cli("build", workspace, *settings(review__annotators=3))
    votes = [annotator.answer(lead.task(workspace, CAT), 0) for annotator in team]
    lead.draft(lead.task(workspace, ROCKET), 0)
    cli("settle", workspace, ROCKET, "--exclude")
    cli("build", workspace)
    assert lead.left(workspace) == {COFFEE, PAGODA, FLOWER}
    assert "<img" in lead.task(workspace, COFFEE)["data"]["partner"]
    team[0].http.delete(f"/api/annotations/{votes[0]['id']}/").raise_for_status()
    cli("build", workspace)
    assert (CAT in lead.left(workspace), lead.task(workspace, CAT)["overlap"]) == (True, 3)
    assert "<img" not in lead.task(workspace, COFFEE)["data"]["partner"]


def test_the_partner_can_be_hidden_and_the_card_says_so(workspace, lead):
    cli("build", workspace, *settings(review__show_partner=False))
    assert "espresso" not in json.dumps(lead.task(workspace, CAT)["data"])
    pick_best(lead, workspace)
    cli("build", workspace)
    assert card_says(workspace / "releases/1.0.0", "annotator", "alone")


@pytest.mark.usefixtures("no_task_on_screen")
def test_a_project_with_format_1s_screen_gets_the_new_one_and_keeps_its_work(workspace, lead, team):
    cli("build", workspace, *settings(review__annotators=2))
    old, mark = lead.tasks(workspace), json.loads((workspace / "workspace.json").read_text())["workspace_id"]
    lead.http.delete(f"/api/projects/{lead.project(workspace)}/").raise_for_status()
    project = {
        "title": "Old",
        "description": f"picks-{mark}",
        "label_config": FORMAT_1_SCREEN,
        "maximum_annotations": 2,
    }
    number = lead.http.post("/api/projects/", json=project).raise_for_status().json()["id"]
    data = [{name: task["data"][name] for name in ("sentence", "note", "options", "offer")} for task in old]
    for each in data:
        del each["offer"]["with_partner"]
    lead.http.post(f"/api/projects/{number}/import", json=data).raise_for_status()
    started = lead.http.get("/api/tasks", params={"project": number}).json()["tasks"][0]
    team[0].answer(started, 0)
    cli("build", workspace)
    assert "$partner" in lead.http.get(f"/api/projects/{number}/").json()["label_config"]
    now = lead.task(workspace, started["data"]["sentence"])
    assert (now["id"], now["data"]["partner"], len(lead.tasks(workspace))) == (started["id"], "<p></p>", 6)
    assert [(each["pick"], each["with_partner"]) for each in logged(workspace)] == [(values(started)[0], None)]


def test_every_answer_is_pulled_from_a_server_that_caps_its_pages(workspace, lead, monkeypatch):
    cli("build", workspace)
    for task in lead.tasks(workspace):
        lead.answer(task, "none")
    get = Connection.get
    monkeypatch.setattr(Connection, "get", lambda self, path, **query: get(self, path, **query | {"page_size": 4}))
    cli("build", workspace, "--set", "generation.enabled=false")
    assert len(logged(workspace)) == 6


def test_copies_of_a_banned_picture_leave_a_started_task_too(workspace, lead, team):
    cli("build", workspace)
    team[0].draft(started := lead.task(workspace, CAT), 1)
    shown = values(started)[0]
    [file] = (each for each in workspace.glob("corpus/*.jpg") if file_sha256(each) == shown)
    Image.open(file).save(copy := workspace / "copy.jpg", quality=60)
    cli("supply", workspace, COFFEE, copy, "--license", "CC0")
    cli("ban", workspace, file_sha256(copy))
    cli("build", workspace)
    assert values(lead.task(workspace, CAT)) == values(started)[1:]


def test_a_replaced_task_can_still_be_submitted_and_is_deleted_a_day_later(workspace, lead, monkeypatch):
    cli("build", workspace)
    on_screen = lead.task(workspace, CAT)
    cli("build", workspace, "--set", "search.candidates=3")
    assert len(lead.tasks(workspace)) == 2 * len(SENTENCES)
    lead.answer(on_screen, 7, report=8)
    monkeypatch.setattr(comparison, "_LOCK_TIME", timedelta(0))
    cli("build", workspace)
    assert (logged(workspace)[0]["pick"], status(workspace)["sentences"]["settled"]) == (values(on_screen)[7], 1)
    assert [each["image_id"] for each in status(workspace)["reported"]] == [values(on_screen)[8]]
    assert len(lead.tasks(workspace)) == len(SENTENCES) + 1
    assert lead.left(workspace) == set(SENTENCES) - {CAT}
