"""Reorders the captions that words have found by their meaning, which wins back synonyms before anything is fetched."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from visual_explica.core.kept_models import kept_model
from visual_explica.core.models import loading
from visual_explica.pictures.records import Vectors

_BATCH_SIZE = 32
# A long caption says first what its picture shows.
_MAX_TOKENS = 48


class CaptionOrder:
    """`model` is a sentence encoder that averages its tokens. With "", the captions keep their order."""

    def __init__(self, model: str) -> None:
        self._name = model

    def best_first(self, query: str, captions: Sequence[str]) -> list[int]:
        """Returns the captions' positions, from the nearest in meaning to the furthest."""
        if not self._name or not captions:
            return list(range(len(captions)))
        vectors = self.embed([query, *captions])
        return [int(position) for position in np.argsort(-(vectors[1:] @ vectors[0]), kind="stable")]

    def embed(self, texts: Sequence[str]) -> Vectors:
        import torch

        tokenizer, model = self._loaded
        # Texts of like length go together, so that little is spent on padding.
        by_length = sorted(range(len(texts)), key=lambda position: len(texts[position]))
        vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
        for start in range(0, len(texts), _BATCH_SIZE):
            positions = by_length[start : start + _BATCH_SIZE]
            batch = [texts[position] for position in positions]
            inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
            with torch.inference_mode():
                tokens = model(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(-1)
            vectors[positions] = torch.nn.functional.normalize(tokens.sum(dim=1)).numpy()
        return vectors

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return kept_model(("caption model", self._name), self._load)

    def _load(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer

        with loading(self._name):
            return AutoTokenizer.from_pretrained(self._name), AutoModel.from_pretrained(self._name).eval()
