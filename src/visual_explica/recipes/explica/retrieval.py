"""Finds photos for the sentences that need some."""

from collections.abc import Iterator, Mapping, Sequence

from visual_explica.core.errors import InputError
from visual_explica.core.pairs import Query
from visual_explica.core.progress import track
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.finder import Finder, Hit
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.shortlists import Shortlister
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.search.shards import Vectors

# Pictures fetched at once to refill a list.
_REFILL = 4


class Rankings:
    """Each sentence's hits, best first. A hit's picture is fetched only when screening gets near it."""

    def __init__(self, build: Build, finder: Finder, hits: Mapping[str, Sequence[Hit]]) -> None:
        self._build = build
        self._finder = finder
        self._hits = hits
        self._met: dict[str, Hit] = {}

    def fetch_the_best(self) -> None:
        """All sentences at once, which is far quicker than one after another."""
        count = self._build.config.search.candidates + _REFILL // 2
        self._build.library.admit([self._finder.listing(hit) for hits in self._hits.values() for hit in hits[:count]])

    def candidates(self, sentence: str) -> Iterator[Candidate]:
        seen = set()
        for start in range(0, len(self._hits[sentence]), _REFILL):
            hits = self._hits[sentence][start : start + _REFILL]
            image_ids = self._build.library.admit([self._finder.listing(hit) for hit in hits])
            for hit, image_id in zip(hits, image_ids, strict=True):
                if image_id not in seen:
                    seen.add(image_id)
                    self._met[image_id] = hit
                    yield Candidate(image_id, hit.score)

    def embedding(self, image_id: str) -> Vectors:
        return self._finder.vector(self._met[image_id], image_id)


def search_photos(build: Build, plan: Plan, queries: Mapping[str, Query]) -> Rankings:
    """Ranks more than will be offered, so that screening can refill the list."""
    finds, finder, min_score = plan.to_find(Supply.SEARCH), Finder(build), build.min_score
    if finds and finder.is_empty:
        raise InputError("No picture in the corpus is usable. `status` counts the reasons.")
    texts = [find.offer.searched or search_text(queries[each], build.config.text) for each, find in finds.items()]
    depth = build.config.search.depth + max((len(find.avoid) for find in finds.values()), default=0)
    good = ([hit for hit in hits if hit.score >= min_score] for hits in finder.search(texts, depth))
    return Rankings(build, finder, dict(zip(finds, good, strict=True)))


def screen_photos(build: Build, plan: Plan, rankings: Rankings) -> Plan:
    rankings.fetch_the_best()
    shortlister, size = Shortlister(build, rankings.embedding), build.config.search.candidates
    finds = track(plan.to_find(Supply.SEARCH).items(), "Screening for sentences")
    return plan.updated({each: shortlister.fill(find, rankings.candidates(each), size) for each, find in finds})
