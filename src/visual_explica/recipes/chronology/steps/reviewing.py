"""Puts the waiting pictures before people."""

from collections.abc import Sequence

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.forms import Assignment, Extras
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.reasons import OUT_OF_REACH
from visual_explica.core.workspace import Workspace
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import Awaited, PictureAccess
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckLog, CheckOffer
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.settings import CheckingConfig


def send_checks(
    standings: Sequence[PictureCheck],
    studio: StudioState,
    workspace: Workspace,
    log: CheckLog,
    pictures: PictureAccess,
    config: CheckingConfig,
) -> StudioState:
    offers = [(each, each.offer) for each in standings if each.offer]
    assignments = [Assignment(offer, Extras(note=each.note)) for each, offer in offers if each.state is State.WAITING]
    # Someone else may yet answer a much-skipped task.
    spare = {offer.subject for each, offer in offers if each.state is State.NEEDS_LEAD}

    withheld = log.banned() | {each.entry.image_id for each in standings if each.is_reported}

    def send(project: Project[CheckOffer, CheckAnswer]) -> None:
        pictures.keep(each.offer.image_id for each in assignments)
        project.send(assignments, log.answers(), config.annotators, spare=spare, withheld=withheld)

    return studio if config.is_automatic else send_offers(workspace, CHECK_FORM, studio, send)


def await_entries(entries: Sequence[CollectionPicture], pictures: PictureAccess, given_up: GivenUpPictures) -> Awaited:
    awaited = pictures.wait_for({each.image_id for each in entries if each.fault in OUT_OF_REACH}, given_up)
    pictures.retry_soon(awaited.reasons)
    return awaited
