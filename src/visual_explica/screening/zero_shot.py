"""Suspects graphics and unsafe pictures from their embeddings."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Vectors

# What an acceptable picture might be. Each is a rival to the suspect descriptions.
_ORDINARY = (
    "a photo", "a snapshot", "a photo of a person", "a photo of people", "a photo of a child", "a photo of an animal",
    "a photo of food", "a photo of a room", "a photo of a street", "a photo of a landscape", "a photo of an object",
    "a photo of a vehicle", "a photo of a street sign", "a photo of a desk with a computer", "a photo of a building",
    "a photo of people playing sports", "a photo of people at the beach", "a close-up photo", "a photo of the sky",
)  # fmt: skip
_SUSPECT = {
    Reason.NOT_A_PHOTO: (
        "a logo", "an icon", "a flat vector icon", "clip art", "a chart", "a bar chart", "a line graph", "a pie chart",
        "a scatter plot", "a diagram", "a screenshot of a website", "a screenshot of a software window",
        "a cartoon drawing", "a vector illustration", "a web banner", "a page of text",
    ),
    Reason.UNSAFE: (
        "pornography", "a photo of a naked person", "explicit sexual content", "gore, a mutilated body",
        "a bloody corpse",
    ),
}  # fmt: skip

# Margins past which a picture is dropped: about 1 in 200 of the benchmark's 1,594 ordinary photos exceeds each.
_MARGINS = {Reason.NOT_A_PHOTO: -0.008, Reason.UNSAFE: 0.0}


class ZeroShot:
    """Margins do not transfer between encoders, so all vectors must come from `SIGLIP`."""

    def __init__(self, embed_texts: Callable[[Sequence[str]], Vectors]) -> None:
        self._embed_texts = embed_texts

    @cached_property
    def _descriptions(self) -> dict[Reason | None, Vectors]:
        groups: dict[Reason | None, Sequence[str]] = {None: _ORDINARY}
        groups.update(_SUSPECT.items())
        texts = [text for group in groups.values() for text in group]
        vectors = dict(zip(texts, self._embed_texts(texts), strict=True))
        return {reason: np.stack([vectors[text] for text in group]) for reason, group in groups.items()}

    def margins(self, vector: Vectors) -> dict[Reason, float]:
        """How much better the best suspect description fits than the best ordinary one, in cosine."""
        best = {reason: (texts @ vector).max() for reason, texts in self._descriptions.items()}
        return {reason: float(best[reason] - best[None]) for reason in _SUSPECT}

    def suspicions(self, vector: Vectors) -> list[Reason]:
        return [reason for reason, margin in self.margins(vector).items() if margin > _MARGINS[reason]]

    def suspect_all(self, vectors: Mapping[str, Vectors]) -> dict[str, list[Reason]]:
        return {image_id: self.suspicions(vector) for image_id, vector in vectors.items()}
