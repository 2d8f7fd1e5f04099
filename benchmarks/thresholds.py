"""Fits each encoder's threshold for drafts to people's ratings, on half of the photos, and reports on the other half.

The ratings are those of Crisscrossed Captions (Parekh et al. 2020), from 0 to 5.
"""

from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.first_pass import explica_queries, real_pictures
from benchmarks.shared import DATA, OPENAI_CLIP, SCRATCH, figure, photo_embeddings
from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.settings import EncoderConfig
from visual_explica.recipes.explica.picking.automatic import calibrated_threshold
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.queries import search_text, write_queries

_GOOD_RATING = 4
_THRESHOLDS = np.arange(0, 0.4, 0.005).round(3)


def _scores(ratings: pd.DataFrame, encoder: EncoderConfig, text: TextConfig, cache: Cache) -> np.ndarray:
    files = [(DATA / "fit-ratings" / name).resolve() for name in ratings.file_name]
    embedder, photos = photo_embeddings(files, cache, encoder)
    queries = write_queries(ratings.sentence, text, cache)
    texts = embedder.embed_texts([search_text(queries[sentence], text) for sentence in ratings.sentence])
    return (photos * texts).sum(axis=1)


def _best_threshold(ratings: pd.DataFrame) -> float:
    """Returns the lowest threshold over which another photo's caption is more likely good than poor.

    A search mostly meets photos for which the sentence was not written, so only those pairs count.
    """
    others = ratings[~ratings.own_caption]
    return float(next(one for one in _THRESHOLDS if others.is_good[others.score >= one].mean() > 0.5))


def _describe(ratings: pd.DataFrame, threshold: float) -> str:
    kept = ratings[ratings.score >= threshold]
    others = kept[~kept.own_caption]
    return (
        f"precision {kept.is_good.mean():.0%} of {len(kept)}, "
        f"among other photos' captions {others.is_good.mean():.0%} of {len(others)}, "
        f"good pairs kept {kept.is_good.sum() / ratings.is_good.sum():.0%}"
    )


def main() -> None:
    ratings = pd.read_csv(DATA / "fit-ratings/ratings.csv")
    ratings["is_good"] = ratings.rating >= _GOOD_RATING
    is_held_out = np.array([int(digest(Path(name).name), 16) % 2 == 1 for name in ratings.file_name])
    setups = {
        "SigLIP, natural queries": (EncoderConfig(), TextConfig()),
        "CLIP in float32, lemmatised queries": (
            OPENAI_CLIP.model_copy(update={"precision": "float32"}),
            TextConfig(query="lemmatized"),
        ),
        "CLIP in int8, natural queries": (OPENAI_CLIP, TextConfig()),
    }
    figure("Held out, with no threshold", _describe(ratings[is_held_out].assign(score=0), 0))
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        for name, (encoder, text) in setups.items():
            scored = ratings.assign(score=_scores(ratings, encoder, text, cache))
            fitted = _best_threshold(scored[~is_held_out])
            in_int8 = encoder.model_copy(update={"precision": "auto"})
            embedder, pictures = photo_embeddings(real_pictures(), cache, in_int8)
            best_hits = (embedder.embed_texts(explica_queries(cache, text)) @ pictures.T).max(axis=1)
            lines = [
                f"at {threshold}: {_describe(scored[is_held_out], threshold)}; "
                f"{np.mean(best_hits >= threshold):.0%} of ExpliCa's sentences have a hit"
                for threshold in dict.fromkeys([fitted, calibrated_threshold(encoder)])
            ]
            figure(name, f"the fit gives {fitted}", *lines)
