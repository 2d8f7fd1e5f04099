"""Scripted raters for the study's own page. They look the right answers up in the workspace."""

from contextlib import contextmanager

import httpx

from visual_explica.evaluation.items import task_rows
from visual_explica.recipes.registry import ALL_TASKS
from visual_explica.release.listing import list_releases
from visual_explica.study.records import Share, StudyLog
from visual_explica.web.raters_link import raters_page
from visual_explica.workspace.folder import Workspace


@contextmanager
def served_page(root):
    """Yields the link and the preview's."""
    with raters_page(Workspace(root), "127.0.0.1", 0) as access:
        yield [f"http://127.0.0.1:{access.port}/{secret}/" for secret in (access.secret, access.preview_secret)]


def study_log(root):
    return StudyLog(Workspace(root).study)


def share_of(root, rater):
    log = study_log(root)
    [share] = [record for record in log.decisions if isinstance(record, Share) and record.rater == rater]
    entries = log.asked()
    return [entries[question_id] for question_id in share.questions]


def right_answer(root, asked):
    task = ALL_TASKS.get(asked.task)
    if asked.expected or not (task and task.target):
        return asked.expected or "4"
    rows = task_rows(list_releases(root / "releases")[0], task)
    return next(task.target(row) for row in rows if row["key"] == asked.key)


class Visitor:
    """Sends what the page's script would. `received` has the text of every reply."""

    def __init__(self, root, link, rater, parameter="PROLIFIC_PID"):
        self.root, self.rater, self.received = root, rater, []
        self.http = httpx.Client(base_url=link, params={parameter: rater}, trust_env=False)
        self.screen = {}
        self.do("look")

    def step(self, action, given=""):
        name = (self.screen.get("question") or {}).get("name") or self.screen.get("consent_name", "")
        return {"action": action, "given": given, "question": name, "turn": self.screen.get("turn", 0), "seconds": 5}

    def do(self, action, given=""):
        reply = self.http.post("step", json=self.step(action, given)).raise_for_status()
        self.received.append(reply.text)
        self.screen = reply.json()
        return self.screen

    def agree(self):
        self.do("answer", "agree")
        return self

    @property
    def asked(self):
        return share_of(self.root, self.rater)[-self.screen["left"]]

    def answer(self, count=1000, *, attentive=True, skips=(), knows=None):
        """`skips` has the roles of what is skipped, and `knows` stands in for `right_answer`."""
        for _ in range(min(count, self.screen["left"])):
            asked = self.asked
            if asked.role in skips:
                self.do("skip")
            elif asked.role == "check" and not attentive:
                self.do("answer", next(option for option in asked.options if option != asked.expected))
            else:
                self.do("answer", (knows or right_answer)(self.root, asked))
        return self

    def finish(self, **options):
        return self.answer(**options).do("finish")
