import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visual_explica.search.topk import NumpyScorer, TorchScorer, top_k


@pytest.mark.parametrize("scorer", [NumpyScorer, lambda queries: TorchScorer(queries, "cpu")], ids=["numpy", "torch"])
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
