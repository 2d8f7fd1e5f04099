"""Counts where every pair, sentence and candidate stands."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from statistics import median_high

from visual_explica.core.printable import clipped
from visual_explica.core.reasons import Reason
from visual_explica.index.proposals import Proposals
from visual_explica.recipes.explica.extra_columns import left_out_notice
from visual_explica.recipes.explica.findings import ExplicaStore, Reject, Request
from visual_explica.recipes.explica.pairs import Item, sentence_of
from visual_explica.recipes.explica.picking.automatic import calibrated_threshold, lowest_score
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Excluded, Find, NeedsLead, Plan, Settled
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig, ReviewConfig
from visual_explica.recipes.explica.status import (
    ExplicaStatus,
    LeadCase,
    PairCounts,
    ReportedPicture,
    ScreeningCounts,
    SentenceCounts,
    SourceCounts,
    Threshold,
)
from visual_explica.recipes.explica.steps.inputs import Inputs
from visual_explica.recipes.explica.steps.judging import count_first_choices
from visual_explica.recipes.explica.text.order_words import telling_word
from visual_explica.recipes.shared.counting import count_review
from visual_explica.workspace.status import ReviewCounts, RoundCounts, counted

_STATES = {
    Settled: "settled",
    Excluded: "excluded",
    Ask: "waiting",
    Find: "needs_gpu",
    NeedsLead: "needs_lead",
    Blocked: "blocked",
}
# A server may word each of its errors differently.
_MAX_CAUSES = 5
_ANSWER_KINDS = ("pick", "none", "skip", "empty", "not_offered", "withdrawn")


def sentence_states(plan: Plan) -> dict[str, str]:
    """Returns each sentence's state in a finished plan, where the only pictures left to find need a GPU."""
    needed = plan.open_steps
    states = {}
    for sentence, step in plan.steps.items():
        is_decided = isinstance(step, Settled | Excluded)
        states[sentence] = _STATES[type(step)] if is_decided or sentence in needed else "not_needed"
    return states


def count_plan(status: ExplicaStatus, plan: Plan, log: PickLog) -> ExplicaStatus:
    """Returns the status with the plan's counts of pairs and sentences, and the cases that need the lead."""
    outcomes = Counter(plan.outcome(pair) for pair in plan.pairs)
    exclusions = {reason: count for reason, count in outcomes.items() if reason and reason is not Exclusion.PENDING}
    team = {answer.annotator for answer in log.answers().values()}
    counts = {
        "pairs": PairCounts(
            total=len(plan.pairs),
            ready=outcomes[None],
            pending=outcomes[Exclusion.PENDING],
            excluded=sum(exclusions.values()),
        ),
        "exclusions": dict(sorted(exclusions.items())),
        "sentences": SentenceCounts(total=len(plan.steps), **Counter(sentence_states(plan).values())),
        "needs_lead": [
            LeadCase(
                sentence=sentence,
                reason=step.reason,
                was=step.was,
                detail=step.detail,
                image_ids=[step.image_id] if step.image_id else _tied_picks(plan.histories[sentence]),
            )
            for sentence, step in plan.open_steps.items()
            if isinstance(step, NeedsLead)
        ],
        "skipped_by_all": [
            LeadCase(sentence=sentence, reason=Referral.SKIPPED)
            for sentence, ask in plan.to_ask().items()
            if _has_nobody_left(plan.histories[sentence], ask, team)
        ],
        "reported": [
            ReportedPicture(image_id=image_id, reasons=sorted({answer.reported_as or "unfit" for answer in answers}))
            for image_id, answers in log.reports().items()
        ],
    }
    return status.model_copy(update=counts)


def count_progress(
    plan: Plan, inputs: Inputs, store: ExplicaStore, log: PickLog, config: ExplicaConfig, *, generated: int
) -> ExplicaStatus:
    """Returns the plan's counts, with those of screening and of the answers. `generated` is over all builds."""
    status = ExplicaStatus(
        not_selected=inputs.selection.left_out,
        screening=_count_screening(plan, store.rejects.all(), config),
        review=_count_review(plan, log, config.review),
        scenes=sum(bool(query.scene and query.scene.moment) for query in inputs.scenes.queries.values()),
        generated=generated,
        threshold=_draft_threshold(plan, store, config),
        awaits_service=plan.awaits_service(),
        first_choices=count_first_choices(plan.histories, store.judgements.all()),
        notices=[
            *_table_notices(inputs.selection),
            *inputs.own.notices,
            *_frames_notice(inputs, store, config),
            *_sequence_notices(plan),
            *_dropped_notice(inputs.edits.dropped),
            *inputs.scenes.notices(),
            *_refusal_notice(plan),
            *_waiting_notices(plan),
        ],
    )
    return count_plan(status, plan, log)


