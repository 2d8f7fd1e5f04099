"""How an image-text encoder answers the tasks. The descriptions were written once, and not tuned."""

import numpy as np

from visual_explica.evaluation.tasks import EmbedTexts
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.tables import Row

_YEARS = np.array([*range(650, 1800, 100), *range(1805, 2030, 10)])


def guess(kind: Kind, row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
    if kind is Kind.ERA:
        return str(
            row["options"][np.argmax(embed([f"a picture from the {era}" for era in row["options"]]) @ pictures[0])]
        )
    if kind is Kind.EVENT:
        return str(np.argmax(pictures @ embed([row["event"]])[0]) + 1)
    fits = pictures @ embed([f"a picture from the year {year}" for year in _YEARS]).T
    # The mean of the three best tells more pictures apart than the best alone.
    years = _YEARS[np.argsort(fits, axis=1)[:, -3:]].mean(axis=1)
    places = [str(place + 1) for place in np.argsort(years, kind="stable")]
    return {Kind.YEAR: f"{years[0]:.0f}", Kind.EARLIER: places[0]}.get(kind) or ",".join(places)
