"""Commands that make a workspace and move its build on."""

import os
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.core.status import list_stages
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.explica.settings import PRESETS, ExplicaConfig
from visual_explica.recipes.registry import recipe_named
from visual_explica_flows.cli.options import AsJson, Assignments, Corpora, Ids, WorkspaceArgument, changed_settings
from visual_explica_flows.cli.output import print_json_line, print_stages, print_status


class Review(StrEnum):
    LABEL_STUDIO = "label-studio"
    AUTO = "auto"


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


PairsOption = Annotated[str | None, typer.Option(metavar="FILE", help="ExpliCa's CSV, or your own table of pairs.")]
ReviewOption = Annotated[Review | None, typer.Option(help="Who picks: people, or the best score for a draft.")]
Partial = Annotated[bool, typer.Option("--partial", help="Release the ready pairs even though others are pending.")]


def demo(
    workspace: Annotated[Path, typer.Argument(metavar="WORKSPACE", help="Where to build it.")] = Path("demo-workspace"),
    pairs: PairsOption = None,
    ids: Ids = None,
    corpus: Corpora = None,
    review: ReviewOption = None,
    partial: Partial = False,
    assignments: Assignments = None,
) -> None:
    """Build the bundled sample, with no service and no account."""
    from visual_explica.recipes.explica.demo import write_sample

    changes = _build_settings(pairs, ids, corpus, review, assignments)
    target = Workspace(workspace)
    sample = target.root / "sample"
    if not target.config_file.exists():
        changes = write_sample(sample) | changes
    elif not sample.is_dir():
        raise InputError(f"{workspace} is another build's workspace. Give the demo a new folder.")
    _build(workspace, changes, partial)


def init(
    workspace: WorkspaceArgument,
    preset: Annotated[Preset, typer.Option(help="paper follows the Visual-ExpliCa paper's recipe.")] = Preset.DEFAULT,
) -> None:
    """Make a workspace, with a commented visual-explica.toml."""

    if (existing := Workspace(workspace).config_file).exists():
        raise InputError(f"{shown(existing)} already exists. Edit it, or choose another folder.")
    print(f"Wrote {shown(Workspace.create(workspace, ExplicaConfig, PRESETS[preset]).config_file)}")


def build(
    workspace: WorkspaceArgument,
    pairs: PairsOption = None,
    ids: Ids = None,
    corpus: Corpora = None,
    review: ReviewOption = None,
    partial: Partial = False,
    assignments: Assignments = None,
    give_up: Annotated[
        bool, typer.Option("--give-up", help="Take the pictures that cannot be had in this run as gone for good.")
    ] = False,
) -> None:
    """Do all that can be done now, and end with a release or with what it waits for.

    Running it again is always safe. Every option but --partial and --give-up is saved in the workspace.
    """
    _build(workspace, _build_settings(pairs, ids, corpus, review, assignments), partial, give_up)


def status(workspace: WorkspaceArgument, as_json: AsJson = False) -> None:
    """Show the funnel and the next step, as of the last run."""

    opened = Workspace.open(workspace)
    current = recipe_named(opened.recipe).status.read(opened.status)
    if as_json:
        print_json_line(**current.model_dump(mode="json"), next=current.next_steps(opened))
    else:
        print_status(opened, current)


def index(workspace: WorkspaceArgument, corpus: Corpora = None, assignments: Assignments = None) -> None:
    """Only fetch and embed the corpus. URLs that failed for a passing reason get another try."""
    from visual_explica.index.checks import check_corpora

    kind = recipe_named(Workspace(workspace).recipe).config
    changes = changed_settings(kind, assignments, {"corpus.paths": corpus})
    check_corpora(Workspace(workspace).config(kind, changes).index)
    opened = Workspace.create(workspace, kind, changes)
    counts = _flows().index_visual_explica(str(opened.root))
    print_stages(list_stages({"Pictures": counts.parts}))
    for line in counts.next_steps(opened):
        print(line)


def _build_settings(
    pairs: str | None, ids: str | None, corpus: list[str] | None, review: Review | None, assignments: list[str] | None
) -> dict[str, object]:
    options = {"pairs.file": pairs, "pairs.ids": ids, "corpus.paths": corpus, "review.mode": review and review.value}
    return changed_settings(ExplicaConfig, assignments, dict(options))


def _build(root: Path, changes: dict[str, object], partial: bool, give_up: bool = False) -> None:
    from visual_explica.recipes.explica.steps.planning import check_inputs

    check_inputs(Workspace(root).config(ExplicaConfig, changes))
    workspace = Workspace.create(root, ExplicaConfig, changes)
    print_status(workspace, _flows().build_visual_explica(str(workspace.root), partial, give_up), max_cases=5)


def _flows() -> ModuleType:
    """Progress bars and one error message stand in for Prefect's lines about each task."""
    if os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL") == "CRITICAL":
        # The temporary server shares this terminal, and logs a harmless traceback if it is stopped in mid-write.
        os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_LOGGING_ROOT_LEVEL", "CRITICAL")
    end_children_with_this_process()
    from visual_explica_flows import flow

    return flow
