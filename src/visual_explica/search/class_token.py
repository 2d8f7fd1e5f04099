"""CLIP's vector comes from its class token alone, so its last layer need not work on the other tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

# Sums in another order differ by less, and a model that pools all its tokens by far more.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class _Layer:
    """The parts of a layer that normalises first, as CLIP's do in every library."""

    heads: int
    queries_keys_values: Callable[[Tensor], Sequence[Tensor]]
    project: Callable[[Tensor], Tensor]
    feed_forward: Callable[[Tensor], Tensor]


@contextmanager
def class_token_only(encoder: "Encoder") -> Iterator[None]:
    """Leaves that work out meanwhile, if the vector stays the same. The model then takes one picture at a time."""
    size = encoder.preprocessing
    noise = [torch.randn(3, size.height, size.width, generator=torch.Generator().manual_seed(0)).numpy()]
    expected = encoder.embed_pixels(noise)
    with ExitStack() as shortened:
        is_same = False
        with suppress(RuntimeError, ValueError, AttributeError):  # It is a model of another kind.
            shortened.enter_context(_layers_shortened(encoder.model))
            is_same = abs(encoder.embed_pixels(noise) - expected).max() < _ROUNDING
        if not is_same:
            shortened.close()
        yield


@contextmanager
def _layers_shortened(model: nn.Module) -> Iterator[None]:
    """Has one module stand in for all the layers meanwhile. Raises ValueError for a model of an unknown kind."""
    modules = dict(model.named_modules())
    path = next((path for path in _LAYERS if path in modules), None)
    if not path:
        raise ValueError("it is no vision transformer")
    layers: Any = modules[path]
    model.set_submodule(path, nn.Sequential(_ShortenedLayers(layers, _LAYERS[path])).eval())
    try:
        yield
    finally:
        model.set_submodule(path, layers)


class _ShortenedLayers(nn.Module):
    """Stands in for all the layers, and returns only the first token."""

    def __init__(self, layers: nn.ModuleList, read_layer: Callable[[Any], _Layer]) -> None:
        super().__init__()
        self.layers = layers
        self._read_layer = read_layer

    def forward(self, tokens: Tensor, *_masks: object, **_options: object) -> Tensor:
        count, width = map(int, tokens.shape[1:])
        for number, layer in enumerate(map(self._read_layer, self.layers), 1):
            parts = layer.queries_keys_values(tokens)
            queries, keys, values = (part.reshape(count, layer.heads, -1).transpose(0, 1) for part in parts)
            if number == len(self.layers):
                queries = queries[:, :1]
                tokens = tokens[:, :1]
            weights = queries @ keys.transpose(1, 2) * (width / layer.heads) ** -0.5
            tokens = tokens + layer.project((weights.softmax(-1) @ values).transpose(0, 1).reshape(1, -1, width))
            tokens = tokens + layer.feed_forward(tokens)
        return tokens


def _of_transformers(layer: Any) -> _Layer:
    attention = layer.self_attn

    def queries_keys_values(tokens: Tensor) -> list[Tensor]:
        normed = layer.layer_norm1(tokens)
        return [project(normed) for project in (attention.q_proj, attention.k_proj, attention.v_proj)]

    return _Layer(
        attention.num_heads, queries_keys_values, attention.out_proj, lambda x: layer.mlp(layer.layer_norm2(x))
    )


def _of_open_clip(layer: Any) -> _Layer:
    attention = layer.attn
    return _Layer(
        attention.num_heads,
        lambda x: linear(layer.ln_1(x), attention.in_proj_weight, attention.in_proj_bias).chunk(3, -1),
        lambda x: layer.ls_1(attention.out_proj(x)),
        lambda x: layer.ls_2(layer.mlp(layer.ln_2(x))),
    )


# Where each library keeps an image tower's layers.
_LAYERS = {"vision_model.encoder.layers": _of_transformers, "visual.transformer.resblocks": _of_open_clip}
