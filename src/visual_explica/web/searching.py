"""What runs in the process that searches for the lead, so that loading a model holds up no page."""

from pathlib import Path

from visual_explica.core.errors import ExplainedError
from visual_explica.core.kept_models import keep_models
from visual_explica.recipes.registry import recipe_named
from visual_explica.recipes.workspaces import read_build
from visual_explica.screening.ocr import TextReader
from visual_explica.workspace.folder import Workspace


def search(root: Path, request: tuple[str, str]) -> str | None:
    """Stores the pictures for a subject and the words that were typed for it. Returns the cause if it could not."""
    workspace = Workspace(root)
    try:
        keep_models(workspace.config_file.read_bytes())
        with read_build(workspace) as build:
            recipe_named(workspace.recipe).search_for_lead(build, *request)
    except (ExplainedError, OSError) as error:
        return str(error)
    return None


def warm_up(root: Path) -> None:
    """Loads the encoder and OCR, unless they are loaded."""
    workspace = Workspace(root)
    keep_models(workspace.config_file.read_bytes())
    with read_build(workspace) as build:
        build.embedder.warm_up()
    TextReader().warm_up()
