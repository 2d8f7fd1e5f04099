"""The workspace's report and a release's gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.files import write_atomically
from visual_explica.core.reasons import Reason
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.pairs import Connective, Pair
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.plan import Ask, Excluded, NeedsLead, Plan, Settled, Step
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.counting import sentence_states
from visual_explica.report.pages import make_preview, render_page

_MAX_LEAD_CASES = 5


@dataclass(frozen=True)
class Rejection:
    """`src` is None for a picture that should not be shown."""

    src: str | None
    reasons: Sequence[Reason]


@dataclass(frozen=True)
class SentenceView:
    """`caption` says who picked the picture, or what the sentence waits for."""

    sentence: str
    caption: str
    picture: Picture | None = None
    src: str | None = None
    rejected: Sequence[Rejection] = ()


@dataclass(frozen=True)
class PairView:
    pair: Pair
    outcome: Exclusion | None
    sentences: Sequence[SentenceView]

    @property
    def state(self) -> str:
        return {None: "ready", Exclusion.PENDING: "pending"}.get(self.outcome, "excluded")


def write_report(
    plan: Plan, status: ExplicaStatus, workspace: Workspace, log: PickLog, pictures: PictureAccess, rejects: Rejects
) -> None:
    """Saves the status too."""
    status.write(workspace.status)
    states, names, banned = sentence_states(plan), pseudonyms(log.decisions), log.banned()

    def view(sentence: str) -> SentenceView:
        step = plan.steps[sentence]
        rejected = [
            Rejection(
                None if Reason.UNSAFE in each.reasons else make_preview(workspace, each.image_id, banned), each.reasons
            )
            for each in rejects.of(sentence)
            if each.reasons
        ]
        if not isinstance(step, Settled):
            return SentenceView(sentence, _open_caption(step, states[sentence]), rejected=rejected)
        caption, picture = picked_caption([names[each] for each in step.pickers]), pictures.provenance(step.image_id)
        return SentenceView(sentence, caption, picture, make_preview(workspace, step.image_id, banned), rejected)

    pairs = [PairView(pair, plan.outcome(pair), [view(each) for each in pair.sentences]) for pair in plan.pairs]
    advice = status.next_steps(workspace, _MAX_LEAD_CASES)
    write_atomically(workspace.report, report_page(f"Build of {workspace.root.name}", status, advice, pairs))


def _open_caption(step: Step, state: str) -> str:
    if isinstance(step, Excluded | NeedsLead) and state != "not_needed":
        return f"{state.replace('_', ' ')}: {step.reason}"
    if isinstance(step, Ask) and state == "waiting":
        return f"waiting in round {step.offer.round}, with {len(step.offer.offered)} pictures"
    return state.replace("_", " ")


def report_page(title: str, status: ExplicaStatus, next_steps: Sequence[str], pairs: Sequence[PairView]) -> str:
    order = ("ready", "pending", "excluded")
    return render_page(
        "visual_explica.recipes.explica",
        "report.html",
        title=title,
        status=status,
        next_steps=next_steps,
        pairs=sorted(pairs, key=lambda view: order.index(view.state)),
        connectives=list(Connective),
        states=order,
    )


def gallery_page(title: str, pairs: Sequence[PairView], *, is_draft: bool) -> str:
    return render_page(
        "visual_explica.recipes.explica",
        "gallery.html",
        title=title,
        pairs=pairs,
        is_draft=is_draft,
        connectives=list(Connective),
        states=(),
    )


def picked_caption(pickers: Sequence[str]) -> str:
    return f"picked by {', '.join(pickers) or 'a model'}"
