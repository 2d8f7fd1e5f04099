"""Writes the workspace's report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from visual_explica.annotation.votes import pseudonyms
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.pairs import Connective, Pair, Query
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.report.costs import Costs
from visual_explica.recipes.explica.report.remedies import list_remedies
from visual_explica.recipes.explica.report.sentences import describe_sentences
from visual_explica.recipes.explica.report.views import PairView
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.counting import sentence_states
from visual_explica.recipes.shared.lead import REPICK_IN_DRAFT
from visual_explica.release.listing import list_releases
from visual_explica.report.pages import Previews, save_report
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace

_STATES = ("ready", "pending", "excluded")
# A pending pair is put down to the first of these that a sentence of it is in.
_WAITS = ("needs_lead", Referral.SKIPPED, "blocked", "needs_gpu", "waiting")


def write_report(
    status: ExplicaStatus,
    *,
    plan: Plan,
    holders: Holders,
    queries: Mapping[str, Query],
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    rejects: Rejects,
    left_out: Callable[[], Sequence[str]],
    config: ExplicaConfig,
) -> None:
    """Writes report.html, with a card for each pair, and saves the status."""
    states = sentence_states(plan) | {case.sentence: case.reason for case in status.skipped_by_all}
    reports = log.reports()
    costs = Costs(plan, holders, config)
    sentences = describe_sentences(
        plan,
        states,
        costs,
        queries=queries,
        workspace=workspace,
        log=log,
        pictures=pictures,
        inspector=inspector,
        rejects=rejects,
        config=config,
    )

    def pair_view(pair: Pair) -> PairView:
        sides = [sentences[sentence] for sentence in pair.sentences]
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
        summaries={f"Pair {view.pair.pair_id}": view.summary for view in pairs},
        left_out=left_out(),
        releases=list_releases(workspace.releases),
        previews=Previews(workspace, log.banned(), reports),
        reports=reports,
        costs=costs,
        waiting=plan.to_ask(),
        names=pseudonyms(log.decisions),
        meanings=MEANINGS,
        repick_in_draft=REPICK_IN_DRAFT,
        connectives=list(Connective),
        states=_STATES,
    )
