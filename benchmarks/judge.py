"""A small judge against the encoder: on ExpliCa's candidates, and on captions that differ in one relation.

BENCH_JUDGE names the model, and BENCH_JUDGED_ITEMS limits the captions. judged_candidates.csv has the best hits of a
draft for the first sentence of some of ExpliCa's rows. They were model-labelled, shuffled, before any judge ran.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks.shared import DATA, SCRATCH, figure, photo_embeddings
from visual_explica.core.cache import Cache
from visual_explica.core.resampling import percentile_interval
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.judging import judges_question
from visual_explica.recipes.explica.text.queries import event_of, write_queries
from visual_explica.workspace.store import Store

JUDGE = os.environ.get("BENCH_JUDGE", "transformers/HuggingFaceTB/SmolVLM-500M-Instruct")


def _scores(texts: Sequence[str], files: Sequence[str], cache: Cache) -> tuple[np.ndarray, np.ndarray]:
    """Returns the encoder's and the judge's score for each text with its file."""
    embedder, vectors = photo_embeddings([DATA / name for name in files], cache)
    cosines = np.einsum("id,id->i", embedder.embed_texts(texts), vectors)
    questions = [judges_question(text, name) for text, name in zip(texts, files, strict=True)]
    judge = AskedModel(JUDGE, "BENCH_JUDGE", Store(SCRATCH / "judge.sqlite"), lambda name: (DATA / name).read_bytes())
    answers = judge.ask(questions, "Judging")
    return cosines, np.array([answers[question].agreement for question in questions])


def candidates(cache: Cache) -> None:
    labelled = pd.read_csv(Path(__file__).with_name("judged_candidates.csv"))
    sentences = pd.read_csv(DATA / "explica/explica.csv").Sentence_A.str.strip()[labelled.explica_row].tolist()
    queries = write_queries(sorted(set(sentences)), ExplicaConfig().text, cache)
    events = [event_of(queries[sentence]) for sentence in sentences]
    labelled["encoder"], labelled["judge"] = _scores(events, labelled.file_name.tolist(), cache)

    def areas(rows: pd.DataFrame) -> np.ndarray:
        return np.array([roc_auc_score(rows.shows_event, rows[scorer]) for scorer in ("encoder", "judge")])

    groups = [rows for _, rows in labelled.groupby("explica_row")]
    draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    gains = np.diff([areas(pd.concat(groups[number] for number in draw)) for draw in draws])
    mixed = [rows for rows in groups if rows.shows_event.nunique() == 2]
    first = {name: int(sum(rows.shows_event[rows[name].idxmax()] for rows in mixed)) for name in ("encoder", "judge")}
    yes_to_unfit, yes_to_fit = (labelled.judge >= 0.5).groupby(labelled.shows_event).mean()
    figure(
        f"{len(labelled)} candidates of {len(groups)} sentences, of which {labelled.shows_event.sum()} show the event",
        "the area under the ROC curve is {:.2f} for the encoder, and {:.2f} for the judge".format(*areas(labelled)),
        "The gain's 95% interval, from resampling sentences: {:.2f} to {:.2f}".format(*percentile_interval(gains)),
        f"A fitting picture comes first, in the {len(mixed)} sentences with both kinds: {first}",
        f"It says yes to {yes_to_fit:.0%} of the fitting pictures, and {yes_to_unfit:.0%} of the others.",
    )


def relations(cache: Cache) -> None:
    items = pd.read_csv(DATA / "relations/replace_rel.csv")[: int(os.environ.get("BENCH_JUDGED_ITEMS", "1000"))]
    captions = items[["true", "false"]].to_numpy().ravel().tolist()
    files = [f"relations/{name}" for name in items.file_name.repeat(2)]
    cosines, scores = (values.reshape(-1, 2) for values in _scores(captions, files, cache))

    by_encoder, by_judge = cosines[:, 0] > cosines[:, 1], scores[:, 0] > scores[:, 1]
    p = binomtest(int((by_judge & ~by_encoder).sum()), max(1, int((by_judge != by_encoder).sum()))).pvalue
    yes_to_true, yes_to_false = np.mean(scores >= 0.5, axis=0)
    figure(
        f"Prefers the true caption, of {len(items)}",
        f"the encoder {by_encoder.sum()}, {JUDGE} {by_judge.sum()} (McNemar's exact p = {p:.2f})",
        f"It says yes to {yes_to_true:.0%} of the true captions, and {yes_to_false:.0%} of the false.",
    )


def main() -> None:
    with closing(Cache(SCRATCH / "cache.sqlite")) as cache:
        candidates(cache)
        relations(cache)
