"""Saves the status, and refreshes the workspace's HTML report."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.files import write_atomically
from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.funnel import sentence_states
from visual_explica.recipes.explica.picking.plan import Ask, Excluded, NeedsLead, Plan, Settled, Step
from visual_explica.recipes.explica.shortlists import objections
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.report.pages import PairView, Rejection, SentenceView, report_page

_MAX_LEAD_CASES = 5


def write_report(build: Build, plan: Plan, status: ExplicaStatus) -> None:
    status.write(build.workspace.status)
    states, names, banned = sentence_states(plan), pseudonyms(build.log.decisions), build.log.banned()

    def view(sentence: str) -> SentenceView:
        step = plan.steps[sentence]
        rejected = [
            Rejection(None if Reason.UNSAFE in each.reasons else _src(build, each.image_id, banned), each.reasons)
            for each in objections(build, sentence)
            if each.reasons
        ]
        if not isinstance(step, Settled):
            return SentenceView(sentence, _open_caption(step, states[sentence]), rejected=rejected)
        caption, picture = picked_caption([names[each] for each in step.pickers]), build.library.picture(step.image_id)
        return SentenceView(sentence, caption, picture, _src(build, step.image_id, banned), rejected)

    pairs = [PairView(pair, plan.outcome(pair), [view(each) for each in pair.sentences]) for pair in plan.pairs]
    advice = status.next_steps(build.workspace, _MAX_LEAD_CASES)
    write_atomically(
        build.workspace.report, report_page(f"Build of {build.workspace.root.name}", status, advice, pairs)
    )


def picked_caption(pickers: Sequence[str]) -> str:
    return f"picked by {', '.join(pickers) or 'a model'}"


def _open_caption(step: Step, state: str) -> str:
    if isinstance(step, Excluded | NeedsLead) and state != "not_needed":
        return f"{state.replace('_', ' ')}: {step.reason}"
    if isinstance(step, Ask) and state == "waiting":
        return f"waiting in round {step.offer.round}, with {len(step.offer.offered)} pictures"
    return state.replace("_", " ")


def _src(build: Build, image_id: str, banned: Collection[str]) -> str | None:
    if image_id in build.store and image_id not in banned:
        with suppress(UnusableImageError):
            return build.store.make_preview(image_id).relative_to(build.workspace.root).as_posix()
    return None
