"""Has a vision model say of each candidate whether it shows its event. It never sees a pair or an order."""

from collections.abc import Mapping, Sequence

from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.evaluation.inquiries import Inquiry
from visual_explica.recipes.explica.findings import ExplicaStore, Judgement
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import Unjudged
from visual_explica.recipes.explica.status import FirstChoices
from visual_explica.recipes.explica.text.queries import event_of


def judges_question(event: str, image_id: str) -> Inquiry:
    return Inquiry(f'Does this photo show "{event.rstrip(".")}"? Answer yes or no.', image_id, is_yes_or_no=True)


def judge_candidates(due: Sequence[Unjudged], judge: AskedModel, store: ExplicaStore) -> None:
    """Asks the judge about each candidate, and stores what it says, or why it says nothing for now."""
    sentences = store.sentences.all()
    inquiries = {work: judges_question(event_of(sentences[work.sentence].query), work.image_id) for work in due}
    answers = judge.ask(list(inquiries.values()), "Judging candidates")

    known = store.judgements.all()
    judgements = {work.sentence: dict(known.get(work.sentence, {})) for work in due}
    for work, inquiry in inquiries.items():
        judgement = Judgement(cause=judge.problem or "")
        if inquiry in answers:
            answer = answers[inquiry]
            basis = sentences[work.sentence].judging_basis
            judgement = Judgement(basis, answer.agreement, work.score, is_refused=bool(answer.refusal))
        judgements[work.sentence][work.image_id] = judgement
    store.judgements.put_many(judgements)


def count_first_choices(
    histories: Mapping[str, History], judgements: Mapping[str, Mapping[str, Judgement]]
) -> FirstChoices | None:
    """Counts how often people's pick was the judge's first in their offer, and how often the encoder's."""
    counts = FirstChoices()
    for sentence, history in histories.items():
        judged = judgements.get(sentence, {})
        for pick_round in history.answered_rounds:
            offered = pick_round.offer.offered
            is_whole = all(image_id in judged and judged[image_id].agreement is not None for image_id in offered)
            if is_whole and len(offered) > 1 and pick_round.verdict in offered and not pick_round.offer.tie_break:
                counts.picks += 1
                counts.judge += max(offered, key=lambda one: judged[one].agreement or 0) == pick_round.verdict
                counts.encoder += max(offered, key=lambda one: judged[one].score or 0) == pick_round.verdict
    return counts if counts.picks else None
