"""Starts a run of the deployment for each answer, ruling or consent text that the last build has not seen."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from visual_explica.annotation.label_studio.exchange import answer_activity
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import stamp
from visual_explica.core.status import Status
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.registry import recipe_named

_POLL_SECONDS = 2
_RETRY_SECONDS = 60


def watch(workspace: Workspace, run: Callable[[], str | None], stop: threading.Event, *, at_once: bool) -> None:
    """Builds whenever there is news, until `stop` is set. With `at_once`, the first build waits for none.

    `run` builds, and returns why that failed, if it did. A failed build is repeated on news, or after a while.
    """
    news = _News(workspace)
    announcer = _Announcer()
    next_run = time.monotonic() if at_once else None
    while not stop.wait(_POLL_SECONDS):
        is_due = next_run is not None and time.monotonic() >= next_run
        if not news.take() and not is_due:
            continue
        failure = run()
        status = _saved_status(workspace)
        # A rater who leaves adds nothing to the log, so only another build can notice.
        needs_retry = failure or status.label_studio_problem or (status.study and status.study.is_being_answered)
        next_run = time.monotonic() + _RETRY_SECONDS if needs_retry else None
        if not stop.is_set():
            announcer.announce(status, failure)


class _News:
    """Notices what has changed in a workspace and in its Label Studio projects."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._activity: object = None
        self._log_size = 0
        self._consent = stamp([workspace.consent])

    def take(self) -> bool:
        """Says whether anything has changed since this was last asked."""
        activity = self._activity
        with suppress(ExplainedError):  # The next build says what is wrong with Label Studio.
            activity = answer_activity(self._workspace)
        log_size = self._workspace.decisions_size()
        consent = stamp([self._workspace.consent])
        # The logs also grow in a build, but its status then has their size.
        has_rulings = log_size not in (_saved_status(self._workspace).decisions, self._log_size)
        has_news = activity != self._activity or has_rulings or consent != self._consent
        self._activity = activity
        self._log_size = log_size
        self._consent = consent
        return has_news


class _Announcer:
    """Prints each build's outcome unless it is the same as the last, and each study list's link once."""

    def __init__(self) -> None:
        self._last_line = ""
        self._links: set[str] = set()

    def announce(self, status: Status, failure: str | None) -> None:
        line = f"The build failed: {failure}" if failure else status.headline()
        if line != self._last_line:
            self._last_line = line
            print(time.strftime("%H:%M"), line, flush=True)
        for study_list in status.study.lists if status.study else ():
            if study_list.open and study_list.url and study_list.url not in self._links:
                self._links.add(study_list.url)
                print(f"Study list {study_list.number} is at {study_list.url}", flush=True)


def _saved_status(workspace: Workspace) -> Status:
    return recipe_named(workspace.recipe).status.read_or_blank(workspace.status)
