"""Screens a sentence's candidates, whether they were found or generated."""

from collections.abc import Callable, Sequence

from visual_explica.core.errors import ServiceError
from visual_explica.core.reasons import Reason
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Candidate, Vectors
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.embedder import Embedder

IndexedVector = Callable[[str], Vectors | None]
"""Gives a candidate's vector, if a shard holds it."""


class CandidateScreener:
    """`embedder` is the encoder that searches, which may be the one that screens too."""

    def __init__(
        self, config: ScreeningConfig, pictures: PictureAccess, inspector: Inspector, embedder: Embedder
    ) -> None:
        self.inspector = inspector
        self._config = config
        self._pictures = pictures
        self._encoder = embedder.for_model(config.model)
        self._is_indexed = self._encoder is embedder
        self._zero_shot = ZeroShot(self._embed_descriptions)
        self._suspicions: dict[str, list[Reason]] = {}

    def screen(
        self, sentence: str, candidates: Sequence[Candidate], indexed_vector: IndexedVector = lambda _: None
    ) -> list[Candidate]:
        """Returns the candidates with what the rules hold against them, and copies their pictures to the workspace."""
        screener = Screener(self.inspector, lambda image_ids: self._suspect(image_ids, indexed_vector))
        try:
            screened = screener.judge(candidates, screening_rules(self._config, sentence))
        except ServiceError as error:
            if self._is_indexed or self._config.model not in str(error):
                raise
            raise ServiceError(f"{error} It screens the candidates: --set screening.model=FOLDER.") from error
        self._pictures.keep(candidate.image_id for candidate in screened)
        return screened

    def _embed_descriptions(self, texts: Sequence[str]) -> Vectors:
        """These are the last texts before OCR, which needs the text tower's memory."""
        vectors = self._encoder.embed_texts(texts)
        self._encoder.unload_text_tower()
        return vectors

    def _suspect(self, image_ids: Sequence[str], indexed_vector: IndexedVector) -> dict[str, list[Reason]]:
        """Returns what the screening encoder suspects of these pictures, and of all that it has seen before."""
        vectors = {}
        unembedded = []
        for image_id in image_ids:
            if image_id in self._suspicions:
                continue
            vector = indexed_vector(image_id) if self._is_indexed else None
            if vector is None:
                unembedded.append(image_id)
            else:
                vectors[image_id] = vector
        vectors |= self._encoder.embed_pictures(unembedded, self._pictures.read)
        self._suspicions |= self._zero_shot.suspect_all(vectors)
        return self._suspicions
