"""Finds photos for the sentences that need some."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from visual_explica.core.pairs import Query
from visual_explica.core.pictures import Candidate
from visual_explica.core.progress import track
from visual_explica.pipeline.build import Build
from visual_explica.pipeline.shortlists import Shortlister
from visual_explica.review.decisions import Source
from visual_explica.review.plan import Plan
from visual_explica.search.index import Hit, Index
from visual_explica.text.queries import search_text


@dataclass(frozen=True)
class Rankings:
    index: Index
    hits: Mapping[str, Sequence[Hit]]


def search_texts(build: Build, texts: Sequence[str], k: int) -> Rankings:
    index = Index(build.embedder.folder, build.embedder.identity)
    hits = index.search(build.embedder.embed_texts(texts), k, build.catalog.usable) if texts else []
    return Rankings(index, dict(zip(texts, hits, strict=True)))


def search_photos(build: Build, plan: Plan, queries: Mapping[str, Query]) -> Rankings:
    """Ranks more than will be offered, so that screening can refill the list."""
    finds = plan.to_find(Source.SEARCH)
    texts = {each: find.offer.searched or search_text(queries[each], build.config.text) for each, find in finds.items()}
    depth = build.config.search.depth + max((len(find.avoid) for find in finds.values()), default=0)
    found = search_texts(build, list(texts.values()), depth)
    return Rankings(found.index, {sentence: found.hits[text] for sentence, text in texts.items()})


def screen_photos(build: Build, plan: Plan, rankings: Rankings) -> Plan:
    hits = {hit.image_id: hit for ranking in rankings.hits.values() for hit in ranking}
    shortlister = Shortlister(build, lambda image_id: rankings.index.vector(hits[image_id]))
    steps = {}
    for sentence, find in track(plan.to_find(Source.SEARCH).items(), "Screening for sentences"):
        ranking = [Candidate(hit.image_id, hit.score) for hit in rankings.hits[sentence]]
        steps[sentence] = shortlister.fill(find, ranking, build.config.search.candidates)
    return plan.updated(steps)
