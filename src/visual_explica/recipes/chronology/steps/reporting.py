"""The workspace's report."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core import reasons
from visual_explica.core.reasons import Reason
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.reasons import MEANINGS, Omission
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.report.changes import record_changes
from visual_explica.report.pages import Previews, Remedy, most_promising, pending_remedies, save_report

# Of each state or reason. Each picture that is shown is copied into the workspace, with a preview.
_MAX_SHOWN = 1000
_ORDER = (State.NEEDS_LEAD, Omission.DOUBTFUL_DATE, State.BLOCKED, State.WAITING)
_WAITS = {
    State.NEEDS_LEAD: "it needs a decision of yours",
    State.BLOCKED: "it cannot be had for now",
    State.WAITING: "it waits for annotators",
}


def report_pictures(
    standings: Sequence[PictureCheck],
    sample: Sample,
    status: ChronologyStatus,
    workspace: Workspace,
    log: CheckLog,
    pictures: PictureAccess,
) -> None:
    """Saves the status too. What needs a person comes first, and the kept pictures last."""
    groups: dict[str, list[PictureCheck]] = defaultdict(list, {name: [] for name in _ORDER})
    for each in sorted(standings, key=lambda each: (each.state is State.KEPT, each.entry.category, each.entry.title)):
        groups[_group(each)].append(each)
    groups = {name: group for name, group in groups.items() if group}
    banned = {each.entry.image_id for each in groups.get(Omission.BANNED, ())}
    shown = (each.entry.image_id for group in groups.values() for each in group[:_MAX_SHOWN])
    pictures.keep(image_id for image_id in shown if image_id not in banned)
    causes = Counter({name: len(group) for name, group in groups.items() if name != State.KEPT})
    states = {each.entry.image_id[:12]: f"{_group(each)}, dated {each.entry.dating.text}" for each in standings}
    save_report(
        "visual_explica.recipes.chronology",
        workspace,
        status,
        groups=groups,
        cases=groups.get(State.NEEDS_LEAD, []),
        offered_dates={case.image_id: case.dates for case in status.needs_lead},
        causes=causes.most_common(),
        remedies=_remedies(causes, status),
        changes=record_changes(workspace.changes, states),
        limit=_MAX_SHOWN,
        previews=Previews(workspace, banned, {each.entry.image_id for each in standings if each.is_reported}),
        dated=sample.pictures,
        meanings=reasons.MEANINGS | MEANINGS | _WAITS,
        names=pseudonyms(log.decisions),
        states=list(State),
    )


def _group(standing: PictureCheck) -> str:
    return standing.reason if standing.reason and standing.state is State.EXCLUDED else standing.state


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
    tasks = [Remedy(0, line) for line in status.missing_tasks()]
    return most_promising(remedies) + tasks * (not status.pictures.pending)
