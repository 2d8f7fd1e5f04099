"""Generates pictures for the sentences that no photo fits, and screens them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.generator import Generator
from visual_explica.pictures.records import Candidate
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.findings import ExplicaStore, Obstacle, Ranking, Request, SentenceFacts
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.plan import Wanted
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.screening import CandidateScreener
from visual_explica.recipes.explica.text.queries import edit_prompt, generation_prompt, is_sexual, search_text
from visual_explica.search.embedder import Embedder
from visual_explica.services.failures import RefusedError


@dataclass(frozen=True)
class PictureMaker:
    """Does the generating that a plan has due, and stores the rankings."""

    generator: Generator
    screener: CandidateScreener
    embedder: Embedder
    images: ImageStore
    store: ExplicaStore
    config: ExplicaConfig

    def generate(self, due: Sequence[Wanted], is_overtaken: Callable[[], bool]) -> None:
        """Generating can take hours, so it stops after any sentence if another build is waiting to follow this one."""
        sentences = self.store.sentences.all()
        for work in track(due, "Generating for sentences"):
            made_before = self.generator.made_so_far
            self.store.rankings.put(work.request.key, self._ranking(work.request, sentences[work.request.sentence]))
            if self.generator.made_so_far > made_before and is_overtaken():
                return

    def _ranking(self, request: Request, facts: SentenceFacts) -> Ranking:
        query = facts.query
        if is_sexual(generation_prompt(query)):  # A scene may say what its sentence does not.
            return Ranking(request, facts.generation_basis, obstacle=Obstacle.SEXUAL)
        try:
            image_ids, parent_id = self._generate(query, request.parent_id)
        except RefusedError:
            return Ranking(request, facts.generation_basis, obstacle=Obstacle.REFUSED)
        if image_ids is None:
            problem = self.generator.problem
            return Ranking(request, obstacle=Obstacle.POSTPONED if problem else Obstacle.NO_GPU, cause=problem or "")

        candidates = []
        for candidate in self._scored(image_ids, search_text(query, self.config.text)):
            if parent_id and not self.screener.inspector.shows_change(candidate.image_id, parent_id):
                candidate = replace(candidate, reasons=(Reason.NO_CHANGE,))
            elif (candidate.score or 0) < lowest_score(self.config):
                candidate = replace(candidate, reasons=(Reason.LOW_SCORE,))
            candidates.append(candidate)
        screened = self.screener.screen(request.sentence, candidates)
        return Ranking(request, facts.generation_basis, tuple(screened), are_one_scene=bool(parent_id))

    def _generate(self, query: Query, parent_id: str | None) -> tuple[list[str] | None, str | None]:
        """Returns the candidates, and the picture that they are edits of. Without editing, a pair shares its scene."""
        if parent_id:
            with suppress(CannotEditError):
                return self.generator.generate(query.sentence, edit_prompt(query), parent_id), parent_id
        return self.generator.generate(query.sentence, generation_prompt(query)), None

    def _scored(self, image_ids: Sequence[str], text: str) -> list[Candidate]:
        """Scores the pictures against a text. Those that cannot be decoded are left out."""
        [query] = self.embedder.embed_texts([text])
        vectors = self.embedder.embed_pictures(image_ids, self.images.read)
        return [Candidate(image_id, float(vectors[image_id] @ query)) for image_id in image_ids if image_id in vectors]
