"""Builds a workspace, and says where it stands."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from visual_explica.api.arguments import PathLike, Table, as_list, as_path, is_dataframe, require_choice
from visual_explica.api.calls import public_call
from visual_explica.api.dataframes import SavedFrames
from visual_explica.api.records import BuildStatus
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.recipes.registry import RECIPES, recipe_named
from visual_explica.recipes.shared.recipe import Recipe
from visual_explica.release.listing import list_releases
from visual_explica.workspace import inventory
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.migration import migrate
from visual_explica.workspace.settings_file import check_changes
from visual_explica.workspace.status import Status, typed
from visual_explica.workspace.store import Store
from visual_explica_flows.launching import launch_build
from visual_explica_flows.options import BuildOptions

# After a build, this many of the lead's cases are spelt out. `status` has them all.
_CASES_AFTER_A_BUILD = 5


@public_call()
def build(
    workspace: PathLike,
    *,
    recipe: str | None = None,
    pairs: "Table | Sequence[Table] | None" = None,
    ids: str | Iterable[int | str] | None = None,
    events: "Table | None" = None,
    corpus: "Table | Sequence[Table] | None" = None,
    review: str | None = None,
    partial: bool = False,
    settings: Mapping[str, object] | None = None,
    give_up: bool = False,
    dry_run: bool = False,
    accept_loss: bool = False,
    search_afresh: bool = False,
) -> BuildStatus:
    """Does all that can be done now, and ends with a release or with what the build is waiting for.

    Calling it again is always safe. The inputs, `review` and `settings` are saved in the workspace, and a DataFrame
    is saved in its `inputs` folder.

    Args:
        workspace: The workspace's folder, which is made if need be.
        recipe: "explica", the default, pictures sentence pairs. "chronology" dates pictures.
        pairs: A table of sentence_a, sentence_b and connective, a table of steps, or a folder of videos. It may also be
            a release to build on, or a list of a release and one of those.
        ids: Exactly these pairs, as in "0-399,450" or range(400).
        events: For chronology, a table of dated events.
        corpus: A folder of pictures or a table of URLs, or a list of those.
        review: "label-studio" has people pick or check the pictures. "auto" makes a draft without them.
        partial: Release what is ready, even though the rest is pending.
        settings: Any settings of visual-explica.toml, as in {"generation.enabled": False}. None restores a default.
        give_up: Take the pictures that cannot be had in this run as gone for good.
        dry_run: Only count the requests to paid models and to services with a quota. `next_steps` has the counts.
        accept_loss: Go on without the decisions, votes or paid results that the workspace has lost.
        search_afresh: Forget what sources such as commons: have replied and proposed, and ask them again.
    """
    target = Workspace(as_path("workspace", workspace))
    chosen = choose_recipe(target, recipe)
    if search_afresh and dry_run:
        raise InputError("A dry run forgets nothing. Leave out --search-afresh or --dry-run.")
    migrate(target, accept_loss=accept_loss)
    frames = SavedFrames(target.inputs, chosen.holds_pictures)
    with frames.checked():
        inputs = [("pairs", _location("pairs", table, frames)) for table in as_list(pairs)]
        inputs += [("ids", _id_list(ids)), ("events", _location("events", events, frames))]
        changes = _input_settings(chosen, inputs)
        corpora = [_location("corpus", table, frames) for table in as_list(corpus)]
        if corpora:
            changes["corpus.paths"] = corpora
        if review is not None:
            changes["review.mode"] = review
        changes |= check_changes(chosen.config, settings or {})
        config = target.config(chosen.config, changes)
        # Wrong inputs must not replace those that work. Unchanged ones are checked by the build itself.
        if config != target.config(chosen.config) or not config.index.corpus.paths:
            chosen.check_inputs(config)
    opened = Workspace.create(target.root, chosen.config, changes, replace_recipe=True)
    if accept_loss or search_afresh:
        with opened.lock(), closing(Store(opened.store)) as store:
            if accept_loss:
                inventory.accept_loss(opened, store)
            if search_afresh:
                inventory.forget_sources(opened, store)

    outcome = launch_build(opened, BuildOptions(partial=partial, give_up=give_up and not dry_run, dry_run=dry_run))
    if not dry_run:
        return describe_build(opened, outcome)
    lines = outcome.notices or ["The build would ask no paid model, and no service with a quota."]
    lines += ["This dry run made no request. The settings are saved, so this starts the build:", typed("build", opened)]
    return replace(status(opened.root), funnel=[], report_path=None, next_steps=lines)


@public_call()
def status(workspace: PathLike) -> BuildStatus:
    """Returns the funnel and the next steps, as of the last build. It loads no model and asks no server."""
    opened = Workspace.open(as_path("workspace", workspace))
    saved = recipe_named(opened.recipe).status.read(opened.status)
    return describe_build(opened, saved, max_cases=None)


def describe_build(workspace: Workspace, status: Status, max_cases: int | None = _CASES_AFTER_A_BUILD) -> BuildStatus:
    """Returns a recipe's status as the interface gives it."""
    releases = list_releases(workspace.releases)
    return BuildStatus(
        workspace=workspace.root,
        release_path=releases[-1] if releases else None,
        report_path=workspace.report if status.built else None,
        funnel=status.stages(),
        next_steps=status.next_steps(workspace, max_cases),
        details=status.model_dump(mode="json") | {"next": status.next_steps(workspace)},
    )


def choose_recipe(workspace: Workspace, name: str | None) -> Recipe[Any]:
    """Returns the named recipe, or else the workspace's own.

    A workspace may still change its recipe while it is unused, since `label-studio` may have made it.
    """
    own = recipe_named(workspace.recipe)
    if name is None:
        return own
    require_choice("recipe", name, RECIPES)
    if name != own.name and workspace.config_file.exists() and not workspace.is_unused(own.config):
        raise InputError(f"{shown(workspace.root)} is a workspace of the {own.name} recipe. Give {name} a new folder.")
    return RECIPES[name]


def _input_settings(recipe: Recipe[Any], inputs: Iterable[tuple[str, str | None]]) -> dict[str, object]:
    """Returns the settings behind the options that were given. Another recipe's option is refused."""
    changes: dict[str, object] = {}
    for option, value in inputs:
        if not value:
            continue
        if option not in recipe.input_options:
            owner = next(other.name for other in RECIPES.values() if option in other.input_options)
            raise InputError(
                f"--{option} is for the {owner} recipe, and this workspace's is {recipe.name}. "
                f"Give a new folder with --recipe {owner}."
            )
        setting = recipe.setting_for(option, value)
        if setting in changes:
            raise InputError(f"--{option} takes one table, one release, or one of each.")
        changes[setting] = value
    return changes


def _location(argument: str, table: "Table | None", frames: SavedFrames) -> str | None:
    """Returns a table's path or address as text. A DataFrame is saved first."""
    if table is None or isinstance(table, str):
        return table
    if isinstance(table, os.PathLike):
        return os.fspath(table)
    if is_dataframe(table):
        return str(frames.save(argument, table))
    raise InputError(f"{argument} must be a path or a DataFrame, and is {type(table).__name__}.")


def _id_list(ids: str | Iterable[int | str] | None) -> str | None:
    if ids is None or isinstance(ids, str):
        return ids
    listed = ",".join(map(str, as_list(ids)))
    if not listed:
        raise InputError("ids is empty. Leave it out to build every pair.")
    return listed
