"""Gets open offers answered: by score at once, or by people between runs."""

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import pick_by_score
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog, PickOffer, Ruling, Supply
from visual_explica.recipes.explica.picking.draft import Draft, read_draft, save_draft
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.plan import Blocked, NeedsLead, Plan, partners
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.settings import ReviewConfig
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector


def pick_automatically(
    plan: Plan, workspace: Workspace, log: PickLog, inspector: Inspector, config: ReviewConfig
) -> Plan:
    """Until the lead has ruled on anything, a draft follows from its inputs alone. From then on it is kept."""
    if not config.is_automatic:
        return plan
    candidates = [image_id for ask in plan.to_ask().values() for image_id in ask.offer.offered]
    copies = inspector.copies([*candidates, *(step.image_id for step in plan.settled().values())]) if candidates else {}
    draft, is_kept = read_draft(workspace), any(isinstance(each, Ruling) for each in log.decisions)
    plan = pick_by_score(plan, copies, reuse=config.reuse_pictures, kept=draft if is_kept else None)
    save_draft((draft if is_kept else Draft()).after(plan), workspace)
    return plan


def send_tasks(
    plan: Plan,
    studio: StudioState,
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    config: ReviewConfig,
) -> StudioState:
    paired, settled = partners(plan.pairs), plan.settled()
    assignments = [assignment(ask, paired[sentence], settled) for sentence, ask in plan.to_ask().items()]
    # Someone else may yet answer a much-skipped task, and a GPU machine may have sent what this one cannot make.
    steps = plan.open_steps().items()
    skipped = (sentence for sentence, step in steps if step == NeedsLead(Referral.SKIPPED))
    spare = {*skipped, *plan.to_find(Supply.GENERATED), *(each for each, step in steps if isinstance(step, Blocked))}

    def send(project: Project[PickOffer, PickAnswer]) -> None:
        pictures.keep(
            filter(pictures.is_unstored, {image_id for each in assignments for image_id in each.offer.offered})
        )
        if withheld := log.banned() | log.reports().keys():
            offers = [*filter(None, map(PICK_FORM.offer_in, studio.pulled())), *(each.offer for each in assignments)]
            withheld = with_copies(withheld, inspector.copies(withheld.union(*(each.offered for each in offers))))
        project.send(assignments, log.answers(), config.annotators, spare=spare, withheld=withheld)

    return studio if config.is_automatic else send_offers(workspace, PICK_FORM, studio, send)
