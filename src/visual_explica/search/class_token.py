"""CLIP's vector comes from its class token alone, so its last layer need not work on the other tokens."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from visual_explica.search.layers import ReadParts, layers_replaced

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

# Sums in another order differ by less, and a model that pools all its tokens by far more.
_ROUNDING = 1e-4


@contextmanager
def class_token_only(encoder: "Encoder") -> Iterator[None]:
    """Leaves that work out meanwhile, if the vector stays the same. The model then takes one picture at a time."""
    size = encoder.preprocessing
    noise = [torch.randn(3, size.height, size.width, generator=torch.Generator().manual_seed(0)).numpy()]
    expected = encoder.embed_pixels(noise)
    with ExitStack() as shortened:
        is_same = False
        with suppress(RuntimeError, ValueError, AttributeError):  # It is a model of another kind.
            shortened.enter_context(layers_replaced(encoder.model, _ShortenedLayers))
            is_same = abs(encoder.embed_pixels(noise) - expected).max() < _ROUNDING
        if not is_same:
            shortened.close()
        yield


class _ShortenedLayers(nn.Module):
    """Stands in for all the layers, and returns only the first token."""

    def __init__(self, layers: nn.ModuleList, parts: ReadParts) -> None:
        super().__init__()
        self.layers = layers
        self._parts = parts

    def forward(self, tokens: Tensor, *_masks: object, **_options: object) -> Tensor:
        count, width = map(int, tokens.shape[1:])
        for number, layer in enumerate(map(self._parts, self.layers), 1):
            split = (each.reshape(count, layer.heads, -1).transpose(0, 1) for each in layer.queries_keys_values(tokens))
            queries, keys, values = split
            if number == len(self.layers):
                queries = queries[:, :1]
                tokens = tokens[:, :1]
            weights = queries @ keys.transpose(1, 2) * (width / layer.heads) ** -0.5
            tokens = tokens + layer.project((weights.softmax(-1) @ values).transpose(0, 1).reshape(1, -1, width))
            tokens = tokens + layer.feed_forward(tokens)
        return tokens
