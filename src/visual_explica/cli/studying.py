"""Commands that have people answer a release."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from visual_explica.api.building import describe_build
from visual_explica.cli.leading import LOGGED, leading
from visual_explica.cli.options import Assignments, WorkspaceArgument, changed_settings
from visual_explica.cli.output import print_lines
from visual_explica.core.errors import InputError
from visual_explica.core.files import shown
from visual_explica.core.watchdog import end_children_with_this_process
from visual_explica.recipes.registry import ALL_TASKS, RECIPES, recipe_named
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.inventory import require_no_loss
from visual_explica.workspace.migration import migrate
from visual_explica_flows.launching import launch_build
from visual_explica_flows.options import BuildOptions

_STUDY_ONLY_TASKS = [name for recipe in RECIPES.values() for name in recipe.study_only_tasks]
_SHARED_TASKS = [name for name, task in ALL_TASKS.items() if not task.is_grounding]
StudyTask = StrEnum("StudyTask", {name: name for name in (*_SHARED_TASKS, *_STUDY_ONLY_TASKS)})  # type: ignore[misc]


def study(
    workspace: WorkspaceArgument,
    tasks: Annotated[
        list[StudyTask] | None,
        typer.Option("--task", help="Repeat it for several. Default: those that show pictures alone."),
    ] = None,
    raters: Annotated[int | None, typer.Option(min=1, help="People for each question. Default: 3.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items of each task.")] = None,
    assignments: Assignments = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say how many people it needs, and begin nothing.")
    ] = False,
    link: Annotated[
        bool | None,
        typer.Option("--link/--no-link", help="Open the link to newcomers, or close it."),
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=1, help="The length of each rater's share. Default: 10.")] = None,
) -> None:
    """Have people answer the latest release, by one link.

    Running it again is always safe, and counts their answers. The options are saved, and `serve` keeps it going.
    """
    from visual_explica.recipes.raters import open_study
    from visual_explica.study.advancing import plan_study

    opened = Workspace.open(workspace)
    require_no_loss(opened)
    recipe = recipe_named(opened.recipe)
    task_names = [str(task) for task in dict.fromkeys(tasks or ())]
    options: dict[str, object] = {"study.tasks": task_names, "study.raters": raters, "study.limit": limit}
    changes = changed_settings(recipe.config, assignments, options | {"study.minutes": minutes})
    if link is not None or not opened.study.exists():
        changes = {"study.link": link is not False} | changes
    if dry_run or changes:
        planned = plan_study(open_study(opened, changes))
        if dry_run:  # Otherwise the build's summary ends with the same lines.
            print_lines(*planned.plan())
        print(f"Raters first read {shown(opened.consent)}, which you can edit.\n", flush=True)
    if dry_run:
        print("Nothing was begun, and no setting was saved. To begin, run this without --dry-run.")
        return
    migrate(opened)
    Workspace.create(workspace, recipe.config, changes)
    opened.study.touch()  # The study is on once its log exists.
    end_children_with_this_process()
    status = launch_build(opened, BuildOptions(hold_votes=True))
    print(describe_build(opened, status))


def rater(
    workspace: WorkspaceArgument,
    name: Annotated[
        str, typer.Argument(metavar="RATER", help="As in rater-2, or their id or address.", show_default=False)
    ],
    keep: Annotated[bool, typer.Option("--keep/--drop", help="Whether their answers count.", show_default=False)],
) -> None:
    """Count a flagged rater's answers after all, or leave out anyone's. None is deleted."""
    from visual_explica.recipes.raters import rule_on_rater

    print_lines(*rule_on_rater(Workspace.open(workspace), name, keep=keep), LOGGED)


def payments(
    workspace: WorkspaceArgument,
    refuse: Annotated[list[str] | None, typer.Option(metavar="RATER", help="Do not pay this rater.")] = None,
    approve: Annotated[
        list[str] | None, typer.Option(metavar="RATER", help="Pay this rater, even if they have not finished.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a table of all raters.")] = False,
) -> None:
    """Print the ids to approve on your platform, or decide on paying someone.

    Everyone who has finished is listed, whether or not their answers count. Nothing is sent to the platform.
    """
    from visual_explica.recipes.raters import open_study, rule_on_pay
    from visual_explica.study.raters import payments_csv

    opened = Workspace.open(workspace)
    if not opened.study.exists():
        raise InputError(f"{workspace} has no study. Begin one with `study`.")
    if refuse or approve:
        print_lines(*rule_on_pay(opened, refuse=refuse or (), approve=approve or ()))
        return
    raters = open_study(opened).raters()
    if as_csv:
        print(payments_csv(raters), end="")
        return
    to_be_paid = [rater for rater in raters if rater.is_to_be_paid]
    print_lines(*(rater.address for rater in to_be_paid))
    for rater in to_be_paid:
        remarks = "; ".join(filter(None, [rater.flag, rater.remark]))
        if remarks and rater.pay_ruling is None:
            print(f"{rater.name} ({rater.address}) is listed, but {remarks}.", file=sys.stderr)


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
        rulings = lead.repick(pairs or None)
        cost = lead.cost(rulings)
        print_lines(*cost.warnings, *cost.lines)
        if cost.warnings and sys.stdin and sys.stdin.isatty():
            typer.confirm("Go on?", abort=True)
        lead.apply(rulings)
