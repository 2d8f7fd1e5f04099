"""Starts a run in this process: as a Prefect flow if a server is configured, and as plain calls if not.

Without a server Prefect would start a temporary one, which takes longer than most builds.
"""

import os
import sys
from pathlib import Path

from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import CorpusCounts, Status
from visual_explica_flows.options import BuildOptions


def launch_build(workspace: Workspace, options: BuildOptions) -> Status:
    """Runs a build, and returns its status."""
    _quieten_prefect()
    if not options.dry_run and prefect_api_url():
        from visual_explica_flows.flow import build_visual_explica

        return build_visual_explica(str(workspace.root), options.partial, options.give_up, options.hold_votes)
    from visual_explica_flows.runs import run_build
    from visual_explica_flows.stages import unrecorded

    return run_build(workspace.root, unrecorded, options)


def launch_index(workspace: Workspace) -> CorpusCounts:
    """Fetches and embeds the corpora, and returns the counts of their rows."""
    _quieten_prefect()
    if prefect_api_url():
        from visual_explica_flows.flow import index_visual_explica

        return index_visual_explica(str(workspace.root))
    from visual_explica_flows.runs import run_index
    from visual_explica_flows.stages import unrecorded

    return run_index(workspace.root, unrecorded)


def reload_prefect_settings() -> None:
    """Has Prefect read the environment again, if it is loaded. By itself it does so only when it is imported."""
    if "prefect" in sys.modules:
        from prefect.context import refresh_global_settings_context

        refresh_global_settings_context()


def prefect_api_url() -> str | None:
    """Returns the server that Prefect's settings name, wherever they are set."""
    if not _may_have_prefect_settings():
        return None
    from prefect.settings import Settings

    reload_prefect_settings()
    return Settings().api.url or None


def _may_have_prefect_settings() -> bool:
    """Says whether Prefect has anything to read a server from. Loading it would add a second to every build."""
    if any(name.upper().startswith(("PREFECT_API", "PREFECT_PROFILE")) for name in os.environ):
        return True
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    marks = {
        home / "profiles.toml": b"api_url",
        Path("prefect.toml"): b"",
        Path("pyproject.toml"): b"tool.prefect",
        Path(".env"): b"prefect_",
    }
    return any(path.is_file() and mark in path.read_bytes().lower() for path, mark in marks.items())


def _quieten_prefect() -> None:
    """Progress bars and one error message stand in for Prefect's lines about each task."""
    if os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL") == "CRITICAL":
        # A temporary server shares this terminal, and logs a harmless traceback if it is stopped in mid-write.
        os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_LOGGING_ROOT_LEVEL", "CRITICAL")
