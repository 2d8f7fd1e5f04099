"""A small judge against the encoder, on captions that differ in one relation.

BENCH_JUDGE names the model, and BENCH_JUDGED_ITEMS limits the items.
"""

import csv
import os
from contextlib import closing

import numpy as np
from scipy.stats import binomtest

from benchmarks.shared import DATA, SCRATCH, figure, photo_embeddings
from visual_explica.core.cache import Cache
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.recipes.explica.steps.judging import judges_question

JUDGE = os.environ.get("BENCH_JUDGE", "transformers/HuggingFaceTB/SmolVLM-500M-Instruct")


def main() -> None:
    with (DATA / "relations/replace_rel.csv").open(encoding="utf-8") as file:
        items = list(csv.DictReader(file))[: int(os.environ.get("BENCH_JUDGED_ITEMS", "1000"))]
    files = [DATA / "relations" / item["file_name"] for item in items]
    captions = [(item["true"], item["false"]) for item in items]
    with closing(Cache(SCRATCH / "cache.sqlite")) as cache:
        embedder, vectors = photo_embeddings(files, cache)
        texts = embedder.embed_texts([caption for both in captions for caption in both]).reshape(len(items), 2, -1)
        cosines = np.einsum("icd,id->ic", texts, vectors)
        questions = [
            [judges_question(caption, item["file_name"]) for caption in both]
            for item, both in zip(items, captions, strict=True)
        ]
        judge = AskedModel(JUDGE, cache, lambda name: (DATA / "relations" / name).read_bytes())
        answers = judge.ask([question for both in questions for question in both], "Judging")
    scores = np.array([[answers[question].agreement for question in both] for both in questions])

    by_encoder, by_judge = cosines[:, 0] > cosines[:, 1], scores[:, 0] > scores[:, 1]
    p = binomtest(int((by_judge & ~by_encoder).sum()), max(1, int((by_judge != by_encoder).sum()))).pvalue
    yes_to_true, yes_to_false = np.mean(scores >= 0.5, axis=0)
    figure(
        f"Prefers the true caption, of {len(items)}",
        f"the encoder {by_encoder.sum()}, {JUDGE} {by_judge.sum()} (McNemar's exact p = {p:.2f})",
        f"It says yes to {yes_to_true:.0%} of the true captions, and {yes_to_false:.0%} of the false.",
    )
