"""Commands that have people answer a release."""

from contextlib import closing
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import shown
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.registry import ALL_TASKS, RECIPES, recipe_named
from visual_explica_flows.api.building import describe_build
from visual_explica_flows.cli.leading import LOGGED, leading
from visual_explica_flows.cli.options import Assignments, WorkspaceArgument, changed_settings
from visual_explica_flows.cli.output import print_lines
from visual_explica_flows.launching import BuildOptions, launch_build

_STUDY_ONLY_TASKS = [name for recipe in RECIPES.values() for name in recipe.study_only_tasks]
StudyTask = StrEnum("StudyTask", {name: name for name in (*ALL_TASKS, *_STUDY_ONLY_TASKS)})  # type: ignore[misc]


def study(
    workspace: WorkspaceArgument,
    tasks: Annotated[
        list[StudyTask] | None,
        typer.Option("--task", help="Repeat it for several. Default: those that show pictures alone."),
    ] = None,
    raters: Annotated[int | None, typer.Option(min=1, help="People for each question. Default: 3.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items of each task.")] = None,
    assignments: Assignments = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how many people it needs, and send nothing.")] = False,
) -> None:
    """Have people answer the latest release in Label Studio.

    Running it again is always safe, and pulls their answers. The options are saved, and `serve` keeps it going.
    """
    from visual_explica.study.study import Study, StudyPull

    opened = Workspace.open(workspace)
    recipe = recipe_named(opened.recipe)
    task_names = [str(task) for task in dict.fromkeys(tasks or ())]
    options: dict[str, object] = {"study.tasks": task_names, "study.raters": raters, "study.limit": limit}
    changes = changed_settings(recipe.config, assignments, options)
    if dry_run or changes or not opened.study.exists():
        rules = recipe.study_rules(opened, opened.config(recipe.config, changes))
        with closing(Cache(None)) as cache:
            planned = Study(opened, rules, StudyPull(), cache).plan()
        print_lines(*planned.plan())
        print(f"Raters first read {shown(opened.consent)}, which you can edit.\n", flush=True)
    if dry_run:
        print("Nothing was sent.")
        return
    Workspace.create(workspace, recipe.config, changes)
    opened.study.touch()  # The study is on once its log exists.
    end_children_with_this_process()
    status = launch_build(opened, BuildOptions(hold_votes=True))
    print(describe_build(opened, status))
    if status.study and status.study.problem and not status.study.complete:
        raise ServiceError(f"{status.study.problem} Nothing is lost.")


def rater(
    workspace: WorkspaceArgument,
    name: Annotated[str, typer.Argument(metavar="RATER", help="As in rater-2, or their address.", show_default=False)],
    keep: Annotated[bool, typer.Option("--keep/--drop", help="Whether their answers count.", show_default=False)],
) -> None:
    """Count a flagged rater's answers after all, or leave out anyone's. None is deleted."""
    from visual_explica.release.files import read_votes
    from visual_explica.release.listing import list_releases
    from visual_explica.study.records import RaterRuling, StudyLog

    opened = Workspace.open(workspace)
    log = StudyLog(opened.study)
    pseudonyms = log.pseudonyms()
    addresses = {key.casefold(): address for address, alias in pseudonyms.items() for key in (address, alias)}
    address = addresses.get(name.strip().casefold())
    if address is None:
        raise InputError(f"The study has no rater {name!r}. It has {', '.join(pseudonyms.values()) or 'none yet'}.")
    log.append([RaterRuling(kind="keep" if keep else "drop", rater=address, at=datetime.now(UTC))])
    print(LOGGED)
    if keep:
        return
    alias = pseudonyms[address]
    holding = [
        release.name
        for release in list_releases(opened.releases)
        if any(vote["rater"] == alias for vote in read_votes(release))
    ]
    if holding:
        print(f"These releases hold {alias}'s answers, and never change: {', '.join(holding)}. Publish a later one.")


def repick(
    workspace: WorkspaceArgument,
    pairs: Annotated[
        list[str] | None, typer.Argument(metavar="[PAIR]...", help="Their ids.", show_default=False)
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that the report lists.")] = False,
) -> None:
    """Have other pictures picked for pairs that people cannot answer."""
    if bool(pairs) == everything:
        raise InputError("Give either the ids of pairs or --all.")
    with leading(workspace) as lead:
        lead.repick(pairs or None)
