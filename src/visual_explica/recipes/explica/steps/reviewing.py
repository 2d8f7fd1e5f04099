"""Gets open offers answered: by score at once, or by people between runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from visual_explica.annotation.label_studio.connection import connect, find_server
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import pick_by_score
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.plan import Blocked, NeedsLead, Plan
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.settings import ReviewConfig
from visual_explica.screening.inspector import Inspector


@dataclass(frozen=True)
class StudioState:
    """What this run has learnt of the Label Studio project. It has a `url` once it exists."""

    url: str | None = None
    drafts: int = 0
    notices: Sequence[str] = ()
    problem: str | None = None


def pick_automatically(plan: Plan, inspector: Inspector, config: ReviewConfig) -> Plan:
    if not config.is_automatic:
        return plan
    candidates = [image_id for ask in plan.to_ask().values() for image_id in ask.offer.offered]
    copies = inspector.copies([*candidates, *(step.image_id for step in plan.settled().values())]) if candidates else {}
    return pick_by_score(plan, copies, reuse=config.reuse_pictures)


def pull_answers(workspace: Workspace, log: PickLog, config: ReviewConfig) -> StudioState:
    if config.is_automatic or (server := find_server(workspace)) is None:
        return StudioState()
    with connect(server) as connection:
        project = Project(connection, workspace, PICK_FORM)
        pulled = project.pull(log)
        return StudioState(project.url, pulled.drafts, pulled.notices)


def send_tasks(
    plan: Plan, studio: StudioState, workspace: Workspace, log: PickLog, pictures: PictureAccess, config: ReviewConfig
) -> StudioState:
    """Sends nothing after a failed pull, since the plan may then be behind the server."""
    if config.is_automatic or (server := find_server(workspace)) is None or studio.problem:
        return studio
    assignments = [assignment(ask) for ask in plan.to_ask().values()]
    pictures.keep({image_id for each in assignments for image_id in each.offer.offered})
    # Someone else may yet answer a much-skipped task, and a GPU machine may have sent what this one cannot make.
    steps = plan.open_steps().items()
    skipped = (sentence for sentence, step in steps if step == NeedsLead(Referral.SKIPPED))
    spare = {*skipped, *plan.to_find(Supply.GENERATED), *(each for each, step in steps if isinstance(step, Blocked))}
    with connect(server) as connection:
        project = Project(connection, workspace, PICK_FORM)
        project.send(assignments, log.answers(), config.annotators, spare=spare, banned=log.banned())
        return replace(studio, url=project.url)
