"""What a workspace is going to search for, so that indexing can say how many sentences have a good hit."""

from visual_explica.core.cache import Cache
from visual_explica.index.progress import Searches
from visual_explica.recipes.explica.picking.automatic import CLIP_THRESHOLD, calibrated_threshold
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import search_text, write_queries


def expected_searches(config: ExplicaConfig, cache: Cache) -> Searches | None:
    """Returns the sentences' queries. Returns None if there are no pairs yet, or no score is known to be good."""
    good_score = config.review.threshold
    if good_score is None:
        good_score = calibrated_threshold(config.encoder)
    if good_score is None or not (config.pairs.file or config.pairs.parent):
        return None
    queries = write_queries(read_selection(config.pairs).sentences, config.text, cache)
    return Searches([search_text(query, config.text) for query in queries.values()], good_score, CLIP_THRESHOLD)
