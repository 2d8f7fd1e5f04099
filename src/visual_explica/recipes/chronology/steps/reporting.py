"""The workspace's report."""

from collections import Counter
from collections.abc import Callable, Sequence

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core import reasons
from visual_explica.core.reasons import Reason
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.reasons import MEANINGS, Omission
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.release.listing import list_releases
from visual_explica.report.pages import Previews, Remedy, most_promising, pending_remedies, save_report
from visual_explica.workspace.folder import Workspace

# The report shows this many pictures of each group. Each one is copied into the workspace, with a preview.
_MAX_SHOWN = 1000
_ORDER = (State.NEEDS_LEAD, Omission.DOUBTFUL_DATE, State.BLOCKED, State.WAITING)
_WAITS = {
    State.NEEDS_LEAD: "it needs a decision of yours",
    State.BLOCKED: "it cannot be had for now",
    State.WAITING: "it waits for annotators",
}


def write_report(
    status: ChronologyStatus,
    *,
    checks: Sequence[PictureCheck],
    sample: Sample,
    workspace: Workspace,
    log: CheckLog,
    pictures: PictureAccess,
    left_out: Callable[[], Sequence[str]],
) -> None:
    """Writes report.html, with the pictures grouped by their state or the reason for it, and saves the status."""
    groups = _grouped(checks)
    banned = {check.picture.image_id for check in groups.get(Omission.BANNED, ())}
    reported = {check.picture.image_id for check in checks if check.is_reported}
    shown = [check.picture.image_id for group in groups.values() for check in group[:_MAX_SHOWN]]
    pictures.keep(image_id for image_id in shown if image_id not in banned)
    causes = Counter({name: len(group) for name, group in groups.items() if name != State.KEPT})
    states = {check.picture.image_id[:12]: f"{_group(check)}, dated {check.picture.dating.text}" for check in checks}
    save_report(
        "visual_explica.recipes.chronology",
        workspace,
        status,
        groups=groups,
        cases=groups.get(State.NEEDS_LEAD, []),
        offered_dates={case.image_id: case.dates for case in status.needs_lead},
        causes=causes.most_common(),
        remedies=_remedies(causes, status),
        summaries=states,
        left_out=left_out(),
        releases=list_releases(workspace.releases),
        rulings={ruling.image_id: ruling for ruling in log.rulings()},
        limit=_MAX_SHOWN,
        previews=Previews(workspace, banned, reported),
        dated=sample.pictures,
        meanings=reasons.MEANINGS | MEANINGS | _WAITS,
        names=pseudonyms(log.decisions),
        states=list(State),
    )


def _grouped(checks: Sequence[PictureCheck]) -> dict[str, list[PictureCheck]]:
    """Returns the groups that have pictures. Those that need a person come first, and the kept pictures last."""
    groups: dict[str, list[PictureCheck]] = {name: [] for name in _ORDER}
    for check in sorted(
        checks, key=lambda check: (check.state is State.KEPT, check.picture.category, check.picture.title)
    ):
        groups.setdefault(_group(check), []).append(check)
    return {name: group for name, group in groups.items() if group}


def _group(check: PictureCheck) -> str:
    return check.reason if check.reason and check.state is State.EXCLUDED else check.state


def _remedies(causes: Counter[str], status: ChronologyStatus) -> list[Remedy]:
    remedies = [
        *pending_remedies(
            waiting=causes[State.WAITING],
            needs_lead=causes[State.NEEDS_LEAD],
            blocked=causes[State.BLOCKED],
            has_project=bool(status.label_studio_url),
        ),
        Remedy(
            causes[Omission.DOUBTFUL_DATE],
            "Date the doubtful pictures below, or have people check.",
            "build",
            ("--review", "label-studio"),
        ),
        Remedy(causes[Omission.NO_DATE], "Give the undated pictures dates in their table.", "build"),
        Remedy(
            causes[Reason.VISIBLE_DATE],
            "If OCR is wrong about a category's dates, spare it.",
            "build",
            ("--set", 'screening.allow_dates_in=["CATEGORY"]'),
        ),
        Remedy(causes[Reason.TOO_SMALL], "Admit smaller pictures.", "build", ("--set", "screening.min_side=PIXELS")),
    ]
    best = most_promising(remedies)
    if not status.pending:
        best += [Remedy(0, line) for line in status.missing_tasks()]
    return best
