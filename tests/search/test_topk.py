import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visual_explica.search import torch_scorers
from visual_explica.search.topk import NumpyScorer, top_k
from visual_explica.search.torch_scorers import Float32Scorer, Int8Scorer

every_scorer = pytest.mark.parametrize(
    "scorer", [NumpyScorer, lambda queries: Float32Scorer(queries, "cpu"), Int8Scorer], ids=["numpy", "torch", "int8"]
)


@pytest.fixture(autouse=True, scope="module")
def always_rescore():
    """Blocks this small would otherwise all go to the int8 scorer's fallback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_scorers, "_MAX_RESCORED_SHARE", 0.9)
        yield


@every_scorer
@settings(derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), sizes=st.lists(st.integers(1, 40), max_size=6), k=st.integers(1, 30))
def test_it_equals_brute_force_ties_included(scorer, seed, sizes, k):
    rng = np.random.default_rng(seed)
    queries = rng.integers(-2, 3, (5, 4)).astype(np.float32)
    vectors = rng.integers(-2, 3, (sum(sizes), 4)).astype(np.float16)
    blocks = [(rows, vectors[rows]) for rows in np.split(np.arange(len(vectors)), np.cumsum(sizes)[:-1]) if len(rows)]
    positions, scores = top_k(scorer(queries), len(queries), blocks, k)

    exact = queries @ vectors.astype(np.float32).T
    best = np.argsort(-exact, axis=1, kind="stable")[:, :k]
    assert positions[:, : best.shape[1]].tolist() == best.tolist()
    assert scores[:, : best.shape[1]].tolist() == np.take_along_axis(exact, best, 1).tolist()
    assert (positions[:, best.shape[1] :] == -1).all()


@every_scorer
@pytest.mark.parametrize("seed", range(5))
def test_it_ranks_scores_closer_than_an_int8_step_beside_outliers_and_a_broken_row(scorer, seed):
    rng = np.random.default_rng(seed)
    queries = rng.normal(0, 0.1, (20, 64)).astype(np.float32)
    vectors = rng.normal(0, 0.002, (4000, 64)).astype(np.float16)
    queries[:, 0] = vectors[:, 0] = 0.6
    vectors[rng.integers(0, 4000, 8), rng.integers(1, 64, 8)] = 0.5
    vectors[3000] = np.nan
    blocks = [(rows, vectors[rows]) for rows in np.split(np.arange(4000), 8)]
    positions, scores = top_k(scorer(queries), 20, blocks, 10)

    exact = np.nan_to_num(queries.astype(float) @ vectors.astype(float).T)
    assert np.take_along_axis(exact, positions, 1) == pytest.approx(-np.sort(-exact)[:, :10], abs=1e-6)
    assert scores == pytest.approx(np.take_along_axis(exact, positions, 1), abs=1e-6)
