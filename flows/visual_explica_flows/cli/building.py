"""Commands that make a workspace and move its build on."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.core.settings import RecipeConfig
from visual_explica.core.status import Status, list_stages
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.core.workspace import DEFAULT_RECIPE, Workspace
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.explica.settings import PRESETS, ExplicaConfig
from visual_explica.recipes.registry import RECIPES, recipe_named
from visual_explica_flows.cli.options import AsJson, Assignments, Corpora, Ids, WorkspaceArgument, changed_settings
from visual_explica_flows.cli.output import print_json_line, print_stages, print_status


class Review(StrEnum):
    LABEL_STUDIO = "label-studio"
    AUTO = "auto"


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


RecipeName = StrEnum("RecipeName", {name: name for name in RECIPES})  # type: ignore[misc]

RecipeOption = Annotated[
    RecipeName | None, typer.Option(help="explica, the default, pictures sentence pairs. chronology dates pictures.")
]
PairsOption = Annotated[str | None, typer.Option(metavar="FILE", help="ExpliCa's CSV, or your own table of pairs.")]
ReviewOption = Annotated[Review | None, typer.Option(help="Who picks or checks: people, or nobody for a draft.")]
Partial = Annotated[bool, typer.Option("--partial", help="Release what is ready even though the rest is pending.")]


def demo(
    workspace: Annotated[Path, typer.Argument(metavar="WORKSPACE", help="Where to build it.")] = Path("demo-workspace"),
    recipe: RecipeOption = None,
    pairs: PairsOption = None,
    ids: Ids = None,
    corpus: Corpora = None,
    review: ReviewOption = None,
    partial: Partial = False,
    assignments: Assignments = None,
) -> None:
    """Build the bundled sample, with no service and no account."""
    from visual_explica.recipes.chronology.demo import write_dated_sample
    from visual_explica.recipes.explica.demo import write_sample

    target = Workspace(workspace)
    kind, sample = _settings_kind(target, recipe), target.root / "sample"
    changes = _build_settings(kind, pairs, ids, None, corpus, review, assignments)
    if not target.config_file.exists():
        changes = (write_sample if kind is ExplicaConfig else write_dated_sample)(sample) | changes
    elif not sample.is_dir():
        raise InputError(f"{workspace} is another build's workspace. Give the demo a new folder.")
    _build(workspace, kind, changes, partial)


def init(
    workspace: WorkspaceArgument,
    recipe: RecipeOption = None,
    preset: Annotated[Preset, typer.Option(help="paper follows the Visual-ExpliCa paper's recipe.")] = Preset.DEFAULT,
) -> None:
    """Make a workspace, with a commented visual-explica.toml."""
    if (existing := Workspace(workspace).config_file).exists():
        raise InputError(f"{shown(existing)} already exists. Edit it, or choose another folder.")
    if (kind := recipe_named(recipe).config) is not ExplicaConfig and PRESETS[preset]:
        raise InputError(f"--preset {preset} is for the explica recipe.")
    print(f"Wrote {shown(Workspace.create(workspace, kind, PRESETS[preset]).config_file)}")


def build(
    workspace: WorkspaceArgument,
    recipe: RecipeOption = None,
    pairs: PairsOption = None,
    ids: Ids = None,
    events: Annotated[str | None, typer.Option(metavar="FILE", help="For chronology: a table of dated events.")] = None,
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
    kind = _settings_kind(Workspace(workspace), recipe)
    _build(workspace, kind, _build_settings(kind, pairs, ids, events, corpus, review, assignments), partial, give_up)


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
    _prepare_for_prefect()
    if _has_prefect_server():
        from visual_explica_flows.flow import index_visual_explica

        counts = index_visual_explica(str(opened.root))
    else:
        from visual_explica_flows.indexing import run_index
        from visual_explica_flows.stages import unrecorded

        counts = run_index(opened.root, unrecorded)
    print_stages(list_stages({"Pictures": counts.parts}))
    for line in counts.next_steps(opened):
        print(line)


def _settings_kind(workspace: Workspace, recipe: RecipeName | None) -> type[RecipeConfig]:
    """`label-studio` may have made the workspace before anyone chose its recipe."""
    own, wanted = recipe_named(workspace.recipe).config, recipe_named(recipe or workspace.recipe).config
    if wanted is not own and workspace.config_file.exists() and not workspace.is_unused(own):
        name = workspace.recipe or DEFAULT_RECIPE
        raise InputError(f"{shown(workspace.root)} is a workspace of the {name} recipe. Give {recipe} a new folder.")
    return wanted


def _build_settings(
    kind: type[RecipeConfig],
    pairs: str | None,
    ids: str | None,
    events: str | None,
    corpus: list[str] | None,
    review: Review | None,
    assignments: list[str] | None,
) -> dict[str, object]:
    if kind is ExplicaConfig and events:
        raise InputError("--events is for dated pictures. Add --recipe chronology.")
    if kind is not ExplicaConfig and (pairs or ids):
        raise InputError("--pairs and --ids are for the explica recipe, and this is a chronology workspace.")
    inputs: dict[str, object] = {"pairs.file": pairs, "pairs.ids": ids, "events.file": events, "corpus.paths": corpus}
    return changed_settings(kind, assignments, inputs | {"review.mode": review and review.value})


def _build(
    root: Path, kind: type[RecipeConfig], changes: dict[str, object], partial: bool, give_up: bool = False
) -> None:
    config = Workspace(root).config(kind, changes)
    if config != Workspace(root).config(kind) or not config.index.corpus.paths:
        _check_before_saving(config)
    workspace = Workspace.create(root, kind, changes)
    print_status(workspace, run_once(workspace, partial=partial, give_up=give_up), max_cases=5)


def run_once(workspace: Workspace, *, partial: bool = False, give_up: bool = False, hold_votes: bool = False) -> Status:
    _prepare_for_prefect()
    if _has_prefect_server():
        from visual_explica_flows.flow import build_visual_explica

        return build_visual_explica(str(workspace.root), partial, give_up, hold_votes)
    from visual_explica_flows.runs import run_build
    from visual_explica_flows.stages import unrecorded

    return run_build(workspace.root, unrecorded, partial=partial, give_up=give_up, hold_votes=hold_votes)


def _check_before_saving(config: RecipeConfig) -> None:
    from visual_explica.recipes.chronology.steps.planning import read_inputs
    from visual_explica.recipes.explica.steps.planning import check_inputs

    match config:
        case ExplicaConfig():
            check_inputs(config)
        case ChronologyConfig():
            read_inputs(config)


def _has_prefect_server() -> bool:
    """Asking Prefect's own settings would take a second."""
    profiles = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser() / "profiles.toml"
    return bool(os.environ.get("PREFECT_API_URL")) or (profiles.exists() and b"API_URL" in profiles.read_bytes())


def _prepare_for_prefect() -> None:
    """Progress bars and one error message stand in for Prefect's lines about each task."""
    if os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL") == "CRITICAL":
        # The temporary server shares this terminal, and logs a harmless traceback if it is stopped in mid-write.
        os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_LOGGING_ROOT_LEVEL", "CRITICAL")
    end_children_with_this_process()
