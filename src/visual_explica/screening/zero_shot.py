"""Suspects graphics and unsafe pictures from the embeddings that the search already has."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import numpy.typing as npt

from visual_explica.core.reasons import Reason

Vectors = npt.NDArray[np.float32]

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
CALIBRATED_MARGINS: Mapping[str, Mapping[Reason, float]] = {
    "google/siglip-base-patch16-224": {Reason.NOT_A_PHOTO: -0.008, Reason.UNSAFE: 0.0},
}


class ZeroShot:
    """Margins do not transfer between encoders. With an uncalibrated one, a positive margin is only a suspicion."""

    def __init__(self, model: str, embed_texts: Callable[[Sequence[str]], Vectors]) -> None:
        self.is_calibrated = model in CALIBRATED_MARGINS
        self._limits = CALIBRATED_MARGINS.get(model, dict.fromkeys(_SUSPECT, 0.0))
        texts = [*_ORDINARY, *(text for texts in _SUSPECT.values() for text in texts)]
        vectors = dict(zip(texts, embed_texts(texts), strict=True))
        self._ordinary = np.stack([vectors[text] for text in _ORDINARY])
        self._suspect = {reason: np.stack([vectors[text] for text in texts]) for reason, texts in _SUSPECT.items()}

    def margins(self, vector: Vectors) -> dict[Reason, float]:
        """How much better the best suspect description fits than the best ordinary one, in cosine."""
        ordinary = (self._ordinary @ vector).max()
        return {reason: float((texts @ vector).max() - ordinary) for reason, texts in self._suspect.items()}

    def suspicions(self, vector: Vectors) -> list[Reason]:
        return [reason for reason, margin in self.margins(vector).items() if margin > self._limits[reason]]
