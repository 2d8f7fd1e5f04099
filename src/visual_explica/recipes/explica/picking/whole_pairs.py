"""With generation.pairs=edited, plans the pairs that are generated whole: one picture first, and then its edit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from visual_explica.annotation.votes import LEAD
from visual_explica.core.files import digest
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, Supply
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.plan import (
    AWAITS_PARENT,
    Excluded,
    Find,
    NeedsLead,
    Plan,
    Settled,
    partners,
)
from visual_explica.recipes.explica.reasons import Exclusion, Referral

Replan = Callable[[Mapping[str, str | None]], Plan]
"""Plans again with these sentences as only generated, each with the picture that it is an edit of, or None."""


@dataclass(frozen=True)
class WholePair:
    """`first` is the sentence that is drawn first, and `edit` the one whose picture is made from that."""

    first: str
    edit: str


def choose_whole_pairs(plan: Plan, pictures: Mapping[str, Picture]) -> list[Pair]:
    """Returns the pairs that photos cannot complete, except those that the plan already has as generated whole.

    A pair is left to separate generation if the lead gave it a photo, or if it shares a sentence with another.
    """
    histories = plan.histories
    paired = partners(plan.pairs)
    needs_generating = _sentences_to_generate(plan)

    def may_be_generated(sentence: str) -> bool:
        step = plan.steps[sentence]
        if histories[sentence].is_only_generated or histories[sentence].is_in_video:
            return False
        if isinstance(step, Settled) and step.pickers == (LEAD,):
            return step.image_id in pictures and pictures[step.image_id].is_made_here
        if isinstance(step, Excluded) and step.reason is not Exclusion.NONE_FITS:
            return False
        return len(paired[sentence]) == 1 and not (isinstance(step, NeedsLead) and step.was)

    pairs = [pair for pair in plan.pairs if pair.pair_id not in plan.dropped]
    return [
        pair
        for pair in pairs
        if not needs_generating.isdisjoint(pair.sentences) and all(map(may_be_generated, pair.sentences))
    ]


def next_to_free_photos(plan: Plan, pictures: Mapping[str, Picture]) -> list[Pair]:
    """Returns pairs that are to be generated whole, and that give up a photo which people have picked.

    Another sentence may then get that photo, and need no generating after all. So a pair that lacks only a photo
    which it has lost waits for the others, and such pairs go one at a time.
    """
    settled = plan.settled()
    needs_generating = _sentences_to_generate(plan)

    def has_photo(sentence: str) -> bool:
        step = settled.get(sentence)
        return bool(step and step.pickers and step.image_id in _picked_photos(plan.histories[sentence]))

    def is_beyond_photos(sentence: str) -> bool:
        history = plan.histories[sentence]
        return sentence in needs_generating and (_has_generated(history) or not _picked_photos(history))

    pairs = [pair for pair in choose_whole_pairs(plan, pictures) if any(map(has_photo, pair.sentences))]
    return [pair for pair in pairs if any(map(is_beyond_photos, pair.sentences))] or pairs[:1]


def _sentences_to_generate(plan: Plan) -> set[str]:
    begun = {sentence for sentence, history in plan.histories.items() if _has_generated(history)}
    return begun.union(plan.to_find(Supply.GENERATED))


def _has_generated(history: History) -> bool:
    return any(pick_round.offer.source is Supply.GENERATED for pick_round in history.rounds)


def _picked_photos(history: History) -> set[str | None]:
    return {each.verdict for each in history.rounds if each.offer.source is Supply.SEARCH} - {None, NONE_FITS}


def with_drawing_order(pairs: Sequence[Pair], plan: Plan, seed: int) -> list[WholePair]:
    """Has the earlier event drawn first as often as the later one, within each relation. No choice is changed."""
    drawn_first = set(plan.drawn_first)
    lead_of_earlier: Counter[str] = Counter()
    for pair in plan.pairs:
        item = pair.items[0]
        for sentence in drawn_first.intersection(pair.sentences):
            lead_of_earlier[item.connective.relation] += 1 if sentence == item.earlier_sentence else -1

    for pair in sorted(pairs, key=lambda pair: digest(seed, sorted(pair.sentences))):
        if not drawn_first.isdisjoint(pair.sentences):
            continue
        earlier = pair.items[0].earlier_sentence
        [later] = set(pair.sentences) - {earlier}
        relation = pair.items[0].connective.relation
        if lead_of_earlier[relation]:
            first = later if lead_of_earlier[relation] > 0 else earlier
        else:
            first = min(pair.sentences, key=lambda sentence: digest(seed, "first", sentence))
        drawn_first.add(first)
        lead_of_earlier[relation] += 1 if first == earlier else -1
    return [WholePair(*sorted(pair.sentences, key=lambda sentence: sentence not in drawn_first)) for pair in pairs]


def plan_first_pictures(plan: Plan, pairs: Sequence[WholePair], replan: Replan) -> Plan:
    """Has each pair's first sentence generated, whatever photo it had, while the other waits."""
    sentences = [sentence for pair in pairs for sentence in (pair.first, pair.edit)]
    plan = plan.taking_over(replan(dict.fromkeys(sentences)), sentences)
    plan = plan.updated({pair.edit: AWAITS_PARENT for pair in pairs})
    return replace(plan, drawn_first={*plan.drawn_first, *(pair.first for pair in pairs)})


def plan_edits(plan: Plan, pairs: Sequence[WholePair], replan: Replan) -> Plan:
    """Has the other sentence of each pair edited from the first picture, where that is settled."""
    settled = plan.settled()
    parents = {pair.edit: settled[pair.first].image_id for pair in pairs if pair.first in settled}
    steps = {pair.edit: plan.steps[pair.first] for pair in pairs if isinstance(plan.steps[pair.first], Excluded)}
    if parents:
        sentences = [sentence for pair in pairs for sentence in (pair.first, pair.edit)]
        plan = plan.taking_over(replan(dict.fromkeys(sentences) | parents), parents)
        for sentence, parent_id in parents.items():
            step = plan.steps[sentence]
            steps[sentence] = replace(step, parent_id=parent_id) if isinstance(step, Find) else step
    return plan.updated(steps)


def send_back_orphans(plan: Plan, pictures: Mapping[str, Picture]) -> Plan:
    """Refers to the lead each sentence that is settled with an edit of a picture that its pair no longer has."""
    parents = {}
    for sentence, step in plan.settled().items():
        if step.image_id in pictures and pictures[step.image_id].parent_id:
            parents[sentence] = pictures[step.image_id].parent_id
    if not parents:
        return plan
    paired = partners(plan.pairs)
    orphans = [sentence for sentence in parents if parents[sentence] not in map(plan.picture_of, paired[sentence])]
    return plan.updated(dict.fromkeys(orphans, NeedsLead(Referral.PARENT_REPLACED)))
