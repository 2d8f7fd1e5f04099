"""Commands that make a workspace and move its build on."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from visual_explica import api
from visual_explica.api.building import choose_recipe
from visual_explica.cli.options import AsJson, Assignments, Corpora, Ids, WorkspaceArgument, changed_settings
from visual_explica.cli.output import print_json_line, print_lines
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.recipes.registry import RECIPES, recipe_named
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.migration import migrate
from visual_explica.workspace.settings_file import parse_assignments
from visual_explica.workspace.status import funnel_lines, list_stages
from visual_explica_flows.launching import launch_index


class Review(StrEnum):
    LABEL_STUDIO = "label-studio"
    AUTO = "auto"


_PRESETS = {name: name for recipe in RECIPES.values() for name in recipe.presets}
Preset = StrEnum("Preset", _PRESETS)  # type: ignore[misc]
_DEFAULT_PRESET = Preset("default")
RecipeName = StrEnum("RecipeName", {name: name for name in RECIPES})  # type: ignore[misc]

RecipeOption = Annotated[
    RecipeName | None, typer.Option(help="explica, the default, pictures sentence pairs. chronology dates pictures.")
]
PairsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A table of pairs or of steps, a folder of videos, or a release to build on."),
]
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
    target = Workspace(workspace)
    chosen = choose_recipe(target, recipe)
    sample = target.root / "sample"
    settings = parse_assignments(chosen.config, assignments or [])
    if not target.config_file.exists():
        options = {"pairs.file": pairs, "corpus.paths": corpus, "review.mode": review}
        demo_settings = {key: value for key, value in chosen.write_demo(sample).items() if not options.get(key)}
        settings = demo_settings | settings
    elif not sample.is_dir():
        raise InputError(f"{workspace} is another build's workspace. Give the demo a new folder.")
    end_children_with_this_process()
    print(
        api.build(
            workspace,
            recipe=chosen.name,
            pairs=pairs,
            ids=ids,
            corpus=corpus,
            review=review and review.value,
            partial=partial,
            settings=settings,
        )
    )


def init(
    workspace: WorkspaceArgument,
    recipe: RecipeOption = None,
    preset: Annotated[Preset, typer.Option(help="paper follows the Visual-ExpliCa paper's recipe.")] = _DEFAULT_PRESET,
) -> None:
    """Make a workspace, with a commented visual-explica.toml."""
    config_file = Workspace(workspace).config_file
    if config_file.exists():
        raise InputError(f"{shown(config_file)} already exists. Edit it, or choose another folder.")
    chosen = recipe_named(recipe)
    if preset not in chosen.presets:
        owner = next(other.name for other in RECIPES.values() if preset in other.presets)
        raise InputError(f"--preset {preset} is for the {owner} recipe.")
    Workspace.create(workspace, chosen.config, chosen.presets[preset])
    print(f"Wrote {shown(config_file)}")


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
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the requests to paid models and to services with a quota.")
    ] = False,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on without the decisions, votes or paid results that are lost.")
    ] = False,
    search_afresh: Annotated[
        bool, typer.Option("--search-afresh", help="Forget what sources have replied and proposed, and ask them again.")
    ] = False,
) -> None:
    """Do all that can be done now, and end with a release or with what it waits for.

    Running it again is always safe. The inputs, --review and --set are saved in the workspace.
    """
    chosen = choose_recipe(Workspace(workspace), recipe)
    end_children_with_this_process()
    print(
        api.build(
            workspace,
            recipe=chosen.name,
            pairs=pairs,
            ids=ids,
            events=events,
            corpus=corpus,
            review=review and review.value,
            partial=partial,
            settings=parse_assignments(chosen.config, assignments or []),
            give_up=give_up,
            accept_loss=accept_loss,
            search_afresh=search_afresh,
            dry_run=dry_run,
        )
    )


def status(workspace: WorkspaceArgument, as_json: AsJson = False) -> None:
    """Show the funnel and the next step, as of the last run."""
    current = api.status(workspace)
    if as_json:
        print_json_line(**current.details)
    else:
        print(current)


def index(workspace: WorkspaceArgument, corpus: Corpora = None, assignments: Assignments = None) -> None:
    """Only fetch and embed the corpus. URLs that failed for a passing reason get another try."""
    from visual_explica.index.checks import check_corpora

    target = Workspace(workspace)
    kind = recipe_named(target.recipe).config
    changes = changed_settings(kind, assignments, {"corpus.paths": corpus})
    migrate(target)
    check_corpora(target.config(kind, changes).index)
    opened = Workspace.create(workspace, kind, changes)
    end_children_with_this_process()
    counts = launch_index(opened)
    print_lines(*funnel_lines(list_stages({"Pictures": counts.parts})), *counts.next_steps(opened))
