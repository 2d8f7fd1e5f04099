"""Counts where every pair, sentence and candidate stands."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.annotation.votes import krippendorff_alpha, median_seconds, total_hours
from visual_explica.core.reasons import Reason
from visual_explica.core.status import CorpusCounts, ReviewCounts, RoundCounts
from visual_explica.index.picture_access import Awaited
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.history import History, PickRound, read_histories
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Excluded, Find, NeedsLead, Plan, Settled
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig, ReviewConfig
from visual_explica.recipes.explica.status import (
    ExplicaStatus,
    LeadCase,
    PairCounts,
    ReportedPicture,
    ScreeningCounts,
    SentenceCounts,
)
from visual_explica.recipes.explica.steps.planning import Edits

_STATES = {
    Settled: "settled",
    Excluded: "excluded",
    Ask: "waiting",
    Find: "needs_gpu",
    NeedsLead: "needs_lead",
    Blocked: "blocked",
}
_ANSWER_KINDS = ("pick", "none", "skip", "empty", "not_offered", "withdrawn")


def sentence_states(plan: Plan) -> dict[str, str]:
    """At the end of a run, when the only pictures left to find are those that need a GPU."""
    needed = plan.open_steps()
    return {
        sentence: _STATES[type(step)] if sentence in needed or isinstance(step, Settled | Excluded) else "not_needed"
        for sentence, step in plan.steps.items()
    }


def count_progress(
    plan: Plan,
    selection: Selection,
    edits: Edits,
    corpus: CorpusCounts,
    awaited: Awaited,
    studio: StudioState,
    log: PickLog,
    rejects: Rejects,
    config: ExplicaConfig,
) -> ExplicaStatus:
    outcomes = Counter(plan.outcome(pair) for pair in plan.pairs)
    exclusions = {reason: count for reason, count in outcomes.items() if reason and reason is not Exclusion.PENDING}
    everything = read_histories(log, config.review.annotators)
    histories = {sentence: everything[sentence] for sentence in plan.steps}
    team = {answer.annotator for answer in log.answers().values()}
    return ExplicaStatus(
        built=True,
        pairs=PairCounts(
            total=len(plan.pairs),
            ready=outcomes[None],
            pending=outcomes[Exclusion.PENDING],
            excluded=sum(exclusions.values()),
        ),
        not_selected=selection.left_out,
        exclusions=dict(sorted(exclusions.items())),
        sentences=SentenceCounts(total=len(plan.steps), **Counter(sentence_states(plan).values())),
        corpus=corpus,
        screening=_count_screening(plan, rejects, config),
        review=_count_review(plan, log, histories, studio.drafts, config.review),
        needs_lead=[
            LeadCase(sentence=sentence, reason=step.reason, was=step.was, image_ids=_last_choices(histories[sentence]))
            for sentence, step in plan.open_steps().items()
            if isinstance(step, NeedsLead)
        ],
        skipped_by_all=[
            LeadCase(sentence=sentence, reason=Referral.SKIPPED)
            for sentence, ask in plan.to_ask().items()
            if _has_nobody_left(histories[sentence], ask, team)
        ],
        reported=[
            ReportedPicture(image_id=image_id, reasons=sorted({each.reported_as or "unfit" for each in answers}))
            for image_id, answers in log.reports().items()
        ],
        label_studio_url=studio.url,
        label_studio_problem=studio.problem,
        notices=[*studio.notices, *_dropped_notice(edits.dropped)],
        out_of_reach=awaited.counts,
        missing_from=awaited.folders,
        decisions=log.size,
    )


def _count_screening(plan: Plan, rejects: Rejects, config: ExplicaConfig) -> ScreeningCounts:
    def per_reason(verdicts: Iterable[tuple[str, Reason]]) -> dict[Reason, int]:
        return dict(sorted(Counter(reason for _, reason in set(verdicts)).items()))

    candidates = [candidate for sentence in plan.steps for candidate in rejects.of(sentence)]
    sizes = {Supply.SEARCH: config.search.candidates, Supply.GENERATED: config.generation.candidates}
    offers = [ask.offer for ask in plan.to_ask().values() if not ask.offer.tie_break]
    return ScreeningCounts(
        rejected=per_reason((each.image_id, reason) for each in candidates for reason in each.reasons),
        flagged=per_reason((each.image_id, reason) for each in candidates for reason in each.flags),
        short_lists=sum(len(offer.offered) < sizes[offer.source] for offer in offers),
    )


def _count_review(
    plan: Plan, log: PickLog, histories: dict[str, History], drafts: int, config: ReviewConfig
) -> ReviewCounts:
    rounds = [each for history in histories.values() for each in history.rounds]
    answers = [answer for answer in log.as_now_worded()[0] if answer.sentence in histories]
    kinds: Counter[str] = Counter(answer.kind for answer in answers)
    opened = {(each.offer.round, each.offer.sentence) for each in rounds}
    opened |= {(ask.offer.round, sentence) for sentence, ask in plan.to_ask().items()}
    answered = Counter(each.offer.round for each in rounds if each.verdict or each.is_tied)
    return ReviewCounts(
        mode=config.mode,
        answers={kind: kinds[kind] for kind in _ANSWER_KINDS} | {"draft": drafts},
        rounds=[
            RoundCounts(round=number, sentences=count, answered=answered[number])
            for number, count in sorted(Counter(number for number, _ in opened).items())
        ],
        annotators=len({answer.annotator for answer in answers if answer.is_vote}),
        agreement=krippendorff_alpha(_positions(each) for each in rounds if not each.offer.tie_break),
        median_seconds=median_seconds(answers),
        hours=total_hours(answers),
    )


def _has_nobody_left(history: History, ask: Ask, team: set[str]) -> bool:
    answers = [answer for each in history.rounds if each.offer.round == ask.offer.round for answer in each.answers]
    skippers = {answer.annotator for answer in answers if answer.kind == "skip"}
    return bool(skippers) and team <= skippers | {answer.annotator for answer in answers if answer.is_vote}


def _last_choices(history: History) -> list[str]:
    """The pictures among which a tie arose."""
    return [vote.pick for each in history.rounds[-1:] if each.is_tied for vote in each.votes if vote.pick]


def _positions(this: PickRound) -> dict[str, int]:
    """Image ids differ from sentence to sentence, so as categories they would make chance agreement look like zero."""
    return {vote.annotator: vote.offered.index(vote.pick) if vote.pick else -1 for vote in this.votes}


def _dropped_notice(sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        more = f" and {len(sentences) - 1:,} more" if len(sentences) > 1 else ""
        yield f"The table has lost {sentences[0]!r}{more}, whose decisions are unused. `reword` carries them over."
