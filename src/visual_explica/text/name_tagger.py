"""A transformers token classifier, which knows far more names than spaCy's own pipelines."""

from collections.abc import Sequence

from visual_explica.core.models import choose_device, loading
from visual_explica.core.progress import track
from visual_explica.text.names import Tag

_BATCH = 32


def tag_names(sentences: Sequence[str], model: str) -> list[list[Tag]]:
    from transformers import pipeline

    device = choose_device("auto")
    with loading(model):
        tagger = pipeline("token-classification", model=model, aggregation_strategy="first", device=device)
    return [
        [
            Tag(found["start"], found["end"], found["entity_group"] in ("PER", "PERSON"), float(found["score"]))
            for found in entities
        ]
        for start in track(range(0, len(sentences), _BATCH), "Finding names (batches)")
        for entities in tagger(list(sentences[start : start + _BATCH]), batch_size=_BATCH)
    ]
