"""Recall of each form of query, on captions reworded by rule into ExpliCa's style: a name, and the past tense."""

import itertools
from contextlib import closing

import numpy as np
from spacy.tokens import Doc

from benchmarks.shared import DATA, SCRATCH, captioned_photos, figure, photo_embeddings, recall
from visual_explica.core.cache import Cache
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import write_queries
from visual_explica.recipes.explica.text.spacy_pipelines import load_pipeline

_NAMES = ["Anna", "Marco", "Priya", "Tom", "Yuki", "Omar", "Lucy", "Kwame"]
_PEOPLE = {"man", "woman", "person", "boy", "girl", "guy", "lady", "child", "kid"}
_IRREGULAR = {
    "be": "was", "have": "had", "sit": "sat", "stand": "stood", "hold": "held", "ride": "rode", "eat": "ate",
    "take": "took", "wear": "wore", "fly": "flew", "swing": "swung", "throw": "threw", "hit": "hit", "cut": "cut",
    "make": "made", "do": "did", "go": "went", "get": "got", "lie": "lay", "lay": "lay", "catch": "caught",
    "run": "ran", "feed": "fed", "sleep": "slept", "drink": "drank", "drive": "drove", "put": "put", "read": "read",
    "give": "gave", "carry": "carried", "try": "tried", "kneel": "knelt", "blow": "blew", "bend": "bent",
}  # fmt: skip


def reword(doc: Doc, name: str) -> str | None:
    """Turns "A young man is riding a horse" into "Anna rode a horse". None unless one person does something."""
    noun = next((token for token in doc if token.pos_ == "NOUN"), None)
    if noun is None or noun.lower_ not in _PEOPLE or doc[0].lower_ not in ("a", "an", "the"):
        return None
    verb = next((token for token in doc[noun.i + 1 :] if token.tag_ in ("VBG", "VBZ") and token.pos_ == "VERB"), None)
    if verb is None or any(token.lower_ == "and" for token in doc[: verb.i]):
        return None
    lemma = verb.lemma_.lower()
    between = [token.text for token in doc[noun.i + 1 : verb.i] if token.lower_ not in ("is", "that", "who")]
    rest = doc[verb.i + 1 :].text.strip(" .")
    return " ".join([name, *between, _IRREGULAR.get(lemma, lemma.removesuffix("e") + "ed"), rest]).strip() + "."


def main() -> None:
    config = ExplicaConfig()
    rows = captioned_photos()
    nlp, names = load_pipeline(config.text.pipeline), itertools.cycle(_NAMES)
    captions = [(number, row[f"caption_{n}"].strip()) for number, row in enumerate(rows) for n in range(1, 6)]
    docs = nlp.pipe(caption for _, caption in captions)
    cases = {
        text: number for (number, _), doc in zip(captions, docs, strict=True) if (text := reword(doc, next(names)))
    }

    with closing(Cache(SCRATCH / "results.sqlite")) as cache:
        embedder, photos = photo_embeddings([DATA / "photos" / row["file_name"] for row in rows], cache)
        queries = list(write_queries(cases, config.text, cache).values())
        forms = {
            "lemmatized, with [PERSON] (the paper)": [query.lemmatized for query in queries],
            'natural, with "a person" (the default)': [query.natural for query in queries],
            'natural, after "a photo of"': [f"a photo of {query.natural}" for query in queries],
        }
        vectors = {name: embedder.embed_texts(texts) for name, texts in forms.items()}
    lemmatized, natural, prefixed = vectors.values()
    vectors["mean of natural and lemmatized"] = natural + lemmatized
    vectors["mean of both natural forms"] = natural + prefixed
    wanted = np.array([cases[query.sentence] for query in queries])
    for name, embedded in vectors.items():
        figure(f"{len(wanted)} queries, {name}", recall(embedded, photos, wanted))