def _draft_threshold(plan: Plan, store: ExplicaStore, config: ExplicaConfig) -> Threshold | None:
    """Returns the threshold under which a draft takes no picture. There is none when people pick."""
    if not config.review.is_automatic:
        return None
    if config.judge.model:
        return Threshold(setting="judge.threshold", value=config.judge.threshold)
    unsettled = plan.steps.keys() - plan.settled().keys()
    rankings = (store.rankings.get(Request(sentence, Supply.SEARCH).key) for sentence in unsettled)
    too_low = [ranking.best_too_low for ranking in rankings if ranking and ranking.best_too_low is not None]
    halfway = math.floor(median_high(too_low) * 1000) / 1000 if too_low else None
    return Threshold(setting="review.threshold", value=lowest_score(config), halfway=halfway)


def _table_notices(selection: Selection) -> Iterator[str]:
    """Yields how the release differs from the user's table."""
    yield from selection.table.notices
    added = sum(item.is_added for pair in selection.pairs if not pair.sequence for item in pair.items)
    if added:
        yield f"{counted(added, 'pair', 'is', 'are')} in one order in your table, so the other order is added."
    authors = [item.cells["author"] for pair in selection.pairs for item in pair.items if _credits_author(item)]
    if authors:
        yield (
            f"The column author is released as who made your pictures, such as {clipped(authors[0])!r}. "
            "If it is who wrote the sentences, rename it."
        )
    yield from left_out_notice(selection.table, selection.extra_columns)


def _frames_notice(inputs: Inputs, store: ExplicaStore, config: ExplicaConfig) -> Iterator[str]:
    """Yields how many stretches have a usable frame, and in how many the encoder finds one that fits."""
    total = len(inputs.own.frames)
    if not total:
        return
    rankings = (store.rankings.get(Request(sentence, Supply.SEARCH).key) for sentence in inputs.own.frames)
    scores = [[one.score or 0 for one in ranking.candidates if not one.reasons] for ranking in rankings if ranking]
    best = [max(its_scores) for its_scores in scores if its_scores]
    line = f"Steps in videos: {len(best):,} of {total:,} have a usable frame."
    good_score = calibrated_threshold(config.encoder)
    if good_score is not None:
        fitting = sum(score >= good_score for score in best)
        line += f" For {fitting:,}, the encoder scores one as a good match."
        if 2 * fitting < total:
            line += " It scores actions low, and cues that are speech seldom show anything, so look them over."
    yield line


def _sequence_notices(plan: Plan) -> Iterator[str]:
    """Yields which steps have lost their picture or may tell their place."""
    dropped = {sentence: step for sentence, step in plan.steps.items() if isinstance(step, Excluded) and step.detail}
    for sentence, step in islice(dropped.items(), _MAX_CAUSES):
        yield f"The picture for {sentence!r} is dropped, and its pairs with it: {step.detail}."
    if len(dropped) > _MAX_CAUSES:
        yield f"The report has {len(dropped) - _MAX_CAUSES:,} more such steps."

    steps = dict.fromkeys(sentence_of(one) for pair in plan.pairs if pair.sequence for one in pair.sentences)
    telling = list(filter(telling_word, steps))
    if telling:
        count = counted(len(telling), "step", "has", "have")
        yield f"{count} a word that may give the order away, as in {clipped(telling[0])!r}. The report marks them."


def _credits_author(item: Item) -> bool:
    has_no_own_author = (f"image_{side}" in item.cells and f"author_{side}" not in item.cells for side in "ab")
    return "author" in item.cells and any(has_no_own_author)


def count_sources(plan: Plan, proposals: Sequence[Proposals]) -> dict[str, SourceCounts]:
    """Returns what each source has proposed over all builds, and what came of it."""
    picked = {step.image_id for step in plan.settled().values()}
    counts: dict[str, SourceCounts] = {}
    for each in proposals:
        all_found = each.all_found()
        kept = {picture.image_id for found in all_found for picture in found.pictures}
        not_fetched = {row: reason for found in all_found for row, reason in found.not_fetched.items()}
        unusable = {row: reason for found in all_found for row, reason in found.unusable.items()}
        fetched = len({picture.location for found in all_found for picture in found.pictures}) + len(unusable)
        name = each.source.name
        if name in counts:
            name += f" ({len(counts) + 1})"
        counts[name] = SourceCounts(
            proposed=fetched + len(not_fetched),
            fetched=fetched,
            kept=len(kept),
            picked=len(kept & picked),
            dropped=dict(sorted(Counter((not_fetched | unusable).values()).items())),
        )
    return counts


