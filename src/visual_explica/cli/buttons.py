"""What runs in the process that takes the report's clicks: the lead's commands, just as they would be typed."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

from visual_explica.cli import run
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.workspaces import read_build
from visual_explica.workspace.folder import Workspace


def run_command(root: Path, words: list[str]) -> tuple[bool, str]:
    """Runs a command on the workspace. Returns whether it succeeded, and what it printed."""
    command, *arguments = words
    printed = io.StringIO()
    has_failed = False
    with redirect_stdout(printed), redirect_stderr(printed):
        try:
            run([command, str(root), *arguments])
        except SystemExit as end:
            has_failed = bool(end.code)
    return not has_failed, printed.getvalue().strip()


@cache
def warm_up(root: Path) -> None:
    """Imports what the lead's commands need."""
    workspace = Workspace.open(root)
    with read_build(workspace) as build:
        recipe_named(workspace.recipe).open_lead(build)
