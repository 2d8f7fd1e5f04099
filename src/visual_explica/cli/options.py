"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from visual_explica.core.settings import RecipeConfig
from visual_explica.workspace.settings_file import parse_assignments

WorkspaceArgument = Annotated[
    Path, typer.Argument(metavar="WORKSPACE", help="The workspace's folder.", show_default=False)
]
ReleaseArgument = Annotated[Path, typer.Argument(metavar="RELEASE", help="A release's folder.", show_default=False)]
Ids = Annotated[str | None, typer.Option(help="Exactly these pairs, as in 0-399,450, whatever their ratings.")]
Corpora = Annotated[
    list[str] | None,
    typer.Option("--corpus", metavar="PATH", help="A folder of pictures or a table of URLs. Repeat it for several."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any setting of visual-explica.toml, as in generation.enabled=false."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def changed_settings(
    kind: type[RecipeConfig], assignments: list[str] | None, options: dict[str, object] | None = None
) -> dict[str, object]:
    """Returns the settings that a command's options change, of which `--set` has the last word.

    `options` has the values of named options by their settings' keys, and None for those that were not given.
    """
    given = {key: value for key, value in (options or {}).items() if value}
    return given | parse_assignments(kind, assignments or [])
