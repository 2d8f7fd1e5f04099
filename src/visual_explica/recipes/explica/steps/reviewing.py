"""Puts the open offers before people."""

from dataclasses import dataclass

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.project import Project
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog, PickOffer, Supply
from visual_explica.recipes.explica.picking.form import PICK_FORM, assignment
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import AWAITS_PARENT, Blocked, NeedsLead, Plan, partners
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.settings import ReviewConfig
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace


@dataclass(frozen=True)
class TaskSender:
    workspace: Workspace
    log: PickLog
    pictures: PictureAccess
    images: ImageStore
    inspector: Inspector
    config: ReviewConfig

    def send(self, plan: Plan, holders: Holders, studio: StudioState) -> StudioState:
        """Brings the Label Studio project in line with the open offers. A draft sends nothing."""
        if self.config.is_automatic:
            return studio
        paired = partners(plan.pairs)
        records = self.images.records.all()
        asks = plan.to_ask()
        offered = {image_id for ask in asks.values() for image_id in ask.offer.offered}

        def send(project: Project[PickOffer, PickAnswer]) -> None:
            self.pictures.keep(filter(self.pictures.is_unstored, offered))
            assignments = [assignment(ask, plan, paired[sentence], holders, records) for sentence, ask in asks.items()]
            # A picture may have been reported or banned since this build read the log.
            log = PickLog(self.workspace.decisions) if self.log.is_behind() else self.log
            withheld = self._withheld_pictures(offered, studio, log)
            spared = _spared_sentences(plan)
            project.send(assignments, self.log.answers(), self.config.annotators, spare=spared, withheld=withheld)

        return send_offers(self.workspace, PICK_FORM, studio, send)

    def _withheld_pictures(self, offered: set[str], studio: StudioState, log: PickLog) -> set[str]:
        """Returns the banned and reported pictures, and their copies among those in new or existing tasks."""
        withheld = log.withheld()
        if not withheld:
            return withheld
        existing_offers = filter(None, map(PICK_FORM.offer_in, studio.pulled))
        in_tasks = offered.union(*(offer.offered for offer in existing_offers))
        return with_copies(withheld, self.inspector.copies(withheld | in_tasks), self.images.records.all())


def _spared_sentences(plan: Plan) -> set[str]:
    """Returns the sentences whose tasks stay in the project, although this run has no offer for them."""
    # A machine with a GPU may have sent what this one cannot make.
    spared = set(plan.to_find(Supply.GENERATED))
    for sentence, step in plan.open_steps.items():
        # Someone else may yet answer a much-skipped task.
        if step == NeedsLead(Referral.SKIPPED) or (isinstance(step, Blocked) and step != AWAITS_PARENT):
            spared.add(sentence)
    return spared
