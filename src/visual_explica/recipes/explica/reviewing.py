"""Gets open offers answered: by score at once, or by people between runs."""

from dataclasses import dataclass

from visual_explica.annotation.label_studio.connection import Server, connect, find_server
from visual_explica.annotation.label_studio.project import Project
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.picking.automatic import pick_by_score
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.plan import NeedsLead, Plan
from visual_explica.recipes.explica.reasons import Referral


@dataclass(frozen=True)
class Contact:
    """How the exchange with Label Studio went. `url` is the project's, once there is one."""

    url: str | None = None
    drafts: int = 0
    problem: str | None = None


def pick_automatically(build: Build, plan: Plan) -> Plan:
    if not build.is_automatic:
        return plan
    candidates = [image_id for ask in plan.to_ask().values() for image_id in ask.offer.offered]
    copies = build.copies([*candidates, *(step.image_id for step in plan.settled().values())]) if candidates else {}
    return pick_by_score(plan, copies, reuse=build.config.review.reuse_pictures)


def pull_answers(build: Build) -> Contact:
    if (server := _server(build)) is None:
        return Contact()
    with connect(server) as connection:
        project = Project(connection, build.workspace, PICK_FORM)
        return Contact(project.url, drafts=project.pull(build.log))


def send_tasks(build: Build, plan: Plan, contact: Contact) -> Contact:
    """Sends nothing after a failed pull, since the plan may then be behind the server."""
    if (server := _server(build)) is None or contact.problem:
        return contact
    asks = plan.to_ask()
    for image_id in {image_id for ask in asks.values() for image_id in ask.offer.offered}:
        build.library.picture(image_id)  # Restores a lost copy.
    # Someone else may yet answer a much-skipped task, and a GPU machine may have sent what this one cannot make.
    skipped = (sentence for sentence, step in plan.open_steps().items() if step == NeedsLead(Referral.SKIPPED))
    spare = {*skipped, *plan.to_find(Supply.GENERATED)}
    with connect(server) as connection:
        project = Project(connection, build.workspace, PICK_FORM)
        assignments, annotators = list(map(assignment, asks.values())), build.config.review.annotators
        project.send(assignments, build.log.answers(), annotators, spare=spare, banned=build.log.banned())
        return Contact(project.url, contact.drafts)


def _server(build: Build) -> Server | None:
    return None if build.is_automatic else find_server(build.workspace)