def _waiting_notices(plan: Plan) -> Iterator[str]:
    """Yields a line for each cause for which sentences wait for a service, and for each refused own picture."""
    causes = Counter(step.cause for step in plan.open_steps.values() if isinstance(step, Blocked) and step.cause)
    commonest = causes.most_common(_MAX_CAUSES)
    for cause, count in commonest:
        yield f"{counted(count, 'sentence', 'is', 'are')} pending. {cause}"
    if len(causes) > _MAX_CAUSES:
        others = causes.total() - sum(count for _, count in commonest)
        yield f"{counted(others, 'more sentence', 'is', 'are')} pending, after other failures."
    for sentence, step in plan.open_steps.items():
        if isinstance(step, NeedsLead) and step.detail:
            yield f"The table's picture for {sentence!r} is not used: {step.detail}. Give it another."


def _count_screening(plan: Plan, rejects: Mapping[str, Sequence[Reject]], config: ExplicaConfig) -> ScreeningCounts:
    def per_reason(verdicts: Iterable[tuple[str, Reason]]) -> dict[Reason, int]:
        return dict(sorted(Counter(reason for _, reason in set(verdicts)).items()))

    all_rejects = [reject for sentence in plan.steps for reject in rejects.get(sentence, ())]
    sizes = {Supply.SEARCH: config.search.candidates, Supply.GENERATED: config.generation.candidates}
    offers = [ask.offer for ask in plan.to_ask().values() if not ask.offer.tie_break]
    return ScreeningCounts(
        rejected=per_reason((reject.image_id, reason) for reject in all_rejects for reason in reject.reasons),
        short_lists=sum(len(offer.offered) < sizes[offer.source] for offer in offers),
    )


def _count_review(plan: Plan, log: PickLog, config: ReviewConfig) -> ReviewCounts:
    histories = plan.histories
    rounds = [pick_round for history in histories.values() for pick_round in history.answered_rounds]
    all_answers, _ = log.as_now_worded()
    answers = [answer for answer in all_answers if answer.sentence in histories]
    kinds: Counter[str] = Counter(answer.kind for answer in answers)
    return count_review(
        answers,
        mode=config.mode,
        by_kind={kind: kinds[kind] for kind in _ANSWER_KINDS},
        choices=(_positions(pick_round) for pick_round in rounds if not pick_round.offer.tie_break),
        rounds=_count_rounds(plan, rounds),
    )


def _count_rounds(plan: Plan, rounds: Sequence[PickRound]) -> list[RoundCounts]:
    offers = [pick_round.offer for pick_round in rounds] + [ask.offer for ask in plan.to_ask().values()]
    distinct = {(offer.round, offer.sentence) for offer in offers}
    opened = Counter(number for number, _ in distinct)
    answered = Counter(pick_round.offer.round for pick_round in rounds if pick_round.verdict or pick_round.is_tied)
    return [RoundCounts(round=number, sentences=opened[number], answered=answered[number]) for number in sorted(opened)]


def _has_nobody_left(history: History, ask: Ask, team: set[str]) -> bool:
    """Says whether someone skipped the open round, and everyone else in the team has skipped or answered it."""
    open_rounds = [pick_round for pick_round in history.rounds if pick_round.offer.round == ask.offer.round]
    answers = [answer for pick_round in open_rounds for answer in pick_round.answers]
    skippers = {answer.annotator for answer in answers if answer.kind == "skip"}
    voters = {answer.annotator for answer in answers if answer.is_vote}
    return bool(skippers) and team <= skippers | voters


def _tied_picks(history: History) -> list[str]:
    """Returns the pictures that were voted for in the last round, if that was a tie."""
    if not history.rounds or not history.rounds[-1].is_tied:
        return []
    return [vote.pick for vote in history.rounds[-1].votes if vote.pick]


def _positions(pick_round: PickRound) -> dict[str, int]:
    """Returns the position that each annotator picked, or -1 for none.

    Image ids differ from sentence to sentence, so as categories they would make chance agreement look like zero.
    """
    return {vote.annotator: vote.offered.index(vote.pick) if vote.pick else -1 for vote in pick_round.votes}


def _refusal_notice(plan: Plan) -> Iterator[str]:
    refused = sum(Reason.JUDGE_REFUSED in candidate.reasons for ask in plan.drafted for candidate in ask.candidates)
    if refused:
        yield f"{counted(refused, 'candidate', 'is', 'are')} dropped unjudged, since the judge declined to answer."


def _dropped_notice(sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        more = f" and {len(sentences) - 1:,} more" if len(sentences) > 1 else ""
        yield f"The table has lost {sentences[0]!r}{more}, whose decisions are unused. `reword` carries them over."
