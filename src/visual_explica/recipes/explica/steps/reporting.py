"""Writes the workspace's report."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.reasons import explain
from visual_explica.core.workspace import Workspace
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.pairs import Connective, Pair, Query
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Excluded, NeedsLead, Plan, Settled, Step
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.report.remedies import list_remedies
from visual_explica.recipes.explica.report.views import PairView, SentenceView, list_rounds
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.counting import sentence_states
from visual_explica.recipes.explica.steps.judging import read_judgements
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.recipes.shared.lead import REPICK_IN_DRAFT
from visual_explica.report.changes import record_changes
from visual_explica.report.pages import Previews, save_report
from visual_explica.screening.inspector import Inspector

_STATES = ("ready", "pending", "excluded")
# A pending pair is put down to the first of these that a sentence of it is in.
_WAITS = ("needs_lead", Referral.SKIPPED, "blocked", "needs_gpu", "waiting")


def write_report(
    status: ExplicaStatus,
    *,
    plan: Plan,
    queries: Mapping[str, Query],
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    rejects: Rejects,
    config: ExplicaConfig,
) -> None:
    """Writes report.html, with a card for each pair, and saves the status."""
    states = sentence_states(plan) | {case.sentence: case.reason for case in status.skipped_by_all}
    names = pseudonyms(log.decisions)
    histories = read_histories(log, config.review.annotators)
    reports = log.reports()
    waiting = plan.to_ask()
    judgements = read_judgements(workspace.judgements) if config.judge.model else {}
    drafted = defaultdict(list)
    for ask in plan.drafted:
        drafted[ask.offer.sentence].append(ask)

    @cache
    def sentence_view(sentence: str) -> SentenceView:
        step = plan.steps[sentence]
        caption = _caption(step, states[sentence], names)
        if step == Excluded(Exclusion.GENERATION_DISABLED) and config.review.is_automatic:
            caption = _why_no_photo(drafted[sentence], has_rejects=bool(rejects.of(sentence)))
        query = search_text(queries[sentence], config.text)
        rounds = list_rounds(
            histories[sentence],
            drafted=drafted[sentence],
            waiting=waiting.get(sentence),
            rejects=rejects.of(sentence),
            names=names,
            judged=judgements.get(sentence, {}),
            inspector=inspector,
        )
        picture = pictures.provenance(step.image_id) if isinstance(step, Settled) else None
        return SentenceView(sentence, caption, query, picture, rounds, queries[sentence].scene)

    def pair_view(pair: Pair) -> PairView:
        sides = [sentence_view(sentence) for sentence in pair.sentences]
        outcome = plan.outcome(pair)
        if outcome is None:
            return PairView(pair, "ready", None, sides)
        if outcome is not Exclusion.PENDING:
            return PairView(pair, "excluded", outcome, sides)
        its_states = [states[sentence] for sentence in pair.sentences]
        cause = next(wait for wait in _WAITS if wait in its_states)
        return PairView(pair, "pending", cause, sides)

    pairs = sorted(map(pair_view, plan.pairs), key=lambda view: _STATES.index(view.state))
    causes = Counter(view.cause for view in pairs if view.cause)
    save_report(
        "visual_explica.recipes.explica",
        workspace,
        status,
        pairs=pairs,
        causes=causes.most_common(),
        remedies=list_remedies(causes, config, has_project=bool(status.label_studio_url)),
        changes=record_changes(workspace.changes, {f"Pair {view.pair.pair_id}": view.summary for view in pairs}),
        previews=Previews(workspace, log.banned(), reports),
        reports=reports,
        holders={} if config.review.reuse_pictures else {step.image_id: text for text, step in plan.settled().items()},
        waiting=waiting,
        names=names,
        meanings=MEANINGS,
        repick_in_draft=REPICK_IN_DRAFT,
        connectives=list(Connective),
        states=_STATES,
    )


def _why_no_photo(asks: Sequence[Ask], *, has_rejects: bool) -> str:
    """Returns why a draft has no photo for a sentence, when generation is off."""
    candidates = [candidate for ask in asks for candidate in ask.candidates]
    if any(not candidate.reasons for candidate in candidates):
        cause = "the photos that scored high enough went to other sentences"
    elif candidates:
        cause = "no photo scored high enough with the judge"
    elif has_rejects:
        cause = "screening dropped the photos that scored high enough"
    else:
        cause = "no photo scored high enough"
    return f"{cause}, and generation is off ({Exclusion.GENERATION_DISABLED})"


def _caption(step: Step, state: str, names: Mapping[str, str]) -> str:
    """Returns the line under a sentence, which says who picked its picture or why it has none."""
    match step:
        case Settled():
            return f"picked by {', '.join(names[picker] for picker in step.pickers) or 'a model'}"
        case _ if state == "not_needed":
            return "not needed, since its pairs are excluded"
        case Excluded() | NeedsLead():
            return explain(step.reason, MEANINGS)
        case Ask() if state == "waiting":
            return f"waiting in round {step.offer.round}"
        case Blocked() if step.cause:
            return step.cause
    return explain(state, MEANINGS)
