"""Searches for the photos that are wanted, and screens each sentence's hits until enough have passed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest

from visual_explica.core.errors import InputError
from visual_explica.core.progress import track
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import Awaited, PictureAccess
from visual_explica.index.picture_search import Hit, PictureSearch
from visual_explica.pictures.records import Candidate, SearchText, Vectors
from visual_explica.recipes.explica.findings import ExplicaStore, Obstacle, Ranking, Request, SentenceFacts
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.decisions import PickOffer, Supply
from visual_explica.recipes.explica.picking.offers import lacking, shortlist_of
from visual_explica.recipes.explica.picking.plan import Avoided, Blocked, Find, Plan, Wanted
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.screening import CandidateScreener
from visual_explica.recipes.explica.text.queries import own_search

# This many pictures are fetched at once to refill a list.
_REFILL = 4


@dataclass
class Hits:
    """The hits for some work, best first, and the `ranking` of those that have been screened so far.

    `reach` is the ranking's once all of them have been.
    """

    work: Wanted
    ranking: Ranking
    found: Sequence[Hit] = ()
    reach: int | None = None
    _fetched: dict[str, Hit] = field(default_factory=dict)

    def fetch_in_turn(self, pictures: PictureAccess) -> Iterator[Candidate]:
        """Yields the distinct candidates, fetching a few at a time. One that cannot be had comes with the reason."""
        for start in range(0, len(self.found), _REFILL):
            hits = self.found[start : start + _REFILL]
            for hit, image_id in zip(hits, pictures.fetch([hit.listing() for hit in hits]), strict=True):
                if image_id not in self._fetched:
                    self._fetched[image_id] = hit
                    reason = pictures.lack(image_id)
                    yield Candidate(image_id, hit.score, (reason,) if reason else ())

    def vector(self, image_id: str) -> Vectors | None:
        """Returns a fetched candidate's vector, if the index has it."""
        return self._fetched[image_id].vector()


@dataclass(frozen=True)
class PhotoFinder:
    """Does the searches that a plan has due, and stores their rankings."""

    index: PictureSearch
    screener: CandidateScreener
    pictures: PictureAccess
    given_up: GivenUpPictures
    store: ExplicaStore
    config: ExplicaConfig

    def search(self, due: Sequence[Wanted], *, lowest: float | None = None) -> list[Hits]:
        """Ranks more photos than will be offered, so that screening can refill the lists.

        `lowest` is the lowest score to accept, in place of the one that the settings give.
        """
        if self.index.is_empty:
            raise InputError("No picture in the corpus is usable. `status` counts the reasons.")
        lowest = lowest_score(self.config) if lowest is None else lowest
        sentences = self.store.sentences.all()
        texts = [self._texts(work, sentences) for work in due]
        depths = [self.config.search.depth + work.find.avoid.most for work in due]
        all_texts = list(chain(*texts))
        hits_by_text = dict(zip(all_texts, self.index.search(all_texts, max(depths)), strict=True))

        all_hits = []
        for work, its_texts, depth in zip(due, texts, depths, strict=True):
            causes = [cause for text in its_texts if (cause := self.index.postponed(text.text))]
            if causes:
                all_hits.append(Hits(work, Ranking(work.request, obstacle=Obstacle.POSTPONED, cause=causes[0])))
                continue
            good = [[hit for hit in hits_by_text[text][:depth] if hit.score >= lowest] for text in its_texts]
            has_more = any(len(hits) == depth for hits in good)
            ranking = Ranking(work.request, sentences[work.request.sentence].search_basis, reach=0)
            if not any(good):
                scores = (hit.score for text in its_texts for hit in hits_by_text[text])
                ranking = replace(ranking, best_too_low=max(scores, default=None))
            all_hits.append(Hits(work, ranking, _interleave(good), depth if has_more else None))
        return all_hits

    def screen(self, all_hits: Sequence[Hits]) -> None:
        """Screens hits in waves, until each offer is full or has no hits left, and stores the rankings."""
        # Fetching the best of all sentences at once is far quicker than one sentence after another.
        best = self.config.search.candidates + _REFILL // 2
        self.pictures.fetch([hit.listing() for hits in all_hits for hit in hits.found[:best]])

        look_alikes = self.screener.inspector.look_alikes
        look_alikes.compare(set().union(*{hits.work.find.avoid.listed for hits in all_hits}))
        unfinished = [(hits, hits.fetch_in_turn(self.pictures)) for hits in all_hits if not hits.ranking.obstacle]
        wave = track(unfinished, "Screening for sentences")
        while unfinished:
            unfinished = [(hits, candidates) for hits, candidates in wave if self._screen_more(hits, candidates)]
            look_alikes.compare(one.image_id for hits, _ in unfinished for one in hits.ranking.candidates)
            wave = iter(unfinished)
        self.store.rankings.put_many({hits.work.request.key: self._finished(hits.ranking) for hits in all_hits})

    def search_for_lead(self, sentence: str, words: str) -> None:
        """Stores the best photos for words that the lead has typed. The lead judges them, so no score is too low."""
        if sentence not in self.store.sentences:
            raise InputError(f"The last build has no sentence {sentence!r}.")
        request = Request(sentence, Supply.SEARCH, (words,), is_leads=True)
        offer = PickOffer(sentence=sentence, round=0, offered=(), searched=words)
        find = Find(offer, "", Avoided(frozenset()), Blocked())
        self.screen(self.search([Wanted(request, find)], lowest=-math.inf))

    def _screen_more(self, hits: Hits, candidates: Iterator[Candidate]) -> bool:
        """Screens as many more candidates as the offer lacks. Returns whether there were any."""
        ranking = hits.ranking
        find = hits.work.find
        shortlist = shortlist_of(ranking, find, self.config, self.screener.inspector.look_alikes.copies_of)
        count = lacking(shortlist, ranking, find, self.config)
        batch = list(islice(candidates, count))
        if batch:
            screened = self.screener.screen(ranking.request.sentence, batch, hits.vector)
            hits.ranking = replace(ranking, candidates=(*ranking.candidates, *screened))
        if len(batch) < count:
            hits.ranking = replace(hits.ranking, reach=hits.reach)
        return bool(batch)

    def _finished(self, ranking: Ranking) -> Ranking:
        """A ranking with a picture that could not be had is made again by the next build."""
        image_ids = [candidate.image_id for candidate in ranking.candidates]
        awaited = tuple(one for one in image_ids if self.pictures.out_of_reach(one) and one not in self.given_up)
        is_whole = not awaited and not any(map(self.pictures.is_unstored, image_ids))
        return replace(ranking, awaited=awaited, basis=ranking.basis if is_whole else None)

    def _texts(self, work: Wanted, sentences: Mapping[str, SentenceFacts]) -> list[SearchText]:
        """Returns the texts to search for: those that were typed, or else the sentence's own query."""
        typed = [SearchText(text) for text in work.request.searches]
        return typed or [own_search(sentences[work.request.sentence].query, self.config.text)]


def _interleave(rankings: Sequence[Sequence[Hit]]) -> list[Hit]:
    """Takes hits from each ranking in turn, so that every annotator's search gets its share of the list."""
    return [hit for same_rank in zip_longest(*rankings) for hit in same_rank if hit is not None]


def await_pictures(plan: Plan, pictures: PictureAccess, given_up: GivenUpPictures) -> Awaited:
    """Returns the pictures that cannot be had for now and hold up a release, and has the next run try them again."""
    blocking = {image_id for step in plan.steps.values() if isinstance(step, Blocked) for image_id in step.image_ids}
    pictures.retry_soon(blocking)
    return pictures.wait_for(blocking, given_up)
