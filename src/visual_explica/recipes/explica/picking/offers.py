"""Fills a plan's offers with the pictures that have been found, and notes what has yet to be found out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.findings import Findings, Judgement, Obstacle, Ranking, Request
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import (
    AWAITS_BUILD,
    Ask,
    Blocked,
    Excluded,
    Find,
    NeedsLead,
    Plan,
    Step,
    Unjudged,
    Wanted,
)
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.look_alikes import LookAlikes
from visual_explica.screening.screener import Shortlist, make_shortlist


def fill_offers(plan: Plan, source: Supply, findings: Findings, config: ExplicaConfig, look_alikes: LookAlikes) -> Plan:
    """Gives each open step that needs pictures from `source` those that its ranking has."""
    wanted = [
        Wanted(Request(sentence, source, find.offer.searches, find.parent_id), find)
        for sentence, find in plan.to_find(source).items()
    ]
    if not wanted:
        return plan
    rankings = [findings.rankings.get(work.request.key) for work in wanted]
    of_photos = [ranking for ranking in rankings if ranking and not ranking.are_one_scene]
    candidates = (candidate.image_id for ranking in of_photos for candidate in ranking.candidates)
    look_alikes.compare(set(candidates).union(*{work.find.avoid.listed for work in wanted}))

    steps: dict[str, Step] = {}
    due = []
    shortlists = []
    for work, ranking in zip(wanted, rankings, strict=True):
        sentence = work.request.sentence
        if ranking is None:
            steps[sentence] = AWAITS_BUILD
            due.append(work)
            continue
        shortlist = shortlist_of(ranking, work.find, config, partial(_copies_of, look_alikes, findings.pictures))
        is_short = lacking(shortlist, ranking, work.find, config) > 0
        facts = findings.sentences[sentence]
        basis = facts.search_basis if source is Supply.SEARCH else facts.generation_basis
        if is_short or ranking.basis is None or ranking.basis != basis:
            due.append(work)
        steps[sentence] = (
            AWAITS_BUILD if is_short and not shortlist.kept else _step(work.find, ranking, shortlist, config)
        )
        shortlists.append((work.find.offer, shortlist))
    return replace(plan.updated(steps), due=[*plan.due, *due], shortlists=[*plan.shortlists, *shortlists])


def _copies_of(look_alikes: LookAlikes, pictures: Mapping[str, Picture], image_id: str) -> list[str]:
    return [one for one in look_alikes.copies_of(image_id) if not (one in pictures and pictures[one].is_no_copy)]


def shortlist_of(
    ranking: Ranking, find: Find, config: ExplicaConfig, copies_of: Callable[[str], list[str]]
) -> Shortlist:
    """Returns those of a ranking's candidates that are offered for a step, and those before them that are not."""
    return make_shortlist(
        ranking.candidates,
        _room(find, config),
        find.avoid,
        (lambda _: ()) if ranking.are_one_scene else copies_of,
        distinct=config.screening.near_duplicates,
        depth=_depth(find, config),
    )


def lacking(shortlist: Shortlist, ranking: Ranking, find: Find, config: ExplicaConfig) -> int:
    """Returns how many pictures a shortlist lacks that hits which have not been screened could supply."""
    missing = _room(find, config) - len(shortlist.kept)
    if not missing or ranking.reach is None or len(shortlist.kept) + len(shortlist.rejected) >= _depth(find, config):
        return 0
    avoided = sum(candidate.image_id in find.avoid for candidate in ranking.candidates)
    return 0 if ranking.reach >= config.search.depth + avoided else missing


def _room(find: Find, config: ExplicaConfig) -> int:
    """Returns how many new pictures an offer takes, beside those carried over from the last round."""
    size = config.search.candidates if find.offer.source is Supply.SEARCH else config.generation.candidates
    return max(1, size - len(find.offer.carried))


def _depth(find: Find, config: ExplicaConfig) -> int:
    return config.search.depth * max(1, len(find.offer.searches))


def _step(find: Find, ranking: Ranking, shortlist: Shortlist, config: ExplicaConfig) -> Step:
    is_draft = config.review.is_automatic
    match ranking.obstacle:
        case Obstacle.POSTPONED:
            return Blocked(cause=ranking.cause)
        case Obstacle.NO_GPU:
            return find
        case Obstacle.SEXUAL:
            return Excluded(Exclusion.SEXUAL_CONTENT)
        case Obstacle.REFUSED:
            return Excluded(Exclusion.GENERATION_REFUSED) if is_draft else NeedsLead(Referral.GENERATION_REFUSED)

    # People choose among the pictures that there are. A model's pick, or an exclusion, must not hang on an outage.
    if ranking.awaited and (is_draft or not shortlist.kept):
        met = {candidate.image_id for candidate in (*shortlist.kept, *shortlist.rejected)}
        awaited = frozenset(met.intersection(ranking.awaited))
        if awaited:
            return Blocked(awaited)
    return find.found(shortlist.kept)


def order_by_judge(plan: Plan, findings: Findings, config: ExplicaConfig) -> Plan:
    """Orders each new offer by the judge. In a draft, a picture under judge.threshold cannot be picked."""
    if not config.judge.model:
        return plan
    lowest = config.judge.threshold if config.review.is_automatic else 0
    steps: dict[str, Step] = {}
    due = []
    for sentence, ask in plan.to_ask().items():
        new = [one for one in ask.candidates if one.judged is None and one.image_id not in ask.offer.carried]
        known = findings.judgements.get(sentence, {})
        basis = findings.sentences[sentence].judging_basis
        for candidate in new:
            if candidate.image_id not in known or known[candidate.image_id].basis != basis:
                due.append(Unjudged(sentence, candidate.image_id, candidate.score))
        if new:
            judgements = {one.image_id: known[one.image_id] for one in new if one.image_id in known}
            steps[sentence] = _judged(ask, judgements, lowest)
    return replace(plan.updated(steps), due=[*plan.due, *due])


def _judged(ask: Ask, judgements: Mapping[str, Judgement], lowest: float) -> Step:
    """Picks of earlier rounds stay first. Among pictures that the judge holds equal, the encoder's order stays."""
    for judgement in judgements.values():
        if judgement.agreement is None:
            return Blocked(cause=judgement.cause)
    if not judgements:
        return AWAITS_BUILD

    judged = []
    for candidate in ask.candidates:
        if candidate.image_id in judgements:
            judgement = judgements[candidate.image_id]
            reasons = reasons_against(judgement, lowest)
            judged.append(replace(candidate, judged=judgement.agreement, reasons=reasons))
    judged.sort(key=lambda candidate: -(candidate.judged or 0))
    carried = [candidate for candidate in ask.candidates if candidate.image_id in ask.offer.carried]
    candidates = (*carried, *judged)
    offer = ask.offer.model_copy(update={"offered": tuple(candidate.image_id for candidate in candidates)})
    return replace(ask, offer=offer, candidates=candidates)


def reasons_against(judgement: Judgement, lowest: float) -> tuple[Reason, ...]:
    """Returns why a model may not pick a picture that was judged like this."""
    if (judgement.agreement or 0) >= lowest:
        return ()
    return (Reason.JUDGE_REFUSED if judgement.is_refused else Reason.JUDGED_UNFIT,)
