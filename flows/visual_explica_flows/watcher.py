"""Starts a run of the deployment for each answer, ruling or consent text that the last build has not seen."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from visual_explica.annotation.label_studio.exchange import answer_activity
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import stamp
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.registry import recipe_named

_POLL_SECONDS = 2
_RETRY_SECONDS = 60


def watch(workspace: Workspace, run: Callable[[], str | None], stop: threading.Event, *, at_once: bool) -> None:
    """`run` builds, and returns why that failed, if it did. A failed build is repeated on news, or after a while."""
    status_kind, seen, due = recipe_named(workspace.recipe).status, None, 0.0 if at_once else None
    rulings_tried, said, consent, links = 0, None, stamp([workspace.consent]), set[str]()
    while not stop.wait(_POLL_SECONDS):
        activity = seen
        with suppress(ExplainedError):  # The next build says what is wrong with Label Studio.
            activity = answer_activity(workspace)
        size = workspace.decisions_size()
        has_rulings = size not in (status_kind.read_or_blank(workspace.status).decisions, rulings_tried)
        if consent != (consent := stamp([workspace.consent])):
            due = 0.0
        if activity == seen and not has_rulings and (due is None or time.monotonic() < due):
            continue
        seen, rulings_tried, failure = activity, size, run()
        status = status_kind.read_or_blank(workspace.status)
        due = time.monotonic() + _RETRY_SECONDS if failure or status.label_studio_problem else None
        line = f"The build failed: {failure}" if failure else status.headline()
        if line != said and not stop.is_set():
            print(time.strftime("%H:%M"), said := line, flush=True)
        for each in status.study.lists if status.study else ():
            if each.open and each.url and each.url not in links:
                links.add(each.url)
                print(f"Study list {each.number} is at {each.url}", flush=True)
