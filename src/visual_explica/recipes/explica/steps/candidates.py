"""Finds photos for the sentences that need some, generates pictures for those that none fits, and screens both."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.models import public_name
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.generation.generator import Generator
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_search import Hit, PictureSearch
from visual_explica.pictures.records import Candidate, Vectors
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Find, Plan, Step
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ExplicaConfig, ScreeningConfig
from visual_explica.recipes.explica.text.queries import generation_prompt, search_text
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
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
                    yield Candidate(image_id, hit.score)

    def vector(self, image_id: str) -> Vectors | None:
        return self._met[image_id].vector()


class Shortlister:
    """Screens a sentence's candidates, keeps their pictures, and notes the rejects."""

    def __init__(
        self,
        pictures: PictureAccess,
        inspector: Inspector,
        embedder: Embedder,
        rejects: Rejects,
        config: ScreeningConfig,
    ) -> None:
        self.embedder = embedder
        self.rejects = rejects
        self._pictures = pictures
        self._inspector = inspector
        self._config = config
        self._zero_shot = ZeroShot(embedder.name, embedder.embed_texts)

    def fill(
        self, find: Find, ranking: Iterable[Candidate], size: int, indexed: Callable[[str], Vectors | None]
    ) -> Step:
        """`indexed` gives a candidate's vector, if a shard holds it."""

        def suspicions(image_id: str) -> list[Reason]:
            return self._zero_shot.suspicions(self.embed(image_id) if (known := indexed(image_id)) is None else known)

        sentence, screener = find.offer.sentence, Screener(self._inspector, suspicions)
        rules = screening_rules(self._config, sentence, self.embedder.name)
        room = max(1, size - len(find.offer.carried))
        shortlist = screener.shortlist(ranking, rules, room, find.avoid, distinct=self._config.near_duplicates)
        if not shortlist.kept and any(each.image_id in self._pictures.newly_unreachable for each in shortlist.rejected):
            raise ServiceError(f"The pictures found for {sentence!r} cannot be fetched just now. Run this again later.")
        judged = (*shortlist.rejected, *shortlist.kept)
        self._pictures.keep(each.image_id for each in judged)
        self.rejects.add(sentence, judged)
        return find.found(shortlist.kept)

    def embed(self, image_id: str) -> Vectors:
        return self.embedder.embed_picture(image_id, self._pictures.read)


def search_photos(
    plan: Plan, queries: Mapping[str, Query], search: PictureSearch, pictures: PictureAccess, config: ExplicaConfig
) -> Rankings:
    """Ranks more than will be offered, so that screening can refill the list."""
    finds, min_score = plan.to_find(Supply.SEARCH), threshold_for(public_name(config.encoder.model), config.review)
    if finds and search.is_empty:
        raise InputError("No picture in the corpus is usable. `status` counts the reasons.")
    texts = {each: find.offer.searches or (search_text(queries[each], config.text),) for each, find in finds.items()}
    depth = config.search.depth + max((len(find.avoid) for find in finds.values()), default=0)
    found = iter(search.search([text for each in texts.values() for text in each], depth))
    # Several annotators' searches take turns.
    hits = {sentence: chain(*zip_longest(*islice(found, len(each)))) for sentence, each in texts.items()}
    return Rankings({each: [hit for hit in hits[each] if hit and hit.score >= min_score] for each in hits}, pictures)


def screen_photos(plan: Plan, rankings: Rankings, shortlister: Shortlister, size: int) -> Plan:
    rankings.fetch_the_best(size)
    finds = track(plan.to_find(Supply.SEARCH).items(), "Screening for sentences")
    steps = {each: shortlister.fill(find, rankings.fetch_in_turn(each), size, rankings.vector) for each, find in finds}
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)


def generate_pictures(
    plan: Plan, queries: Mapping[str, Query], generator: Generator, shortlister: Shortlister, config: ExplicaConfig
) -> Plan:
    """A sentence whose pictures this machine may not make keeps its step, and so stays pending."""
    steps, min_score = {}, threshold_for(shortlister.embedder.name, config.review)
    for sentence, find in track(plan.to_find(Supply.GENERATED).items(), "Generating for sentences"):
        if (image_ids := generator.generate(sentence, generation_prompt(queries[sentence]))) is not None:
            [query] = shortlister.embedder.embed_texts([search_text(queries[sentence], config.text)])
            scores = {image_id: float(shortlister.embed(image_id) @ query) for image_id in image_ids}
            candidates = [Candidate(image_id, score) for image_id, score in scores.items() if score >= min_score]
            steps[sentence] = shortlister.fill(find, candidates, len(candidates), lambda _: None)
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)
