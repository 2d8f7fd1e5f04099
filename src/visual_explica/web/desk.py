"""Keeps the lead's page up to date with the store and the logs. It is for one thread at a time."""

from contextlib import ExitStack, suppress
from typing import Any

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.files import stamp
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.board import Look
from visual_explica.recipes.shared.build import Build
from visual_explica.recipes.shared.lead import Lead
from visual_explica.recipes.shared.lead_page import PANELS, LeadPage
from visual_explica.recipes.shared.withholding import Withholding
from visual_explica.recipes.workspaces import read_build, saved_status
from visual_explica.release.listing import list_releases
from visual_explica.serving.builds import Builds
from visual_explica.study.link.access import Access
from visual_explica.study.raters import with_rulings
from visual_explica.study.records import StudyLog
from visual_explica.web import actions
from visual_explica.web.actions import Action, Reply
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.inventory import guarded_against_loss
from visual_explica.workspace.status import Status


class NotBuiltError(InputError):
    """No build has stored anything to show yet."""


class Desk:
    """Numbers the states of the report, so that an open page can ask for only the parts that have changed."""

    def __init__(self, workspace: Workspace, builds: Builds) -> None:
        self._workspace = workspace
        self._builds = builds
        self._resources = ExitStack()
        self._opened_for: object = None
        self._parts: tuple[Build, Lead[Any, Any]] | None = None
        self._drawn_for: object = None
        self._status = saved_status(workspace)
        self._page: LeadPage | None = None
        self._compared: LeadPage | None = None
        self._version = 0
        self._cards_came_at = 0
        self._states: dict[str, tuple[object, int]] = {}

    def close(self) -> None:
        self._resources.close()

    def page(self) -> LeadPage:
        """Returns the page as it is now."""
        build, lead = self._open()
        workspace = self._workspace
        board = lead.board()
        if board is None:
            failure = self._builds.failure
            raise NotBuiltError(f"The build failed: {failure}" if failure else "The first build has not finished yet.")
        files = (stamp([workspace.status, workspace.link]), list_releases(workspace.releases))
        if self._page is None or self._page.board is not board or files != self._drawn_for:
            if files != self._drawn_for:
                build.forget_corpora()
                self._status = self._read_status()
            self._page = LeadPage(board, self._status, workspace, build.findings, is_served=True)
            self._drawn_for = files
        return self._page

    def report(self) -> str:
        self._compare()
        return self.page().whole("report.html", version=self._version)

    def state(self, since: int | None) -> dict[str, object]:
        """Returns how the builds are going and, for a report that has the version `since`, its changed parts."""
        state = self._builds_state()
        if since is None:
            return state
        try:
            page = self._compare()
        except ExplainedError as error:
            return {"version": since, "parts": {}, "notice": state["notice"] or str(error), "has_failed": True}
        parts = {}
        for name, (content, version) in self._states.items():
            if version > since >= self._cards_came_at:
                parts[name] = content if name in PANELS else page.part("card", name.removeprefix("card-"))
        return state | {"version": self._version, "parts": parts, "has_other_cards": since < self._cards_came_at}

    def queue(self, *, everything: bool) -> dict[str, object]:
        """Returns the cards in the order in which to look them over, and how many of the first have been."""
        board = self.page().board
        keys = board.queue(everything=everything)
        looks = [board.look(key) for key in keys]
        kept = looks.count(Look.KEPT)
        dropped = looks.count(Look.DROPPED)
        progress = f"{kept:,} kept, {dropped:,} dropped, {len(keys) - kept - dropped:,} to go"
        return self._builds_state() | {"keys": keys, "done": kept + dropped, "progress": progress}

    def act(self, action: Action) -> Reply:
        workspace = self._workspace
        if action.command == "release":
            return actions.ask_for_release(action, self.page(), self._builds)
        if action.command in ("rater", "payments"):
            self._drawn_for = None
            return actions.rule_on_study(action, workspace)
        _, lead = self._open()
        # With the lock, no answer can come between working out the cost and logging the rulings.
        with guarded_against_loss(workspace), lead.log.locked():
            reply = actions.rule(action, lead, self.page())
        if action.command == "ban" and reply.outcome == "done":
            Withholding(workspace, recipe_named(workspace.recipe)).delete_shown_copies()
        return reply

    def may_show(self, image_id: str) -> bool:
        """Says whether a picture's preview may be served. It copies the picture into the workspace if need be."""
        build, _ = self._open()
        if not self.page().previews.make(image_id):
            return False
        if image_id not in build.store:
            with suppress(ExplainedError):
                build.pictures.keep([image_id])
        return image_id in build.store

    def _open(self) -> tuple[Build, Lead[Any, Any]]:
        """Opens the workspace anew if its settings have changed, or its store has been restored from a backup.

        Settings that cannot be read are for a build to report. The page goes on with the last that could be.
        """
        workspace = self._workspace
        opened_for = (stamp([workspace.config_file]), workspace.store.exists() and workspace.store.stat().st_ino)
        if self._parts and opened_for == self._opened_for:
            return self._parts
        try:
            with ExitStack() as resources:
                build = resources.enter_context(read_build(workspace))
                parts = (build, recipe_named(workspace.recipe).open_lead(build))
                self._resources.close()
                self._resources = resources.pop_all()
        except InputError:
            if not self._parts:
                raise
            return self._parts
        self._parts = parts
        self._opened_for = opened_for
        return parts

    def _read_status(self) -> Status:
        """A study's link, its codes and the rulings on its raters may have changed since the last build."""
        workspace = self._workspace
        status = saved_status(workspace)
        study = status.study
        if not study:
            return status
        study.raters = with_rulings(study.raters, StudyLog(workspace.study))
        if study.link:
            with suppress(InputError):
                config = workspace.config(recipe_named(workspace.recipe).config).study
                study.link = study.link.model_copy(update=Access.read_or_create(workspace.link).addresses(config))
        return status

    def _compare(self) -> LeadPage:
        """Gives the report a new version if any of its parts has changed, and returns the page."""
        page = self.page()
        if page is self._compared:
            return page
        states: dict[str, object] = {name: page.part(name) for name in PANELS}
        states |= {f"card-{key}": (page.board.card_state(key), page.mark(key)) for key in page.board.standings}
        self._version += 1
        if states.keys() != self._states.keys():
            self._cards_came_at = self._version
            self._states = {}
        for name, state in states.items():
            if name not in self._states or self._states[name][0] != state:
                self._states[name] = (state, self._version)
        self._compared = page
        return page

    def _builds_state(self) -> dict[str, object]:
        builds = self._builds
        notice = ""
        if builds.failure:
            again = " It is tried again every minute." if builds.are_automatic else ""
            notice = f"The last build failed. Your rulings are kept.{again}\n{builds.failure}"
        elif builds.release_request:
            notice = "The release is being written..."
        return {"notice": notice, "has_failed": bool(builds.failure)}
