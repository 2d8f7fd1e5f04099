"""Has the encoder compare the user's own two pictures of each pair, so that the lead sees doubtful pairs first."""

from visual_explica.core.files import digest
from visual_explica.index.evidence import Evidence
from visual_explica.recipes.explica.findings import Comparison, ExplicaStore
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.queries import search_text


def comparison_key(pair: Pair, plan: Plan) -> str:
    return digest([(sentence, plan.picture_of(sentence)) for sentence in sorted(pair.sentences)])[:24]


def compare_pairs(plan: Plan, store: ExplicaStore, evidence: Evidence, config: TextConfig) -> None:
    """No pair is dropped for what this finds."""
    facts = store.sentences.all()
    known = store.comparisons.all()
    own = [pair for pair in plan.ready_pairs() if all(facts[sentence].is_given for sentence in pair.sentences)]
    new = [pair for pair in own if comparison_key(pair, plan) not in known]
    if not new:
        return
    picture_of = {sentence: plan.picture_of(sentence) or "" for pair in new for sentence in pair.sentences}
    pictures = evidence.pictures(set(picture_of.values()))
    queries = evidence.texts([search_text(facts[sentence].query, config) for sentence in picture_of])
    text_of = dict(zip(picture_of, queries, strict=True))

    comparisons = {}
    for pair in new:
        first, second = pair.sentences
        one, other = pictures[picture_of[first]], pictures[picture_of[second]]
        contrast = text_of[first] - text_of[second]
        seem_swapped = bool(one @ contrast < other @ contrast)
        comparisons[comparison_key(pair, plan)] = Comparison(round(float(one @ other), 3), seem_swapped)
    store.comparisons.put_many(comparisons)
