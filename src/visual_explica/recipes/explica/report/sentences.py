"""Gathers what the report shows of each sentence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.reasons import explain
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.draft import read_draft
from visual_explica.recipes.explica.picking.history import History, read_histories
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Excluded, Find, NeedsLead, Plan, Settled, Step
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.report.costs import Costs
from visual_explica.recipes.explica.report.past_offers import record_offers
from visual_explica.recipes.explica.report.views import RulingView, SentenceView, list_rounds
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.judging import read_judgements
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace


def describe_sentences(
    plan: Plan,
    states: Mapping[str, str],
    costs: Costs,
    *,
    queries: Mapping[str, Query],
    workspace: Workspace,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    rejects: Rejects,
    config: ExplicaConfig,
) -> dict[str, SentenceView]:
    """Returns each sentence's view. It saves this build's offers for later reports."""
    is_draft = config.review.is_automatic
    names = pseudonyms(log.decisions)
    histories = read_histories(log, config.review.annotators)
    judgements = read_judgements(workspace.judgements) if config.judge.model else {}
    rulings = _rulings_by_sentence(log)
    asks: dict[str, list[Ask]] = {sentence: [] for sentence in plan.steps}
    for ask in plan.drafted if is_draft else plan.to_ask().values():
        asks[ask.offer.sentence].append(ask)
    offers = record_offers(workspace.offers, asks, ruled_on=rulings.keys())

    former_picks = [(claim.sentence, claim.image_id) for claim in list_claims(histories)]
    if is_draft:
        former_picks += [pick for lost in read_draft(workspace).lost.values() for pick in lost.picks.items()]
    ruled_on = {ruling.sentence for ruling in log.rulings()}
    lost_to = {}
    for sentence, image_id in former_picks:
        holder = costs.holder(image_id, sentence)
        # In a draft, the model may also move a picture to a sentence whose own the lead has had replaced.
        if holder and holder in ruled_on and (is_draft or costs.is_leads(holder)) and not costs.is_leads(sentence):
            lost_to[sentence] = holder

    refused = {*log.banned(), *log.reports(), *(ruling.replaced for ruling in log.rulings())}
    views = {}
    for sentence, step in plan.steps.items():
        caption = _caption(step, states[sentence], names)
        if step == Excluded(Exclusion.GENERATION_DISABLED) and is_draft:
            has_replaced = bool(histories[sentence].replaced)
            caption = _why_no_photo(asks[sentence], has_rejects=bool(rejects.of(sentence)), has_replaced=has_replaced)
        rounds = list_rounds(
            histories[sentence],
            picture_id=step.image_id if isinstance(step, Settled) else None,
            offers=offers[sentence],
            is_draft=is_draft,
            rejects=rejects.of(sentence),
            names=names,
            judged=judgements.get(sentence, {}),
            inspector=inspector,
        )
        picture = pictures.provenance(step.image_id) if isinstance(step, Settled) else None
        too_low = {image_id for image_id, judged in judgements.get(sentence, {}).items() if judged.reasons}
        others = {image_id for past in offers[sentence] for image_id in past.offer.offered} - refused - too_low
        its_rulings = rulings.get(sentence, [])
        views[sentence] = SentenceView(
            sentence,
            caption,
            search_text(queries[sentence], config.text),
            picture,
            rounds,
            queries[sentence].scene,
            rulings=its_rulings,
            undoable=next((each.ruling for each in reversed(its_rulings) if each.stands), None),
            lost_to=lost_to.get(sentence),
            replacing=costs.of_replacing(sentence, others - {picture.image_id}) if picture else "",
            in_vain=[] if is_draft else _searches_in_vain(step, histories[sentence]),
        )
    return views


def _rulings_by_sentence(log: PickLog) -> dict[str, list[RulingView]]:
    standing = set(log.rulings())
    rulings = defaultdict(list)
    for ruling in log.all_rulings():
        if ruling.sentence and ruling.kind != "undo":
            rulings[ruling.sentence].append(RulingView(ruling, stands=ruling in standing))
    return dict(rulings)


def _searches_in_vain(step: Step, history: History) -> list[str]:
    """Returns the typed searches that found nothing. They leave no round, and the sentence goes on without them."""
    if not history.rounds or history.ruling or history.is_only_generated:
        return []
    if not history.rounds[-1].calls_for_search:
        return []
    untried = history.untried_searches()
    match step:
        case Ask() | Find():
            return [search for search in untried if search not in step.offer.searches]
        case Excluded() | NeedsLead(reason=Referral.TIE | Referral.NEEDS_APPROVAL | Referral.GENERATED_ALL_REJECTED):
            return untried
    return []


def _why_no_photo(asks: Sequence[Ask], *, has_rejects: bool, has_replaced: bool) -> str:
    """Returns why a draft has no photo for a sentence, when generation is off."""
    candidates = [candidate for ask in asks for candidate in ask.candidates]
    if any(not candidate.reasons for candidate in candidates):
        cause = "the photos that scored high enough went to other sentences"
    elif candidates:
        cause = "no photo scored high enough with the judge"
    elif has_replaced:
        cause = "no other photo is on offer"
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
