"""Notices each answer, ruling or consent text that the last build has not seen, and prints how builds end."""

import math
import time
from contextlib import suppress

from visual_explica.annotation.label_studio.exchange import answer_activity, correction_times
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import stamp
from visual_explica.core.reasons import PASSING_FAILURES
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.workspaces import saved_status
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import FunnelStage, Status

# Files are looked at whenever the watcher is asked. Each look at Label Studio costs it some 50 ms.
_STUDIO_SECONDS = 0.5
# Someone who is correcting an answer usually presses Update within this time.
_CORRECTION_SECONDS = 15
_RETRY_SECONDS = 60
# Pending work is taken up again soon, and then ever less often while that gains nothing. A failure may cost money.
_FIRST_RESUME_SECONDS = 10
_LONGEST_RESUME_SECONDS = 1800


class Watcher:
    """Says when to build. With `at_once`, a study, or work to resume, the first build waits for no news."""

    def __init__(self, workspace: Workspace, *, at_once: bool) -> None:
        self._workspace = workspace
        self._recipe = recipe_named(workspace.recipe)
        self._announcer = _Announcer()
        # A study may have ended, or got another link, since `serve` last ran.
        is_due = at_once or workspace.study.exists() or _has_work_to_resume(saved_status(workspace))
        self._next_build = -math.inf if is_due else math.inf
        self._next_look = -math.inf
        self._activity: object = None
        self._next_look_at_corrections = -math.inf
        self._corrections: list[str] = []
        self._log_size = 0
        self._consent = stamp([workspace.consent])
        self._failed_settings: object = None
        self._resume_seconds = _FIRST_RESUME_SECONDS
        self._last_stages: list[FunnelStage] = []

    def is_due(self) -> bool:
        """Says whether a build is called for. It stays so until `note_build`."""
        news = [
            self._has_new_answers(),
            self._has_new_corrections(),
            self._has_new_rulings(),
            self._has_new_consent(),
            self._has_mended_settings(),
        ]
        if any(news):
            self._next_build = -math.inf
        return time.monotonic() >= self._next_build

    def note_build(self, failure: str | None) -> None:
        """Prints how a build has ended. One that failed or left work to a service is repeated after a while."""
        status = saved_status(self._workspace)
        # A rater who leaves adds nothing to the log, so only another build can notice.
        needs_retry = failure or status.label_studio_problem or (status.study and status.study.is_being_answered)
        wait = min(_RETRY_SECONDS if needs_retry else math.inf, math.inf if failure else self._resume_after(status))
        self._next_build = time.monotonic() + wait
        self._failed_settings = stamp([self._workspace.config_file]) if failure else None
        self._announcer.announce(status, failure)

    def _resume_after(self, status: Status) -> float:
        """Notes a build's progress, and returns the seconds until the work that it left pending is due again."""
        has_progressed = status.stages() != self._last_stages
        self._last_stages = status.stages()
        self._resume_seconds = (
            _FIRST_RESUME_SECONDS if has_progressed else min(2 * self._resume_seconds, _LONGEST_RESUME_SECONDS)
        )
        return self._resume_seconds if _has_work_to_resume(status) else math.inf

    def _has_new_answers(self) -> bool:
        if time.monotonic() < self._next_look:
            return False
        before = self._activity
        with suppress(ExplainedError):  # The next build says what is wrong with Label Studio.
            self._activity = answer_activity(self._workspace)
        self._next_look = time.monotonic() + _STUDIO_SECONDS
        return self._activity != before

    def _has_new_corrections(self) -> bool:
        """A change that lacks Update is no answer, but the lead must hear of it even if no more answers come."""
        if time.monotonic() < self._next_look_at_corrections:
            return False
        before = self._corrections
        with suppress(ExplainedError):
            self._corrections = correction_times(self._workspace, self._recipe.form())
        self._next_look_at_corrections = time.monotonic() + _CORRECTION_SECONDS
        return not set(self._corrections).issubset(before)

    def _has_new_rulings(self) -> bool:
        before = self._log_size
        self._log_size = self._workspace.decisions_size()
        # The logs also grow in a build, but its status then has their size.
        return self._log_size != before and self._log_size != saved_status(self._workspace).decisions

    def _has_new_consent(self) -> bool:
        before = self._consent
        self._consent = stamp([self._workspace.consent])
        return self._consent != before

    def _has_mended_settings(self) -> bool:
        return self._failed_settings is not None and self._failed_settings != stamp([self._workspace.config_file])


def _has_work_to_resume(status: Status) -> bool:
    return status.awaits_service or not PASSING_FAILURES.isdisjoint(status.out_of_reach)


class _Announcer:
    """Prints each build's outcome unless it is the same as the last, and each notice once."""

    def __init__(self) -> None:
        self._last_line = ""
        self._last_notices: list[str] = []

    def announce(self, status: Status, failure: str | None) -> None:
        line = f"The build failed: {failure}" if failure else status.headline()
        if line != self._last_line:
            self._last_line = line
            print(time.strftime("%H:%M"), line, flush=True)
        for notice in status.notices:
            if notice not in self._last_notices:
                print(notice, flush=True)
        self._last_notices = list(status.notices)
