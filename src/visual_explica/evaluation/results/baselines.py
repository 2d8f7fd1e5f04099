"""Baselines that need no language model, and so no API key."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import ValidationError

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import sha256
from visual_explica.core.progress import track
from visual_explica.core.settings import EncoderConfig
from visual_explica.evaluation.fit_tasks import lacks_ratings
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.reading.vocabulary import words_of
from visual_explica.evaluation.results.folder import Results, Run
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task, View
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row

if TYPE_CHECKING:
    from visual_explica.search.embedder import Embedder

log = logging.getLogger(__name__)

TEXT_ONLY = "naive Bayes on the text"
ZERO_SHOT = "encoder, zero-shot"
MEANINGS = {
    "chance": "A guess among the options.",
    "majority": "Always the answer that is most often right.",
    "category": "The answer that is most often right in the item's category.",
    TEXT_ONLY: "A naive Bayes classifier on the words of the question, with no picture, cross-validated in five folds.",
    ZERO_SHOT: "The build's encoder, comparing the pictures with a short description of each answer.",
}

_FOLDS = 5


def text_only_run(task: Task, rows: Sequence[Row]) -> Run | None:
    """Returns the cross-validated answers of a naive Bayes classifier that sees only the words of each question.

    Returns None if the task has no right answers, if its questions all say the same, or if it has fewer groups of rows
    than there are folds.
    """
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.model_selection import GroupKFold
    from sklearn.naive_bayes import MultinomialNB

    groups = list(map(str, task.table.groups(rows)))
    if not task.target or len(set(groups)) < _FOLDS:
        return None
    questions = [task.ask(row, True) for row in rows]
    # A shuffled list of the same options, or another number of pictures, is no text to learn from.
    option_sets = {frozenset(question.options) for question in questions}
    lists_other_options = task.vocabulary(()).kind == "option" and len(option_sets) > 1
    if not task.texts and not lists_other_options:
        return None
    labels = np.array([task.target(row) for row in rows])
    features = DictVectorizer().fit_transform([_word_features(question.text) for question in questions])

    replies = []
    folds = GroupKFold(_FOLDS, shuffle=True, random_state=0)
    for train, test in folds.split(features, groups=groups):
        classifier = MultinomialNB().fit(features[train], labels[train])
        for index, log_probs in zip(test, classifier.predict_joint_log_proba(features[test]), strict=True):
            log_probs_by_label = dict(zip(classifier.classes_, log_probs, strict=True))
            replies.append(Reply(rows[index]["key"], _likeliest(questions[index].options, log_probs_by_label)))
    return Run(task=task.name, model=TEXT_ONLY, kind="baseline", replies=replies)


def _word_features(text: str) -> dict[str, int]:
    """Returns a feature for each word with its line number, so that what is said first differs from what is second."""
    features = {}
    for line_number, line in enumerate(text.splitlines()):
        for word in words_of(line).split():
            features[f"{line_number} {word}"] = 1
    return features


def _likeliest(options: Sequence[str], log_probs_by_label: Mapping[str, float]) -> str:
    """Returns the likeliest option, or the likeliest label from training if the question has no options."""
    candidates = options or list(log_probs_by_label)
    return str(max(candidates, key=lambda candidate: log_probs_by_label.get(candidate, -np.inf)))


def add_zero_shot_runs(results: Results, tasks: Sequence[Task], store: Cache) -> None:
    """Adds a run by the release's search encoder to each task that allows one and lacks it.

    If the encoder cannot be used here, it logs a warning, and the results do without.
    """
    from visual_explica.search.embedder import Embedder

    tasks_with_baseline = {run.task for run in results.runs() if run.kind == "baseline"}
    try:
        settings = results.manifest.config.get("encoder", {}) | {"device": "auto", "first_pass": "exact"}
        embedder = Embedder(EncoderConfig.model_validate(settings), results.folder, store)
        encoder = _CachedEncoder(embedder)
        for task in tasks:
            if not task.zero_shot or task.name in tasks_with_baseline:
                continue
            rows = results.rows(task)
            if lacks_ratings(task, rows):
                continue
            pictures_by_key = PictureFiles(results.release).write(task, rows, View.SEPARATE)
            replies = []
            for row in track(rows, f"Zero-shot {task.name}"):
                vectors = np.stack([encoder.embed_picture(path) for path in pictures_by_key[row["key"]]])
                replies.append(Reply(row["key"], task.zero_shot(row, vectors, encoder.embed_texts)))
            results.add(task, Run(task=task.name, model=ZERO_SHOT, kind="baseline", source="encoder", replies=replies))
    except (ExplainedError, ValidationError) as error:
        log.warning("There is no zero-shot baseline, since the release's encoder cannot be used here. %s", error)


class _CachedEncoder:
    """Embeds each picture file and each list of texts only once, since rows and tasks share them."""

    def __init__(self, embedder: "Embedder") -> None:
        self._embedder = embedder
        self._picture_vectors: dict[Path, Vectors] = {}
        self._text_vectors: dict[tuple[str, ...], Vectors] = {}

    def embed_picture(self, path: Path) -> Vectors:
        """Returns the vector of the picture in this file."""
        if path not in self._picture_vectors:
            data = path.read_bytes()
            picture_hash = sha256(data)
            vectors_by_hash = self._embedder.embed_pictures([picture_hash], lambda _: data)
            self._picture_vectors[path] = vectors_by_hash[picture_hash]
        return self._picture_vectors[path]

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Returns a vector for each text."""
        key = tuple(texts)
        if key not in self._text_vectors:
            self._text_vectors[key] = self._embedder.embed_texts(key)
        return self._text_vectors[key]
