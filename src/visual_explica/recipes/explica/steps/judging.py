"""Has a vision model say of each candidate whether it shows its event. It never sees a pair or an order."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.files import read_record, write_if_changed
from visual_explica.core.reasons import Reason
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.evaluation.inquiries import Answer, Inquiry, is_sound_judgement
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Plan, Step
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import FirstChoices
from visual_explica.recipes.explica.text.queries import event_of

Judgements = dict[str, dict[str, Candidate]]
"""The candidates that were judged, with both their scores, by sentence and then by image id."""

_JUDGEMENTS = TypeAdapter(Judgements)


def judges_question(event: str, image_id: str) -> Inquiry:
    return Inquiry(f'Does this photo show "{event.rstrip(".")}"? Answer yes or no.', image_id, is_yes_or_no=True)


def judge_offers(
    plan: Plan, queries: Mapping[str, Query], judge: AskedModel | None, *, path: Path, config: ExplicaConfig
) -> Plan:
    """Orders each new offer by the judge. In a draft, a picture under judge.threshold cannot be picked."""
    if not judge:
        return plan
    inquiries = {
        (sentence, candidate.image_id): judges_question(event_of(queries[sentence]), candidate.image_id)
        for sentence, ask in plan.to_ask().items()
        for candidate in ask.candidates
        if candidate.judged is None and candidate.image_id not in ask.offer.carried
    }
    answers = judge.ask(list(inquiries.values()), "Judging candidates", is_sound_judgement)
    verdicts = {choice: answers[inquiry] for choice, inquiry in inquiries.items() if inquiry in answers}
    unjudged = {sentence for sentence, _ in inquiries.keys() - verdicts.keys()}
    lowest = config.judge.threshold if config.review.is_automatic else 0

    steps: dict[str, Step] = dict.fromkeys(unjudged, Blocked(cause=judge.problem or ""))
    judgements = read_judgements(path)
    for sentence, ask in plan.to_ask().items():
        own_verdicts = {
            each.image_id: verdicts[sentence, each.image_id]
            for each in ask.candidates
            if (sentence, each.image_id) in verdicts
        }
        if own_verdicts and sentence not in unjudged:
            steps[sentence] = judged = _ordered(ask, own_verdicts, lowest)
            judgements.setdefault(sentence, {}).update({each.image_id: each for each in judged.candidates})
    if verdicts:
        write_if_changed(path, _JUDGEMENTS.dump_json(judgements, exclude_defaults=True))
    return plan.updated(steps)


def _ordered(ask: Ask, verdicts: Mapping[str, Answer], lowest: float) -> Ask:
    """Picks of earlier rounds stay first. Among pictures that the judge holds equal, the encoder's order stays."""
    candidates = []
    for candidate in ask.candidates:
        verdict = verdicts.get(candidate.image_id)
        reasons: tuple[Reason, ...] = ()
        if verdict and verdict.agreement < lowest:
            reasons = (Reason.JUDGE_REFUSED if verdict.refusal else Reason.JUDGED_UNFIT,)
        candidates.append(replace(candidate, judged=verdict.agreement if verdict else None, reasons=reasons))
    candidates.sort(key=lambda candidate: -2 if candidate.judged is None else -candidate.judged)
    offer = ask.offer.model_copy(update={"offered": tuple(candidate.image_id for candidate in candidates)})
    return replace(ask, offer=offer, candidates=tuple(candidates))


def read_judgements(path: Path) -> Judgements:
    return read_record(path, _JUDGEMENTS, "Delete it, which loses the judge's figure.") if path.exists() else {}


def count_first_choices(histories: Mapping[str, History], judgements: Judgements) -> FirstChoices | None:
    """Counts how often people's pick was the judge's first in their offer, and how often the encoder's."""
    counts = FirstChoices()
    for sentence, history in histories.items():
        judged = judgements.get(sentence, {})
        for pick_round in history.rounds:
            offered = [judged[image_id] for image_id in pick_round.offer.offered if image_id in judged]
            is_whole = len(offered) == len(pick_round.offer.offered) and all(
                each.judged is not None for each in offered
            )
            if is_whole and len(offered) > 1 and pick_round.verdict in judged and not pick_round.offer.tie_break:
                counts.picks += 1
                counts.judge += max(offered, key=lambda each: each.judged or 0).image_id == pick_round.verdict
                counts.encoder += max(offered, key=lambda each: each.score or 0).image_id == pick_round.verdict
    return counts if counts.picks else None
