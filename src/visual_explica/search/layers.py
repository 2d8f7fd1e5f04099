"""Finds an image tower's layers in any library, so that an export can compute them in a cheaper way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import linear


@dataclass(frozen=True)
class LayerParts:
    """A layer that normalises first, as CLIP's and SigLIP's do in every library."""

    heads: int
    queries_keys_values: Callable[[Tensor], Sequence[Tensor]]
    project: Callable[[Tensor], Tensor]
    feed_forward: Callable[[Tensor], Tensor]


def _of_transformers(layer: Any) -> LayerParts:
    attention = layer.self_attn

    def queries_keys_values(tokens: Tensor) -> list[Tensor]:
        normed = layer.layer_norm1(tokens)
        return [each(normed) for each in (attention.q_proj, attention.k_proj, attention.v_proj)]

    return LayerParts(
        attention.num_heads, queries_keys_values, attention.out_proj, lambda x: layer.mlp(layer.layer_norm2(x))
    )


def _of_open_clip(layer: Any) -> LayerParts:
    attention = layer.attn
    return LayerParts(
        attention.num_heads,
        lambda x: linear(layer.ln_1(x), attention.in_proj_weight, attention.in_proj_bias).chunk(3, -1),
        lambda x: layer.ls_1(attention.out_proj(x)),
        lambda x: layer.ls_2(layer.mlp(layer.ln_2(x))),
    )


def _of_timm(layer: Any) -> LayerParts:
    return LayerParts(
        layer.attn.num_heads,
        lambda x: layer.attn.qkv(layer.norm1(x)).chunk(3, -1),
        lambda x: layer.ls1(layer.attn.proj(x)),
        lambda x: layer.ls2(layer.mlp(layer.norm2(x))),
    )


# Where each library keeps an image tower's layers.
_LAYERS = {
    "vision_model.encoder.layers": _of_transformers,
    "visual.transformer.resblocks": _of_open_clip,
    "visual.trunk.blocks": _of_timm,
}


ReadParts = Callable[[Any], LayerParts]


@contextmanager
def layers_replaced(model: nn.Module, stand_in: Callable[[nn.ModuleList, ReadParts], nn.Module]) -> Iterator[None]:
    """Has one module stand in for all the layers meanwhile. Raises ValueError for a model of an unknown kind."""
    modules = dict(model.named_modules())
    path = next((each for each in _LAYERS if each in modules), None)
    if not path:
        raise ValueError("it is no vision transformer")
    layers: Any = modules[path]
    model.set_submodule(path, nn.Sequential(stand_in(layers, _LAYERS[path])).eval())
    try:
        yield
    finally:
        model.set_submodule(path, layers)
