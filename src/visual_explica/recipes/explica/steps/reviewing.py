"""Gets open offers answered: by score at once, or by people between runs."""

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import pick_by_score
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog, PickOffer, Supply
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.plan import Blocked, NeedsLead, Plan
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.settings import ReviewConfig
from visual_explica.screening.inspector import Inspector


def pick_automatically(plan: Plan, inspector: Inspector, config: ReviewConfig) -> Plan:
    if not config.is_automatic:
        return plan
    candidates = [image_id for ask in plan.to_ask().values() for image_id in ask.offer.offered]
    copies = inspector.copies([*candidates, *(step.image_id for step in plan.settled().values())]) if candidates else {}
    return pick_by_score(plan, copies, reuse=config.reuse_pictures)


def send_tasks(
    plan: Plan, studio: StudioState, workspace: Workspace, log: PickLog, pictures: PictureAccess, config: ReviewConfig
) -> StudioState:
    assignments = [assignment(ask) for ask in plan.to_ask().values()]
    # Someone else may yet answer a much-skipped task, and a GPU machine may have sent what this one cannot make.
    steps = plan.open_steps().items()
    skipped = (sentence for sentence, step in steps if step == NeedsLead(Referral.SKIPPED))
    spare = {*skipped, *plan.to_find(Supply.GENERATED), *(each for each, step in steps if isinstance(step, Blocked))}

    def send(project: Project[PickOffer, PickAnswer]) -> None:
        pictures.keep({image_id for each in assignments for image_id in each.offer.offered})
        project.send(assignments, log.answers(), config.annotators, spare=spare, banned=log.banned())

    return studio if config.is_automatic else send_offers(workspace, PICK_FORM, studio, send)
