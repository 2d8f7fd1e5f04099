"""What a workspace is going to search for, which indexing plans by."""

from visual_explica.core.cache import Cache
from visual_explica.core.models import public_name
from visual_explica.index.progress import Searches
from visual_explica.recipes.explica.picking.automatic import CALIBRATED_THRESHOLDS
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import search_text, write_queries

# Of 400 pairs, for a workspace that has none yet.
_USUAL_SENTENCES = 800


def expected_searches(config: ExplicaConfig, cache: Cache) -> Searches:
    if not config.pairs.file:
        return Searches(_USUAL_SENTENCES, config.search.depth)
    sentences = read_selection(config.pairs).sentences

    def texts() -> list[str]:
        return [search_text(each, config.text) for each in write_queries(sentences, config.text, cache).values()]

    calibrated = CALIBRATED_THRESHOLDS.get(public_name(config.encoder.model))
    good_score = calibrated if config.review.threshold is None else config.review.threshold
    return Searches(len(sentences), config.search.depth, texts, good_score)
