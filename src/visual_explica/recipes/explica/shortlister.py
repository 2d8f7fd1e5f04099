"""Turns a sentence's search hits into the list of pictures that is offered for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from visual_explica.core.errors import ServiceError
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_search import Hit
from visual_explica.pictures.records import Candidate, Vectors
from visual_explica.recipes.explica.picking.plan import Blocked, Find, Step
from visual_explica.recipes.explica.rejects import Rejects
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener, Shortlist
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder

# This many pictures are fetched at once to refill a list.
_REFILL = 4


class Rankings:
    """Each sentence's hits, best first. A hit's picture is fetched only when screening gets near it.

    `postponed` says, by sentence, why a source could not be searched for now.
    """

    def __init__(
        self, hits: Mapping[str, Sequence[Hit]], pictures: PictureAccess, postponed: Mapping[str, str]
    ) -> None:
        self.postponed = postponed
        self._hits = hits
        self._pictures = pictures
        self._fetched: dict[str, Hit] = {}

    def fetch_the_best(self, count: int) -> None:
        """Fetches the top hits of all sentences at once, which is far quicker than one sentence after another."""
        depth = count + _REFILL // 2
        self._pictures.fetch([hit.listing() for hits in self._hits.values() for hit in hits[:depth]])

    def fetch_in_turn(self, sentence: str) -> Iterator[Candidate]:
        """Yields the sentence's distinct candidates. One that cannot be had comes with the reason."""
        seen = set()
        for start in range(0, len(self._hits[sentence]), _REFILL):
            hits = self._hits[sentence][start : start + _REFILL]
            image_ids = self._pictures.fetch([hit.listing() for hit in hits])
            for hit, image_id in zip(hits, image_ids, strict=True):
                if image_id in seen:
                    continue
                seen.add(image_id)
                self._fetched[image_id] = hit
                reason = self._pictures.lack(image_id)
                yield Candidate(image_id, hit.score, (reason,) if reason else ())

    def vector(self, image_id: str) -> Vectors | None:
        """Returns a fetched candidate's vector, if the index has it."""
        return self._fetched[image_id].vector()


class Shortlister:
    """Screens a sentence's candidates, keeps their pictures, and notes the rejects."""

    def __init__(
        self,
        config: ExplicaConfig,
        *,
        pictures: PictureAccess,
        given_up: GivenUpPictures,
        inspector: Inspector,
        embedder: Embedder,
        rejects: Rejects,
    ) -> None:
        self.embedder = embedder
        self.rejects = rejects
        self._pictures = pictures
        self._given_up = given_up
        self._inspector = inspector
        self._config = config
        self._screening_encoder = embedder.for_model(config.screening.model)
        self._zero_shot = ZeroShot(self._screening_encoder.embed_texts)
        self._suspicions: dict[str, list[Reason]] = {}

    def screen(
        self, find: Find, ranking: Iterable[Candidate], size: int, indexed_vector: Callable[[str], Vectors | None]
    ) -> Shortlist:
        """Goes down the ranking until `size` candidates have passed, counting those carried over from the last round.

        `indexed_vector` gives a candidate's vector, if a shard holds it.
        """
        config = self._config.screening
        room = max(1, size - len(find.offer.carried))
        rules = screening_rules(config, find.offer.sentence)
        screener = Screener(self._inspector, lambda image_ids: self._suspect(image_ids, indexed_vector))
        try:
            shortlist = screener.shortlist(ranking, rules, room, find.avoid, distinct=config.near_duplicates)
        except ServiceError as error:
            if self._screening_encoder is self.embedder or config.model not in str(error):
                raise
            raise ServiceError(f"{error} It screens the candidates: --set screening.model=FOLDER.") from error
        self._pictures.keep(candidate.image_id for candidate in (*shortlist.rejected, *shortlist.kept))
        return shortlist

    def screen_edits(self, find: Find, edits: Sequence[Candidate], parent_id: str) -> Shortlist:
        """Screens the edits of one picture. They all resemble it and each other, so none is dropped as a copy."""
        candidates = []
        for edit in edits:
            if edit.image_id not in find.avoid:
                shows_change = self._inspector.shows_change(edit.image_id, parent_id)
                candidates.append(edit if shows_change else replace(edit, reasons=(Reason.NO_CHANGE,)))
        screener = Screener(self._inspector, lambda image_ids: self._suspect(image_ids, lambda _: None))
        judged = screener.judge(candidates, screening_rules(self._config.screening, find.offer.sentence))
        kept = tuple(candidate for candidate in judged if not candidate.reasons)
        return Shortlist(kept, tuple(candidate for candidate in judged if candidate.reasons))

    def offer(self, find: Find, shortlist: Shortlist) -> Step:
        """Notes the list's rejects, and returns the sentence's next step."""
        judged = (*shortlist.rejected, *shortlist.kept)
        reachable = [candidate for candidate in judged if OUT_OF_REACH.isdisjoint(candidate.reasons)]
        self.rejects.add(find.offer.sentence, find.offer.round, reachable)
        # People choose among the pictures that there are. A model's pick, or an exclusion, must not hang on an outage.
        if self._config.review.is_automatic or not shortlist.kept:
            awaited = frozenset(candidate.image_id for candidate in judged if self._is_awaited(candidate.image_id))
            if awaited:
                self._pictures.retry_soon(awaited)
                return Blocked(awaited)
        return find.found(shortlist.kept)

    def score(self, image_ids: Sequence[str], text: str) -> list[Candidate]:
        """Scores pictures that no shard holds against a text. Those that cannot be decoded are left out."""
        [query] = self.embedder.embed_texts([text])
        vectors = self.embedder.embed_pictures(image_ids, self._pictures.read)
        return [Candidate(image_id, float(vectors[image_id] @ query)) for image_id in image_ids if image_id in vectors]

    def _is_awaited(self, image_id: str) -> bool:
        return bool(self._pictures.out_of_reach(image_id)) and image_id not in self._given_up

    def _suspect(
        self, image_ids: Sequence[str], indexed_vector: Callable[[str], Vectors | None]
    ) -> dict[str, list[Reason]]:
        """Returns what the screening encoder suspects of these pictures, and of all that it has seen before."""
        vectors = {}
        unembedded = []
        for image_id in image_ids:
            if image_id in self._suspicions:
                continue
            vector = indexed_vector(image_id) if self._screening_encoder is self.embedder else None
            if vector is None:
                unembedded.append(image_id)
            else:
                vectors[image_id] = vector
        vectors |= self._screening_encoder.embed_pictures(unembedded, self._pictures.read)
        self._suspicions |= self._zero_shot.suspect_all(vectors)
        return self._suspicions
