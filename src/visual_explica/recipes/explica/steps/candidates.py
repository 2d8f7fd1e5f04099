"""Finds photos for the sentences that need some, generates pictures for those that none fits, and screens both."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.models import public_name
from visual_explica.core.progress import track
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.generation.generator import Generator
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import Awaited, PictureAccess
from visual_explica.index.picture_search import Hit, PictureSearch
from visual_explica.pictures.records import Candidate, Vectors
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Blocked, Find, Plan, Step
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.shortlists import Shortlists
from visual_explica.recipes.explica.text.queries import generation_prompt, search_text
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener, Shortlist
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder

# Pictures fetched at once to refill a list.
_REFILL = 4


class Rankings:
    """Each sentence's hits, best first. A hit's picture is fetched only when screening gets near it."""

    def __init__(self, hits: Mapping[str, Sequence[Hit]], pictures: PictureAccess) -> None:
        self._hits = hits
        self._pictures = pictures
        self._met: dict[str, Hit] = {}

    def fetch_the_best(self, count: int) -> None:
        """All sentences at once, which is far quicker than one after another."""
        self._pictures.fetch([hit.listing() for hits in self._hits.values() for hit in hits[: count + _REFILL // 2]])

    def fetch_in_turn(self, sentence: str) -> Iterator[Candidate]:
        seen = set()
        for start in range(0, len(self._hits[sentence]), _REFILL):
            hits = self._hits[sentence][start : start + _REFILL]
            for hit, image_id in zip(hits, self._pictures.fetch([hit.listing() for hit in hits]), strict=True):
                if image_id not in seen:
                    seen.add(image_id)
                    self._met[image_id] = hit
                    yield Candidate(image_id, hit.score, tuple(filter(None, [self._pictures.lack(image_id)])))

    def vector(self, image_id: str) -> Vectors | None:
        return self._met[image_id].vector()


class Shortlister:
    """Screens a sentence's candidates, keeps their pictures, and notes the rejects."""

    def __init__(
        self,
        pictures: PictureAccess,
        given_up: GivenUpPictures,
        inspector: Inspector,
        embedder: Embedder,
        rejects: Rejects,
        config: ExplicaConfig,
    ) -> None:
        self.embedder = embedder
        self.rejects = rejects
        self._pictures = pictures
        self._gone = given_up
        self._inspector = inspector
        self._config = config
        self._judge = embedder.for_model(config.screening.model)
        self._zero_shot = ZeroShot(self._judge.embed_texts)
        self._suspected: dict[str, list[Reason]] = {}

    def screen(
        self, find: Find, ranking: Iterable[Candidate], size: int, indexed: Callable[[str], Vectors | None]
    ) -> Shortlist:
        """`indexed` gives a candidate's vector, if a shard holds it."""

        def suspicions(image_ids: Sequence[str]) -> dict[str, list[Reason]]:
            new = (each for each in image_ids if each not in self._suspected)
            known = {each: indexed(each) if self._judge is self.embedder else None for each in new}
            made = self._judge.embed_pictures([each for each in known if known[each] is None], self._pictures.read)
            self._suspected |= self._zero_shot.suspect_all({k: v for k, v in (known | made).items() if v is not None})
            return self._suspected

        sentence, config = find.offer.sentence, self._config.screening
        room, screener = max(1, size - len(find.offer.carried)), Screener(self._inspector, suspicions)
        rules = screening_rules(config, sentence)
        try:
            shortlist = screener.shortlist(ranking, rules, room, find.avoid, distinct=config.near_duplicates)
        except ServiceError as error:
            if self._judge is self.embedder or config.model not in str(error):
                raise
            raise ServiceError(f"{error} It screens the candidates: --set screening.model=FOLDER.") from error
        self._pictures.keep(each.image_id for each in (*shortlist.rejected, *shortlist.kept))
        return shortlist

    def offer(self, find: Find, shortlist: Shortlist) -> Step:
        judged = (*shortlist.rejected, *shortlist.kept)
        self.rejects.add(
            find.offer.sentence, find.offer.round, (each for each in judged if OUT_OF_REACH.isdisjoint(each.reasons))
        )
        # People choose among the pictures that there are. A model's pick, or an exclusion, must not hang on an outage.
        if self._config.review.is_automatic or not shortlist.kept:
            met = (each.image_id for each in judged if self._pictures.out_of_reach(each.image_id))
            if awaited := frozenset(image_id for image_id in met if image_id not in self._gone):
                self._pictures.retry_soon(awaited)
                return Blocked(awaited)
        return find.found(shortlist.kept)

    def score(self, image_ids: Sequence[str], text: str) -> list[Candidate]:
        [query], vectors = (
            self.embedder.embed_texts([text]),
            self.embedder.embed_pictures(image_ids, self._pictures.read),
        )
        return [Candidate(image_id, float(vectors[image_id] @ query)) for image_id in image_ids if image_id in vectors]


