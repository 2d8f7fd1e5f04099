"""One real Label Studio for the whole test run, started as a user would, and scripted annotators for it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.commands import free_port, serving, status
from visual_explica import api


@dataclass
class Studio:
    workspace: Path
    printed: str
    login: dict
    invite_url: str

    @property
    def url(self):
        return self.login["url"]

    @property
    def environment(self):
        return {"LABEL_STUDIO_URL": self.url, "LABEL_STUDIO_API_KEY": self.login["token"]}

    def client(self, token=None):
        headers = {"Authorization": f"Token {token or self.login['token']}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120)

    def submit_form(self, path, fields):
        """Returns the session, as a browser would hold it."""
        session = httpx.Client(base_url=self.url, timeout=120)
        session.get(path)
        response = session.post(path, data=fields | {"csrfmiddlewaretoken": session.cookies.get("csrftoken")})
        session.headers["X-CSRFToken"] = session.cookies.get("csrftoken", "")
        return session, response


class Annotator:
    """Answers through the API, in the form that the picking screen sends."""

    def __init__(self, http):
        self.http = http

    def project(self, workspace):
        """It does not run the command, which would catch whatever other threads print meanwhile."""
        address = api.status(workspace).details["label_studio_url"]
        return int(re.search(r"projects/(\d+)", address)[1])

    def tasks(self, workspace):
        query = {"project": self.project(workspace), "fields": "all", "page_size": 1000}
        return self.http.get("/api/tasks", params=query).raise_for_status().json()["tasks"]

    def task(self, workspace, sentence):
        """The sentence's latest."""
        return max((t for t in self.tasks(workspace) if t["data"]["sentence"] == sentence), key=lambda t: t["id"])

    def left(self, workspace):
        """The sentences that Label Studio's own queue would give this annotator."""
        found, project = set(), self.project(workspace)
        for task in self.tasks(workspace):
            only = {"selectedItems": {"all": False, "included": [task["id"]]}}
            if self.http.post("/api/dm/actions", params={"id": "next_task", "project": project}, json=only).is_success:
                found.add(task["data"]["sentence"])
        return found

    def answer(self, task, choice, query=None, report=None, **fields):
        """`choice` is a position, a value, or None for an empty answer. `report` is a position."""
        body = {"result": result(task, choice, query, report), "lead_time": 4.0} | fields
        return self.http.post(f"/api/tasks/{task['id']}/annotations/", json=body).raise_for_status().json()

    def draft(self, task, choice):
        self.http.post(f"/api/tasks/{task['id']}/drafts", json={"result": result(task, choice)}).raise_for_status()

    def edit(self, annotation, task, choice, **fields):
        body = {"result": result(task, choice)} | fields
        self.http.patch(f"/api/annotations/{annotation['id']}/", json=body).raise_for_status()


def values(task):
    return [option["value"] for option in task["data"]["options"]]


def result(task, choice, query=None, report=None):
    def control(name, kind, value):
        return {"from_name": name, "to_name": "sentence", "type": kind, "value": value}

    value = values(task)[choice] if isinstance(choice, int) else choice
    return [
        control("zoom", "choices", {"choices": ["Enlarge my pick"]}),
        *([control("pick", "choices", {"choices": [value]})] if value else []),
        *([control("query", "textarea", {"text": [query]})] if query else []),
        *([control("report", "choices", {"choices": [f"report-{report + 1}"]})] if report is not None else []),
    ]


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    workspace = folder / "ws"
    with serving("label-studio", workspace, "--port", free_port(), ready="Leave this", log=folder / "log") as printed:
        login = json.loads((workspace / "label-studio/login.json").read_text())
        yield Studio(workspace, printed, login, re.search(r"Invite annotators with (\S+)", printed)[1])


@pytest.fixture
def lead(studio, monkeypatch):
    """To any other workspace, the server is a lab's own that shares no disk."""
    for name, value in studio.environment.items():
        monkeypatch.setenv(name, value)
    with studio.client() as http:
        yield Annotator(http)


@pytest.fixture(scope="session")
def team(studio):
    """Two more accounts, made with the invite link."""
    sessions = []
    for email in ("second@example.org", "third@example.org"):
        session, response = studio.submit_form(studio.invite_url, {"email": email, "password": "a-long-password-1"})
        assert response.status_code == 302, response.text
        sessions.append(Annotator(session))
    return sessions


def open_queue(browser, studio, workspace, url=None):
    """The lead's first task in a browser, past the guidelines."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.set_default_timeout(90_000)
    page.route("**/heidi-tips**", lambda route: route.abort())  # The server would fetch these from the web.
    page.goto(f"{studio.url}/user/login/")
    page.fill("#email", studio.login["username"])
    page.fill("#password", studio.login["password"])
    page.click("button[type=submit]")
    page.goto(url or status(workspace)["label_studio_url"])
    page.get_by_text("Label All Tasks").click()
    expect(page.get_by_text("Content warning.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Content warning.")).to_be_hidden()
    return page


@pytest.fixture
def no_task_on_screen(monkeypatch):
    """Has builds delete outdated tasks at once, as they do those far down a long queue."""
    monkeypatch.setattr("visual_explica.annotation.label_studio.project.may_be_on_screen", lambda *_: set())
