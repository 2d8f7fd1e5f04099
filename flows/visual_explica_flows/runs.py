"""One run of a build: the page of calls of the workspace's recipe."""

from collections.abc import Callable
from pathlib import Path

from visual_explica.core.errors import ServiceError
from visual_explica.core.status import Status
from visual_explica.core.workspace import DEFAULT_RECIPE, Workspace
from visual_explica_flows.build import open_build
from visual_explica_flows.chronology_flow import build_chronology
from visual_explica_flows.explica_flow import build_explica
from visual_explica_flows.stages import Stage

_PAGES = {"explica": build_explica, "chronology": build_chronology}


def run_build(
    root: Path,
    stage: Stage,
    *,
    partial: bool,
    give_up: bool,
    hold_votes: bool = False,
    record: Callable[[Workspace, Status], None] = lambda *_: None,
) -> Status:
    """`record` gets the status also when an outage then fails the run."""
    with open_build(root, give_up=give_up) as build:
        page = _PAGES[build.workspace.recipe or DEFAULT_RECIPE]
        status, awaited = page(build, stage, partial=partial, hold_votes=hold_votes and not partial)
    record(build.workspace, status)
    if status.label_studio_problem and status.waiting and not status.release:
        raise ServiceError(f"{status.label_studio_problem} Nothing is lost.")
    if not build.pictures.newly_unreachable.isdisjoint(awaited.reasons) and not status.release:
        raise ServiceError(
            "Some pictures' hosts have begun to fail, so what needs them is pending. Run this again later."
        )
    return status
