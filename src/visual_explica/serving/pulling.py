"""Pulls annotators' answers while a build is busy or failing, and takes withheld pictures out of their tasks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from visual_explica.annotation.label_studio.exchange import answer_activity, pull_answers, withhold_from_tasks
from visual_explica.core.errors import ExplainedError
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.withholding import Withholding
from visual_explica.serving.builds import Builds
from visual_explica.workspace.folder import Workspace

_LOOK_SECONDS = 0.5
# A build that has run for no longer than this is about to end, and the next one pulls the answers itself.
_LOOKS_LEFT_TO_A_BUILD = 6


class Puller:
    """It reads no settings, since those may be why builds fail."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._activity: object = None
        self._log_size = -1
        self._withheld: set[str] = set()

    def pull(self) -> None:
        """Logs the new answers. If more pictures are banned or reported than last time, it withholds them at once."""
        workspace = self._workspace
        recipe = recipe_named(workspace.recipe)
        activity = answer_activity(workspace)
        if activity == self._activity and workspace.decisions_size() == self._log_size:
            return
        log = recipe.open_log(workspace)
        if activity != self._activity:
            pull_answers(workspace, recipe.form(), log, is_automatic=False)
        if log.withheld() - log.banned() - self._withheld:
            print("An annotator has reported a picture. It is withheld until you decide, in the report.", flush=True)
        if log.withheld() - self._withheld:
            withholding = Withholding(workspace, recipe)
            withhold_from_tasks(workspace, recipe.form(), withholding.among)
            withholding.delete_shown_copies()
        self._withheld = log.withheld()
        self._activity = activity
        self._log_size = workspace.decisions_size()


@contextmanager
def pulling(workspace: Workspace, builds: Builds) -> Iterator[None]:
    """Pulls from a thread meanwhile, whenever no build is about to."""
    stop = threading.Event()
    puller = Puller(workspace)

    def keep_pulling() -> None:
        looks = 0
        run = builds.runs
        while not stop.wait(_LOOK_SECONDS):
            looks = looks + 1 if builds.is_running and builds.runs == run else 0
            run = builds.runs
            if builds.failure or looks > _LOOKS_LEFT_TO_A_BUILD:
                with suppress(ExplainedError, OSError):  # A build says what is wrong.
                    puller.pull()

    threading.Thread(target=keep_pulling, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
