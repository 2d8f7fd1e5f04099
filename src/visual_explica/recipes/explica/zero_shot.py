"""How an image-text encoder answers the tasks. The descriptions were written once, and not tuned."""

import numpy as np

from visual_explica.evaluation.tasks import EmbedTexts
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.release.tables import Row

_DESCRIPTIONS = ("a cause", "a consequence", "what happens first", "what happens next")


def from_pictures(_row: Row, pictures: Vectors, embed: EmbedTexts) -> Connective:
    """Guesses the connective from the pictures alone, by how much each looks like a cause, a consequence and so on."""
    # Each of these has two similarities: that of picture A to the description, and that of picture B.
    cause, consequence, happens_first, happens_next = embed(_DESCRIPTIONS) @ pictures.T
    fits = {
        Connective.SO: cause[0] + consequence[1],
        Connective.BECAUSE: consequence[0] + cause[1],
        Connective.THEN: happens_first[0] + happens_next[1],
        Connective.AFTER: happens_next[0] + happens_first[1],
    }
    return max(fits, key=lambda connective: fits[connective])


def from_sentences(row: Row, pictures: Vectors, embed: EmbedTexts) -> Connective:
    """Guesses the connective with which the two sentences, joined, fit the pictures best."""
    best = int(np.argmax(_connective_fits(row, pictures, embed)))
    return list(Connective)[best]


def rate(row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
    """Rates the row's connective as 1, 4, 7 or 10, by how many of the other three fit worse."""
    fits = _connective_fits(row, pictures, embed)
    own_fit = fits[list(Connective).index(row["connective"])]
    worse_count = int((fits < own_fit).sum())
    return str(1 + 3 * worse_count)


def _connective_fits(row: Row, pictures: Vectors, embed: EmbedTexts) -> Vectors:
    """Returns, for each connective, the similarity of the two sentences joined by it to the mean of both pictures."""
    joined = [f"{row['sentence_a'].rstrip('.')} {connective} {row['sentence_b']}" for connective in Connective]
    return np.asarray(embed(joined) @ pictures.mean(axis=0))
