"""Gets open offers answered: by score at once, or by people between runs."""

from itertools import chain

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.project import Project
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import pick_by_score
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog, PickOffer, Supply
from visual_explica.recipes.explica.picking.draft import Draft, save_draft
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import AWAITS_PARENT, Blocked, NeedsLead, Plan, partners, side_by_side
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.settings import ReviewConfig
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace


def pick_automatically(
    plan: Plan,
    *,
    kept: Draft | None,
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    config: ReviewConfig,
) -> Plan:
    """In a draft, answers the open offers by score, with the picks of `kept` where they can stay.

    Otherwise the plan is returned as it is.
    """
    if not config.is_automatic:
        return plan
    possible = {sentence: ask.offer.offered for sentence, ask in plan.to_ask().items()}
    if possible:
        possible |= {sentence: (step.image_id,) for sentence, step in plan.settled().items()}
    copies = inspector.copies(chain(*possible.values()), side_by_side=side_by_side(plan.pairs, possible))
    generated = [
        image_id
        for ask in plan.to_ask().values()
        if ask.offer.source is Supply.GENERATED
        for image_id in ask.offer.offered
    ]
    copies = inspector.told_apart(
        copies, {image_id for image_id in generated if pictures.provenance(image_id).parent_id}
    )
    plan = pick_by_score(plan, copies, reuse=config.reuse_pictures, kept=kept)
    save_draft((kept or Draft()).after(plan, log.rulings()), workspace)
    return plan


def send_tasks(
    plan: Plan,
    studio: StudioState,
    *,
    holders: Holders,
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    config: ReviewConfig,
) -> StudioState:
    """Brings the Label Studio project in line with the open offers. A draft sends nothing."""
    if config.is_automatic:
        return studio
    paired = partners(plan.pairs)
    settled = plan.settled()
    asks = plan.to_ask()
    offered = {image_id for ask in asks.values() for image_id in ask.offer.offered}

    def send(project: Project[PickOffer, PickAnswer]) -> None:
        pictures.keep(filter(pictures.is_unstored, offered))
        assignments = [assignment(ask, paired[sentence], settled, holders) for sentence, ask in asks.items()]
        withheld = _withheld_pictures(offered, studio, log, inspector)
        project.send(assignments, log.answers(), config.annotators, spare=_spared_sentences(plan), withheld=withheld)

    return send_offers(workspace, PICK_FORM, studio, send)


def _spared_sentences(plan: Plan) -> set[str]:
    """Returns the sentences whose tasks stay in the project, although this run has no offer for them."""
    # A machine with a GPU may have sent what this one cannot make.
    spared = set(plan.to_find(Supply.GENERATED))
    for sentence, step in plan.open_steps().items():
        # Someone else may yet answer a much-skipped task.
        if step == NeedsLead(Referral.SKIPPED) or (isinstance(step, Blocked) and step != AWAITS_PARENT):
            spared.add(sentence)
    return spared


def _withheld_pictures(offered: set[str], studio: StudioState, log: PickLog, inspector: Inspector) -> set[str]:
    """Returns the banned and reported pictures, and their copies among those in new or existing tasks."""
    withheld = log.banned() | log.reports().keys()
    if not withheld:
        return withheld
    existing_offers = filter(None, map(PICK_FORM.offer_in, studio.pulled))
    in_tasks = offered.union(*(offer.offered for offer in existing_offers))
    return with_copies(withheld, inspector.copies(withheld | in_tasks))
