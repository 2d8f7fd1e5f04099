"""The workspace's report."""

from collections import defaultdict
from collections.abc import Sequence

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.files import write_atomically
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.checking.standings import Standing, State
from visual_explica.recipes.chronology.reasons import MEANINGS, Omission
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.report.pages import make_preview, render_page

_MAX_CASES = 5
# Each picture that is shown is copied into the workspace, with a preview.
_MAX_SHOWN = 300
_ORDER = (State.NEEDS_LEAD, Omission.DOUBTFUL_DATE, State.BLOCKED, State.WAITING)
_HIDDEN = (Omission.BANNED, Omission.UNFIT)


def report_pictures(
    standings: Sequence[Standing],
    sample: Sample,
    status: ChronologyStatus,
    workspace: Workspace,
    log: CheckLog,
    pictures: PictureAccess,
) -> None:
    """Saves the status too. What needs a person comes first, and the kept pictures last."""
    status.write(workspace.status)
    groups: dict[str, list[Standing]] = defaultdict(list, {name: [] for name in _ORDER})
    for each in sorted(standings, key=lambda each: (each.state is State.KEPT, each.entry.category, each.entry.title)):
        groups[each.reason if each.reason and each.state is State.EXCLUDED else each.state].append(each)
    shown = [
        each.entry.image_id for name, group in groups.items() if name not in _HIDDEN for each in group[:_MAX_SHOWN]
    ]
    pictures.keep(shown)
    banned = log.banned()
    page = render_page(
        "visual_explica.recipes.chronology",
        "report.html",
        title=f"Build of {workspace.root.name}",
        status=status,
        next_steps=status.next_steps(workspace, _MAX_CASES),
        groups={name: group for name, group in groups.items() if group},
        limit=_MAX_SHOWN,
        previews={image_id: make_preview(workspace, image_id, banned) for image_id in shown},
        dated=sample.pictures,
        meanings=MEANINGS,
        names=pseudonyms(log.decisions),
    )
    write_atomically(workspace.report, page)
