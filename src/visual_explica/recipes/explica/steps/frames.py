"""Ranks and screens the frames of a sentence's stretch of video, which is a small corpus of its own."""

import math
from collections.abc import Sequence

from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.findings import ExplicaStore, Ranking
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.plan import Wanted
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.screening import CandidateScreener
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.search.embedder import Embedder


def rank_frames(
    due: Sequence[Wanted],
    *,
    screener: CandidateScreener,
    embedder: Embedder,
    images: ImageStore,
    store: ExplicaStore,
    config: ExplicaConfig,
) -> None:
    """Stores a ranking for each piece of work.

    The user has said that the event is in this stretch. So no score is too low, unless they have set a threshold.
    """
    sentences = store.sentences.all()
    texts = [search_text(sentences[work.request.sentence].query, config.text) for work in due]
    lowest = -math.inf if config.review.threshold is None else lowest_score(config)
    for work, query in track(list(zip(due, embedder.embed_texts(texts), strict=True)), "Ranking frames"):
        facts = sentences[work.request.sentence]
        vectors = embedder.embed_pictures(facts.frames or (), images.read)
        scores = sorted(((float(vector @ query), image_id) for image_id, vector in vectors.items()), reverse=True)
        candidates = [Candidate(one, score, (Reason.LOW_SCORE,) if score < lowest else ()) for score, one in scores]
        screened = tuple(screener.screen(work.request.sentence, candidates))
        store.rankings.put(work.request.key, Ranking(work.request, facts.search_basis, screened, are_one_scene=True))