def search_photos(
    plan: Plan, shortlists: Shortlists, search: PictureSearch, pictures: PictureAccess, config: ExplicaConfig
) -> Rankings:
    """Ranks more than will be offered, so that screening can refill the list."""
    finds = {sentence: find for sentence, find in plan.to_find(Supply.SEARCH).items() if not shortlists.recall(find)}
    min_score = threshold_for(public_name(config.encoder.model), config.review)
    if finds and search.is_empty:
        raise InputError("No picture in the corpus is usable. `status` counts the reasons.")
    texts = {sentence: shortlists.searches(find) for sentence, find in finds.items()}
    depths = {sentence: config.search.depth + len(find.avoid) for sentence, find in finds.items()}
    found = iter(search.search([text for each in texts.values() for text in each], max(depths.values(), default=0)))
    # Several annotators' searches take turns.
    hits = {
        s: chain(*zip_longest(*(one[: depths[s]] for one in islice(found, len(each))))) for s, each in texts.items()
    }
    return Rankings({each: [hit for hit in hits[each] if hit and hit.score >= min_score] for each in hits}, pictures)


def screen_photos(plan: Plan, rankings: Rankings, shortlists: Shortlists, shortlister: Shortlister, size: int) -> Plan:
    rankings.fetch_the_best(size)
    finds = plan.to_find(Supply.SEARCH)
    found = {sentence: shortlist for sentence, find in finds.items() if (shortlist := shortlists.recall(find))}
    for sentence in track([each for each in finds if each not in found], "Screening for sentences"):
        found[sentence] = shortlister.screen(finds[sentence], rankings.fetch_in_turn(sentence), size, rankings.vector)
        shortlists.remember(finds[sentence], found[sentence])
    steps = {sentence: shortlister.offer(find, found[sentence]) for sentence, find in finds.items()}
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)


def generate_pictures(
    plan: Plan, queries: Mapping[str, Query], generator: Generator, shortlister: Shortlister, config: ExplicaConfig
) -> Plan:
    """A sentence whose pictures this machine may not make keeps its step, and so stays pending."""
    steps, min_score = {}, threshold_for(shortlister.embedder.name, config.review)
    for sentence, find in track(plan.to_find(Supply.GENERATED).items(), "Generating for sentences"):
        if (image_ids := generator.generate(sentence, generation_prompt(queries[sentence]))) is not None:
            scored = shortlister.score(image_ids, search_text(queries[sentence], config.text))
            candidates = [each for each in scored if (each.score or 0) >= min_score]
            steps[sentence] = shortlister.offer(
                find, shortlister.screen(find, candidates, len(candidates), lambda _: None)
            )
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)


def await_pictures(plan: Plan, pictures: PictureAccess, given_up: GivenUpPictures) -> Awaited:
    blocking = {image_id for step in plan.steps.values() if isinstance(step, Blocked) for image_id in step.image_ids}
    return pictures.wait_for(blocking, given_up)
