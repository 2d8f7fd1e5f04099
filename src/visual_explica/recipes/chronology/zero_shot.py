"""How an image-text encoder answers the tasks. The descriptions were written once, and not tuned."""

import numpy as np

from visual_explica.evaluation.tasks import EmbedTexts
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.tables import Row

# The years that a picture is compared with: one in each century before 1800, and then one in each decade.
_YEARS = np.array([*range(650, 1800, 100), *range(1805, 2030, 10)])


def guess(kind: Kind, row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
    """Returns the encoder's answer to a row. `pictures` has the vectors of the row's pictures, in the order shown."""
    if kind is Kind.ERA:
        descriptions = embed([f"a picture from the {era}" for era in row["options"]])
        best_option = np.argmax(descriptions @ pictures[0])
        return str(row["options"][best_option])
    if kind is Kind.EVENT:
        event = embed([row["event"]])[0]
        best_picture = np.argmax(pictures @ event)
        return str(best_picture + 1)

    years = _estimate_years(pictures, embed)
    if kind is Kind.YEAR:
        return f"{years[0]:.0f}"
    places_from_oldest = [str(index + 1) for index in np.argsort(years, kind="stable")]
    if kind is Kind.EARLIER:
        return places_from_oldest[0]
    return ",".join(places_from_oldest)


def _estimate_years(pictures: Vectors, embed: EmbedTexts) -> np.ndarray:
    """Returns a year for each picture: the mean of the three that fit best, which ties less often than the best."""
    descriptions = embed([f"a picture from the year {year}" for year in _YEARS])
    similarities = pictures @ descriptions.T
    three_best = np.argsort(similarities, axis=1)[:, -3:]
    return np.asarray(_YEARS[three_best].mean(axis=1))
