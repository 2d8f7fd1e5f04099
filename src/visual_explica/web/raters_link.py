"""Runs the raters' page under `serve`, from the moment that the study has a link."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from visual_explica.core.errors import ExplainedError
from visual_explica.core.servers import LOOPBACK
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.shared.withholding import Withholding
from visual_explica.study.link.access import Access
from visual_explica.web.raters_server import page_server
from visual_explica.workspace.folder import Workspace

_POLL_SECONDS = 1


def raters_page(workspace: Workspace, host: str, port: int | None) -> AbstractContextManager[Access]:
    """Serves the page with the tasks, the bans and the reports of the workspace's recipe."""
    recipe = recipe_named(workspace.recipe)
    withholding = Withholding(workspace, recipe)
    return page_server(workspace, recipe.study_design().tasks, host, port, withheld=withholding.among)


@contextmanager
def link_server(workspace: Workspace, host: str, port: int | None) -> Iterator[None]:
    """Starts the page now if `study` has been run, and otherwise as soon as it is. It prints the link."""
    stop = threading.Event()
    with ExitStack() as running:

        def start() -> None:
            recipe = recipe_named(workspace.recipe)
            config = workspace.config(recipe.config).study
            access = running.enter_context(raters_page(workspace, host, port))
            print(f"The raters' link is {access.url(config)}")
            print(f"    To try it yourself, which counts nothing: {access.url(config, is_preview=True)}")
            print(f"    It listens on port {access.port} of {host}.", flush=True)
            if host == LOOPBACK and not config.url:
                print("    Only this machine can open it. Put a tunnel or a proxy before it, and set study.url.")

        def start_later() -> None:
            while not workspace.opening.exists():
                if stop.wait(_POLL_SECONDS):
                    return
            try:
                start()
            except ExplainedError as error:
                print(f"Error: {error}", flush=True)

        if workspace.opening.exists():
            start()
        else:
            threading.Thread(target=start_later, daemon=True).start()
        running.callback(stop.set)
        yield
