"""Commands that keep a server running until they are interrupted."""

import os
import shlex
import signal
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.cli.options import WorkspaceArgument
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.recipes.registry import recipe_named
from visual_explica.workspace.status import typed

if TYPE_CHECKING:
    from visual_explica.annotation.label_studio.local_server import LocalServer

_BUILDER = "visual_explica_flows.builder"

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on, on loopback.")]


def serve(
    workspace: WorkspaceArgument,
    port: Port = 4200,
    every: Annotated[
        float | None, typer.Option(metavar="MINUTES", min=0.1, help="Also build at this interval.")
    ] = None,
    label_studio: Annotated[bool, typer.Option("--label-studio", help="Start Label Studio too, and build.")] = False,
    label_studio_port: Port = 8080,
    report_port: Annotated[int, typer.Option(min=0, max=65535, help="The report's port. 0 is any that is free.")] = 0,
    watch: Annotated[bool, typer.Option(help="Build whenever there are new answers or rulings.")] = True,
    study_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port of the raters' page. Default: the last one, or 8090.")
    ] = None,
    study_host: Annotated[
        str, typer.Option(help="The address on which that page listens. It has no TLS.")
    ] = "127.0.0.1",
) -> None:
    """Serve the Prefect deployment, the report and a study's link, and build as answers arrive.

    It starts a Prefect server on --port, unless PREFECT_API_URL names one. Ctrl-C stops all that it has started.
    """
    from visual_explica.annotation.label_studio.local_server import run_server
    from visual_explica.core.warm_process import WarmProcess
    from visual_explica.recipes.workspaces import lacks_a_plan
    from visual_explica.serving.builds import Builds
    from visual_explica.serving.pulling import pulling
    from visual_explica.serving.watcher import Watcher
    from visual_explica.web.lead_server import lead_server
    from visual_explica.web.raters_link import link_server
    from visual_explica.workspace.folder import Workspace
    from visual_explica.workspace.migration import migrate
    from visual_explica_flows import deployment

    opened = Workspace.open(workspace)
    migrate(opened)
    review = opened.config(recipe_named(opened.recipe).config).review
    if label_studio and os.environ.get("LABEL_STUDIO_URL"):
        raise InputError("LABEL_STUDIO_URL names a server. Unset it, or leave --label-studio out to use that one.")
    end_children_with_this_process()
    _treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), ExitStack() as running:
        needs_own_server = deployment.choose_server(port)
        # It loads the models while the servers start.
        builder = WarmProcess(f"{_BUILDER}:execute_run", f"{_BUILDER}:warm_up", opened.root)
        running.callback(builder.close)
        builds = Builds(are_automatic=watch)
        report = running.enter_context(lead_server(opened, report_port, builds))
        running.enter_context(link_server(opened, study_host, study_port))
        lines = []
        if label_studio:
            studio = running.enter_context(run_server(opened, label_studio_port, option="--label-studio-port"))
            lines += _studio_links(studio)
        if label_studio and review.is_automatic and not opened.study.exists():
            lines.append("This is a draft, so annotators get no tasks. To send them:")
            lines.append(f"{typed('build', opened)} --review label-studio")
        if needs_own_server:
            running.enter_context(deployment.prefect_server(opened, port))
        url = os.environ["PREFECT_API_URL"]
        name = running.enter_context(deployment.claimed_name(opened))

        watching = " It builds as answers arrive." if watch else ""
        lines += [
            f"Your report is at {report}",
            "    Its buttons work for anyone who has this link, so keep it to yourself.",
            f"Prefect is at {url.removesuffix('/api')}. To start a build by hand:",
            f"    export PREFECT_API_URL={shlex.quote(url)}",
            f"    prefect deployment run build-visual-explica/{name} --watch",
            f"Leave this running.{watching} Ctrl-C stops it, and loses nothing.",
        ]
        print("\n".join(lines), flush=True)
        if watch:
            running.enter_context(opened.served())
            running.enter_context(pulling(opened, builds))
        from visual_explica_flows.runner import Runner  # This loads Prefect, which must find the server chosen.

        watcher = Watcher(opened, at_once=label_studio or lacks_a_plan(opened)) if watch else None
        Runner(opened, builder, builds, watcher).serve(name, timedelta(minutes=every) if every else None)


def label_studio(
    workspace: WorkspaceArgument,
    port: Port = 8080,
    all_addresses: Annotated[
        bool, typer.Option("--all-addresses", help="Listen beyond loopback, as in a container. It has no TLS.")
    ] = False,
) -> None:
    """Start a local Label Studio that `build` then finds. The first use installs it."""
    from visual_explica.annotation.label_studio.local_server import run_server
    from visual_explica.workspace.folder import Workspace

    opened = Workspace.create(workspace, recipe_named(Workspace(workspace).recipe).config, {})
    _treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), run_server(opened, port, all_addresses=all_addresses) as server:
        print(
            *_studio_links(server),
            "Leave this running, and run `build` to send the tasks. Ctrl-C stops it, and loses nothing.",
            sep="\n",
            flush=True,
        )
        server.process.wait()
        raise ServiceError(f"Label Studio has stopped. Its log is in {opened.label_studio}.")


def _studio_links(server: "LocalServer") -> list[str]:
    return [
        f"Label Studio is ready at {server.login.url}",
        f"    Login:     {server.login.username}",
        f"    Password:  {server.login.password}",
        f"    Invite annotators with {server.invite_url}",
    ]


def _treat_termination_as_interrupt() -> None:
    """Has both signals raise `KeyboardInterrupt`, so that the servers are stopped on the way out."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has its background commands ignore this one.
