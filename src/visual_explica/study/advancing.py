"""What a build does for a study: it logs the latest release's new questions, and opens them to raters."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from visual_explica.core.errors import InputError
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.planning import open_questions
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.progress import study_status
from visual_explica.study.questions import Wanted, copy_pictures, new_entries, read_or_create_consent
from visual_explica.study.records import Asked, Share
from visual_explica.study.study import Study
from visual_explica.workspace.status import Status
from visual_explica.workspace.study_status import StudyStatus

_log = logging.getLogger(__name__)

StatusT = TypeVar("StatusT", bound=Status)

_BEGUN_IN_LABEL_STUDIO = (
    "This study began in Label Studio, whose lists are no longer read. The answers that are logged still count. "
    'Delete the projects called "Study list", and give raters the link, with ?id= and their address after it.'
)


def plan_study(study: Study) -> StudyStatus:
    """Returns the status that the study would have once its questions were open.

    Nothing is logged. The default consent text, the practice cards and the link's secrets are written.
    """
    release = study.latest_release()
    if release is None:
        raise InputError(f"{study.workspace.root} has no release to study. Build one, with --partial if need be.")
    wanted = study.wanted(release)
    left_out = study.rules.design.left_out(study.rules.config, study.rows_of(release))
    if left_out and not wanted:
        raise InputError(" ".join([*left_out, "Study another task, or a release whose items have several answers."]))
    for reason in left_out:
        _log.warning("%s", reason)
    unlogged = _unlogged(study, wanted)
    return study_status(study, release, wanted, _opening(study, wanted, unlogged), unlogged=unlogged)


def advance_study(study: Study, status: StatusT) -> StatusT:
    """Opens the latest release's questions, and returns the build's status with the study's added."""
    release = study.studied_release()
    if release is None:
        return status.model_copy(update={"study": None, "decisions": status.decisions + study.log.size})

    wanted = study.wanted(release)
    _pictures(study).withhold(set(study.rules.banned), study.log.asked().values())
    _log_new_entries(study, release, wanted)
    opening = _opening(study, wanted)
    opening.write(study.workspace.opening)

    progress = study_status(study, release, wanted, opening)
    notices = list(status.notices)
    if not progress.complete and _has_yet_to_leave_label_studio(study):
        notices.append(_BEGUN_IN_LABEL_STUDIO)
    update = {"study": progress, "notices": notices, "decisions": status.decisions + study.log.size}
    return status.model_copy(update=update)


def _pictures(study: Study) -> ShownPictures:
    return ShownPictures(study.workspace.images)


def _unlogged(study: Study, wanted: Wanted) -> list[Asked]:
    """Returns the entries that the log lacks, after writing the consent text and the cards that they need."""
    text = read_or_create_consent(study.workspace.consent)
    logged = study.log.asked()
    return new_entries(wanted, logged, consent_text=text, design=study.rules.design, pictures=_pictures(study))


def _log_new_entries(study: Study, release: Path, wanted: Wanted) -> None:
    """Logs the entries that the log lacks, once the pictures of all wanted questions are in the workspace."""
    now = datetime.now(UTC)
    entries = _unlogged(study, wanted)
    copied = copy_pictures(release, wanted, [*entries, *study.log.asked().values()], _pictures(study))
    records = []
    for asked in entries:
        pictures = copied.get(asked.question_id, asked.pictures)
        records.append(asked.model_copy(update={"at": now, "pictures": pictures}))
    study.log.append(records)


def _opening(study: Study, wanted: Wanted, unlogged: Sequence[Asked] = ()) -> Opening:
    rules = study.rules
    entries = study.log.asked() | {asked.question_id: asked for asked in unlogged}
    return open_questions(wanted, entries, design=rules.design, config=rules.config, pickers=rules.pickers)


def _has_yet_to_leave_label_studio(study: Study) -> bool:
    has_lists = any(asked.list_number and asked.role == "consent" for asked in study.log.asked().values())
    return has_lists and not any(isinstance(record, Share) for record in study.log.decisions)
