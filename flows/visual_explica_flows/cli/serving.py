"""Commands that keep a server running until they are interrupted."""

import shlex
import signal
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

import typer

from visual_explica.core.errors import ServiceError
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.recipes.registry import recipe_named
from visual_explica_flows.cli.options import WorkspaceArgument

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on, on loopback.")]


def serve(
    workspace: WorkspaceArgument,
    port: Port = 4200,
    every: Annotated[
        float | None,
        typer.Option(metavar="MINUTES", min=0.1, help="Also build at this interval, so that later rounds appear."),
    ] = None,
) -> None:
    """Serve the Prefect deployment, starting a Prefect server unless PREFECT_API_URL names one."""
    from visual_explica.core.workspace import Workspace
    from visual_explica_flows.deployment import prefect_server, serve_deployment

    opened = Workspace.open(workspace)
    opened.config(recipe_named(opened.recipe).config)
    end_children_with_this_process()
    _treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), prefect_server(opened, port) as url:
        print(
            f"Prefect is at {url.removesuffix('/api')}. Leave this running, and start a build from another terminal:",
            f"    export PREFECT_API_URL={shlex.quote(url)}",
            "    prefect deployment run build-visual-explica/build-visual-explica --watch",
            sep="\n",
            flush=True,
        )
        serve_deployment(opened, timedelta(minutes=every) if every else None)


def label_studio(
    workspace: WorkspaceArgument,
    port: Port = 8080,
    all_addresses: Annotated[
        bool, typer.Option("--all-addresses", help="Listen beyond loopback, as in a container. It has no TLS.")
    ] = False,
) -> None:
    """Start a local Label Studio that `build` then finds. The first use installs it."""
    from visual_explica.annotation.label_studio.local_server import run_server
    from visual_explica.core.workspace import Workspace

    opened = Workspace.create(workspace, recipe_named(Workspace(workspace).recipe).config, {})
    _treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), run_server(opened, port, all_addresses=all_addresses) as server:
        print(
            f"Label Studio is ready at {server.login.url}",
            f"    Login:     {server.login.username}",
            f"    Password:  {server.login.password}",
            f"    Invite annotators with {server.invite_url}",
            "Leave this running, and run `build` to send the tasks. Ctrl-C stops it, and loses nothing.",
            sep="\n",
            flush=True,
        )
        server.process.wait()
        raise ServiceError(f"Label Studio has stopped. Its log is in {opened.label_studio}.")


def _treat_termination_as_interrupt() -> None:
    """So that the server is stopped on the way out."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
