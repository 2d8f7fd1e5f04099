"""How an image-text encoder answers the tasks. The descriptions were written once, and not tuned."""

import numpy as np

from visual_explica.evaluation.tasks import EmbedTexts
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.release.tables import Row

_DESCRIPTIONS = ("a cause", "a consequence", "what happens first", "what happens next")


def from_pictures(_row: Row, pictures: Vectors, embed: EmbedTexts) -> Connective:
    cause, consequence, first, following = embed(_DESCRIPTIONS) @ pictures.T
    fits = {
        Connective.SO: cause[0] + consequence[1],
        Connective.BECAUSE: consequence[0] + cause[1],
        Connective.THEN: first[0] + following[1],
        Connective.AFTER: following[0] + first[1],
    }
    return max(fits, key=fits.__getitem__)


def from_sentences(row: Row, pictures: Vectors, embed: EmbedTexts) -> Connective:
    return list(Connective)[int(np.argmax(_fits(row, pictures, embed)))]


def rate(row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
    """By how many of the other connectives fit worse."""
    fits = _fits(row, pictures, embed)
    return str(1 + 3 * int((fits < fits[list(Connective).index(row["connective"])]).sum()))


def _fits(row: Row, pictures: Vectors, embed: EmbedTexts) -> Vectors:
    """Of the two sentences, joined by each connective, to both pictures."""
    joined = [f"{row['sentence_a'].rstrip('.')} {connective} {row['sentence_b']}" for connective in Connective]
    return np.asarray(embed(joined) @ pictures.mean(axis=0))
