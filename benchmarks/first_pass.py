"""How deep the second pass must go after CLIP's first, and whether the int8 search is exact on real vectors."""

from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.shared import DATA, OPENAI_CLIP, SCRATCH, captioned_photos, figure, photo_embeddings
from visual_explica.core.cache import Cache
from visual_explica.index.second_pass import second_pass_depth
from visual_explica.recipes.explica.pair_table import read_pairs
from visual_explica.recipes.explica.picking.automatic import calibrated_threshold
from visual_explica.recipes.explica.selection import select_pairs
from visual_explica.recipes.explica.settings import SearchConfig, TextConfig
from visual_explica.recipes.explica.text.queries import search_text, write_queries
from visual_explica.search.shards import Pass
from visual_explica.search.topk import NumpyScorer, top_k
from visual_explica.search.torch_scorers import Int8Scorer

_KEPT = 0.98
_DRAWS = 4


def real_pictures() -> list[Path]:
    """The captioned photos first."""
    others = (DATA.glob(f"{folder}/images/*") for folder in ("more-photos", "scene-text", "dated/*"))
    return [*(DATA / "photos" / row["file_name"] for row in captioned_photos()), *sorted(f for e in others for f in e)]


def explica_queries(cache: Cache, config: TextConfig) -> list[str]:
    sentences = select_pairs(read_pairs(DATA / "explica/explica.csv"), "0-399").sentences
    return [search_text(query, config) for query in write_queries(sentences, config, cache).values()]


def recall_by_depth(exact: np.ndarray, rough: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Returns the R@1 when the best 1, 2, 3 and so on by the rough scores are ordered by the exact ones."""
    in_rough_order = np.take_along_axis(exact, (-rough).argsort(axis=1), axis=1)
    best_so_far = np.maximum.accumulate(in_rough_order, axis=1)
    return (best_so_far == exact[np.arange(len(wanted)), wanted, None]).mean(axis=0)


def _depth_among(size: int, exact: np.ndarray, rough: np.ndarray, wanted: np.ndarray) -> float:
    """Returns the depth that keeps enough of the R@1, among each caption's own photo and random others."""
    rng = np.random.default_rng(0)
    curves = []
    for _ in range(_DRAWS):
        chance = rng.random(exact.shape)
        chance[np.arange(len(wanted)), wanted] = -1
        drawn = chance.argsort(axis=1)[:, :size]
        scores = (np.take_along_axis(each, drawn, axis=1) for each in (exact, rough))
        curves.append(recall_by_depth(*scores, np.zeros(len(wanted), int)))
    curve = np.mean(curves, axis=0)
    return float(np.interp(_KEPT * curve[-1], np.maximum.accumulate(curve), np.arange(1, size + 1)))


def _fit(exact: np.ndarray, rough: np.ndarray, wanted: np.ndarray) -> None:
    sizes = [exact.shape[1] // parts for parts in (16, 8, 4, 2, 1)]
    depths = [_depth_among(size, exact, rough, wanted) for size in sizes]
    exponent, intercept = np.polyfit(np.log(np.array(sizes) / 1000), np.log(depths), 1)
    found = ", ".join(f"{depth:.1f} of {size:,}" for size, depth in zip(sizes, depths, strict=True))
    figure(f"Depth for {_KEPT:.0%} of the R@1", found, f"{np.exp(intercept):.1f} * (n / 1000)^{exponent:.2f}")


def _top_ten_kept(exact: np.ndarray, rough: np.ndarray, depth: int) -> float:
    rough_ranks = (-rough).argsort(axis=1).argsort(axis=1)
    return float(np.mean(np.take_along_axis(rough_ranks, (-exact).argsort(axis=1)[:, :10], axis=1) < depth))


def _check_int8_search(queries: np.ndarray, vectors: np.ndarray) -> None:
    blocks = [(rows, vectors[rows].astype(np.float16)) for rows in np.array_split(np.arange(len(vectors)), 10)]
    with mock.patch("visual_explica.search.torch_scorers._MAX_RESCORED_SHARE", 1):  # Or so few would skip int8.
        ours, plain = (top_k(scorer(queries), len(queries), blocks, 10)[0] for scorer in (Int8Scorer, NumpyScorer))
    figure("The int8 search has float32's top 10", f"{(np.sort(ours) == np.sort(plain)).all(axis=1).sum()}/{len(ours)}")


def main() -> None:
    files = real_pictures()
    photos = captioned_photos()
    texts = {
        "fit": [row[f"caption_{number}"] for number in (2, 3) for row in photos],
        "held out": [row[f"caption_{number}"] for number in (1, 4) for row in photos],
    }
    wanted = np.tile(np.arange(len(photos)), 2)
    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        texts["sentences"] = explica_queries(cache, TextConfig())
        siglip, siglip_vectors = photo_embeddings(files, cache)
        clip, clip_vectors = photo_embeddings(files, cache, OPENAI_CLIP)
        exact = {name: siglip.embed_texts(texts[name]) @ siglip_vectors.T for name in texts}
        rough = {name: clip.embed_texts(texts[name]) @ clip_vectors.T for name in texts}
        _check_int8_search(siglip.embed_texts(texts["sentences"] + texts["fit"]), siglip_vectors)

    _fit(exact["fit"], rough["fit"], wanted)
    recalls = recall_by_depth(exact["held out"], rough["held out"], wanted)
    figure(f"R@1 of held-out captions among {len(files):,}", f"{recalls[-1]:.3f} exact, {recalls[0]:.3f} by CLIP alone")
    threshold = calibrated_threshold(siglip.config)
    has_good_hit = exact["sentences"].max(axis=1) >= threshold
    for depth in (second_pass_depth(Pass.CLIP, len(files)), SearchConfig().depth):
        proposed = (-rough["sentences"]).argsort(axis=1)[:, :depth]
        best = np.take_along_axis(exact["sentences"], proposed, axis=1).max(axis=1)
        figure(
            f"At a depth of {depth}",
            f"R@1 {recalls[depth - 1]:.3f}, which is {recalls[depth - 1] / recalls[-1]:.1%} of exact",
            f"ExpliCa's sentences get {_top_ten_kept(exact['sentences'], rough['sentences'], depth):.0%} of the top 10",
            f"{np.sum(best >= threshold)} have a good hit, of {has_good_hit.sum()} that could",
        )
