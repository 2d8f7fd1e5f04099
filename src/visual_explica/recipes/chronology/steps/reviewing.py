"""Puts the waiting pictures before people."""

from collections.abc import Sequence

from visual_explica.annotation.label_studio.exchange import StudioState, send_offers
from visual_explica.annotation.label_studio.forms import Assignment, Extras
from visual_explica.annotation.label_studio.project import Project
from visual_explica.core.reasons import OUT_OF_REACH
from visual_explica.core.settings import ReviewSettings
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import Awaited, PictureAccess
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckLog, CheckOffer
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.workspace.folder import Workspace


def send_checks(
    checks: Sequence[PictureCheck],
    studio: StudioState,
    *,
    workspace: Workspace,
    log: CheckLog,
    pictures: PictureAccess,
    config: ReviewSettings,
) -> StudioState:
    """Brings the Label Studio project in line with the pictures that wait for a check. A draft sends nothing."""
    if config.is_automatic:
        return studio
    assignments = []
    spared = set()
    for check in checks:
        if check.offer and check.state is State.WAITING:
            assignments.append(Assignment(check.offer, Extras(note=check.note)))
        elif check.offer and check.state is State.NEEDS_LEAD:
            # Someone else may yet answer a much-skipped task, so it stays in the project.
            spared.add(check.offer.subject)
    withheld = log.banned() | {check.picture.image_id for check in checks if check.is_reported}

    def send(project: Project[CheckOffer, CheckAnswer]) -> None:
        pictures.keep(assignment.offer.image_id for assignment in assignments)
        project.send(assignments, log.answers(), config.annotators, spare=spared, withheld=withheld)

    return send_offers(workspace, CHECK_FORM, studio, send)


def await_pictures(
    collection: Sequence[CollectionPicture], pictures: PictureAccess, given_up: GivenUpPictures
) -> Awaited:
    """Returns the pictures that cannot be had for now, and has the next run try them again."""
    unreachable = {picture.image_id for picture in collection if picture.fault in OUT_OF_REACH}
    awaited = pictures.wait_for(unreachable, given_up)
    pictures.retry_soon(awaited.reasons)
    return awaited
