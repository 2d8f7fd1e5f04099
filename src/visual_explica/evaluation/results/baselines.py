"""What can be scored with no language model, and so with no key."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from visual_explica.core.cache import Cache
from visual_explica.core.errors import ExplainedError
from visual_explica.core.files import sha256
from visual_explica.core.progress import track
from visual_explica.core.settings import EncoderConfig
from visual_explica.evaluation.items import PictureFiles
from visual_explica.evaluation.reading import words_of
from visual_explica.evaluation.results.folder import Results, Run
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Task, View
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row

log = logging.getLogger(__name__)

TEXT_ONLY, ZERO_SHOT = "text only", "encoder, zero-shot"
MEANINGS = {
    "chance": "A guess among the options.",
    "majority": "Always the answer that is most often right.",
    "category": "The answer that is most often right in the item's category.",
    TEXT_ONLY: "A naive Bayes classifier on the words of the question, with no picture, cross-validated in five folds.",
    ZERO_SHOT: "The encoder that searched the corpus, comparing the pictures with a short description of each answer.",
}

_FOLDS = 5


def text_only_run(task: Task, rows: Sequence[Row]) -> Run | None:
    """A word counts together with its line, so that what is said first differs from what is said second."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.model_selection import GroupKFold
    from sklearn.naive_bayes import MultinomialNB

    groups = [str(row[task.table.group]) for row in rows]
    if not task.target or len(set(groups)) < _FOLDS:
        return None
    questions, labels = [task.ask(row, True) for row in rows], np.array([task.target(row) for row in rows])
    words = [
        {f"{number} {word}": 1 for number, line in enumerate(each.text.splitlines()) for word in words_of(line).split()}
        for each in questions
    ]
    features, replies = DictVectorizer().fit_transform(words), []
    for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=0).split(features, groups=groups):
        model = MultinomialNB().fit(features[train], labels[train])
        for at, scores in zip(test, model.predict_joint_log_proba(features[test]), strict=True):
            known = dict(zip(model.classes_, scores, strict=True))
            best = max(questions[at].options or known, key=lambda option: known.get(option, -np.inf))
            replies.append(Reply(rows[at]["key"], str(best)))
    return Run(task=task.name, model=TEXT_ONLY, kind="baseline", replies=replies)


def add_zero_shot_runs(results: Results, tasks: Sequence[Task], store: Cache) -> None:
    """For the tasks that lack one. The results do without if the release's encoder cannot be had."""
    from visual_explica.search.embedder import Embedder

    done = {run.task for run in results.runs() if run.kind == "baseline"}
    due = [each for each in tasks if each.zero_shot and each.name not in done]
    try:
        settings = EncoderConfig.model_validate(results.manifest.config.get("encoder", {}))
        embedder = Embedder(settings.model_copy(update={"device": "auto"}), results.folder, store)
        embed_texts = cache(lambda *texts: embedder.embed_texts(texts))

        @cache
        def vector(path: Path) -> Vectors:
            return embedder.embed_pictures([name := sha256(data := path.read_bytes())], lambda _: data)[name]

        for task in due:
            rows = results.rows(task)
            files, replies = PictureFiles(results.release).write(task, rows, View.SEPARATE), []
            for row in track(rows, f"Zero-shot {task.name}"):
                if task.zero_shot:
                    pictures = np.stack([vector(path) for path in files[row["key"]]])
                    replies.append(Reply(row["key"], task.zero_shot(row, pictures, lambda texts: embed_texts(*texts))))
            results.add(task, Run(task=task.name, model=ZERO_SHOT, kind="baseline", source="encoder", replies=replies))
    except (ExplainedError, ValidationError) as error:
        log.warning("There is no zero-shot baseline, since the release's encoder cannot be used here. %s", error)
