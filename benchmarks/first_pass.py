"""How deep a second pass must go to find the exact top 10, and whether the int8 search is exact on real vectors."""

from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.shared import DATA, SCRATCH, captioned_photos, figure, photo_embeddings, recall
from visual_explica.core.cache import Cache
from visual_explica.index.second_pass import second_pass_depth
from visual_explica.recipes.explica.pair_table import read_pairs
from visual_explica.recipes.explica.selection import select_pairs
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.queries import write_queries
from visual_explica.search.topk import NumpyScorer, top_k
from visual_explica.search.torch_scorers import Int8Scorer


def real_pictures() -> list[Path]:
    """The captioned photos first."""
    others = (DATA.glob(f"{folder}/images/*") for folder in ("more-photos", "scene-text", "dated/*"))
    return [*(DATA / "photos" / row["file_name"] for row in captioned_photos()), *sorted(f for e in others for f in e)]


def explica_queries(cache: Cache) -> list[str]:
    sentences = select_pairs(read_pairs(DATA / "explica/explica.csv"), "0-399").sentences
    return [each.natural for each in write_queries(sentences, TextConfig(), cache).values()]


def merged_ranks(queries: np.ndarray, exact: np.ndarray, merged: np.ndarray) -> np.ndarray:
    """Of each query's exact top 10, from 1."""
    ranks = (-queries @ merged.T).argsort(axis=1).argsort(axis=1) + 1
    return np.take_along_axis(ranks, (-queries @ exact.T).argsort(axis=1)[:, :10], axis=1)


def _fit(queries: np.ndarray, exact: np.ndarray, merged: np.ndarray) -> None:
    rng, sizes = np.random.default_rng(0), [len(exact) // parts for parts in (16, 8, 4, 2, 1)]
    draws = [[rng.choice(len(exact), size, replace=False) for _ in range(8)] for size in sizes]
    depths = [np.quantile([merged_ranks(queries, exact[at], merged[at]) for at in each], 0.985) for each in draws]
    exponent, intercept = np.polyfit(np.log(np.array(sizes) / 1000), np.log(depths), 1)
    found = ", ".join(f"{depth:.0f} of {size:,}" for size, depth in zip(sizes, depths, strict=True))
    figure("Depth for 98.5%, on the even sentences", found, f"{np.exp(intercept):.0f} * (n / 1000)^{exponent:.2f}")


def _check_int8_search(queries: np.ndarray, vectors: np.ndarray) -> None:
    blocks = [(rows, vectors[rows].astype(np.float16)) for rows in np.array_split(np.arange(len(vectors)), 10)]
    with mock.patch("visual_explica.search.torch_scorers._MAX_RESCORED_SHARE", 1):  # Or so few would skip int8.
        ours, plain = (top_k(scorer(queries), len(queries), blocks, 10)[0] for scorer in (Int8Scorer, NumpyScorer))
    figure("The int8 search has float32's top 10", f"{(np.sort(ours) == np.sort(plain)).all(axis=1).sum()}/{len(ours)}")


def main() -> None:
    files, captions = real_pictures(), [row["caption_2"] for row in captioned_photos()]
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        (embedder, exact), (_, merged) = (photo_embeddings(files, cache, kind) for kind in ("auto", "merged"))
        sentences, captioned = embedder.embed_texts(explica_queries(cache)), embedder.embed_texts(captions)
    _fit(sentences[::2], exact, merged)
    depth = second_pass_depth(len(files))
    for name, queries in (("the odd sentences", sentences[1::2]), ("second captions", captioned)):
        kept = np.mean(merged_ranks(queries, exact, merged) <= depth)
        figure(f"The exact top 10 of {len(files):,} pictures within {depth}, on {name}", f"{kept:.1%}")
    figure("Second captions, merged alone", recall(captioned, merged[: len(captions)], np.arange(len(captions))))
    best = [(sentences @ each.T).max(axis=1) for each in (exact, merged)]
    figure("Sentences with a hit of 0.09", "{} exact, {} merged".format(*((each >= 0.09).sum() for each in best)))
    _check_int8_search(np.vstack([sentences, captioned]), exact)
