"""Commands that have people answer a release."""

from contextlib import closing
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import shown
from visual_explica.core.settings import RecipeConfig
from visual_explica.core.workspace import Workspace
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.registry import ALL_TASKS, recipe_named
from visual_explica_flows.cli.building import run_once
from visual_explica_flows.cli.leading import LOGGED, picking
from visual_explica_flows.cli.options import Assignments, WorkspaceArgument, changed_settings
from visual_explica_flows.cli.output import print_lines, print_status

if TYPE_CHECKING:
    from visual_explica.study.study import Study

StudyTask = StrEnum("StudyTask", {name: name for name in (*ALL_TASKS, "fit")})  # type: ignore[misc]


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
    opened = Workspace.open(workspace)
    kind, named = recipe_named(opened.recipe).config, [str(each) for each in dict.fromkeys(tasks or ())]
    changes = changed_settings(kind, assignments, {"study.tasks": named, "study.raters": raters, "study.limit": limit})
    if dry_run or changes or not opened.study.exists():
        with closing(Cache(None)) as cache:
            print_lines(*_open(opened, opened.config(kind, changes), cache).plan().plan())
        print(f"Raters first read {shown(opened.consent)}, which you can edit.\n", flush=True)
    if dry_run:
        return print("Nothing was sent.")
    Workspace.create(workspace, kind, changes).study.touch()
    status = run_once(opened, hold_votes=True)
    print_status(opened, status, max_cases=5)
    if status.study and status.study.problem and not status.study.complete:
        raise ServiceError(f"{status.study.problem} Nothing is lost.")
    return None


def rater(
    workspace: WorkspaceArgument,
    name: Annotated[str, typer.Argument(metavar="RATER", help="As in rater-2, or their address.", show_default=False)],
    keep: Annotated[bool, typer.Option("--keep/--drop", help="Whether their answers count.", show_default=False)],
) -> None:
    """Count a flagged rater's answers after all, or leave out anyone's. None is deleted."""
    from visual_explica.release.files import read_votes
    from visual_explica.release.versions import list_releases
    from visual_explica.study.records import RaterRuling, StudyLog

    log = StudyLog(Workspace.open(workspace).study)
    known = {key.casefold(): address for address, alias in log.pseudonyms().items() for key in (address, alias)}
    if (address := known.get(name.strip().casefold())) is None:
        raise InputError(
            f"The study has no rater {name!r}. It has {', '.join(log.pseudonyms().values()) or 'none yet'}."
        )
    log.append([RaterRuling(kind="keep" if keep else "drop", rater=address, at=datetime.now(UTC))])
    print(LOGGED)
    alias, releases = log.pseudonyms()[address], [] if keep else list_releases(Workspace(workspace).releases)
    if holding := [each.name for each in releases if any(vote["rater"] == alias for vote in read_votes(each))]:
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
    with picking(workspace) as lead:
        listed = {str(each.pair_id): each for each in ExplicaStatus.read(Workspace(workspace).status).unanswerable}
        if not listed or not set(pairs or ()) <= listed.keys():
            raise InputError(
                f"The pairs that people cannot answer are: {', '.join(listed) or 'none'}. `reopen` takes any sentence."
            )
        lead.repick([listed[name] for name in pairs or listed])


def _open(workspace: Workspace, config: RecipeConfig, cache: Cache) -> "Study":
    from visual_explica.recipes.chronology import study as chronology
    from visual_explica.recipes.chronology.checking.decisions import CheckLog
    from visual_explica.recipes.explica import study as explica
    from visual_explica.recipes.explica.picking.decisions import PickLog
    from visual_explica.recipes.explica.selection import read_selection

    if isinstance(config, ChronologyConfig):
        return chronology.open_study(workspace, CheckLog(workspace.decisions), config, cache)
    assert isinstance(config, ExplicaConfig)
    pairs = read_selection(config.pairs).table.pairs
    return explica.open_study(workspace, PickLog(workspace.decisions), pairs, config, cache)
