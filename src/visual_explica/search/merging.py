"""Token merging (Bolya et al. 2023): a vision transformer that averages its most alike tokens in every layer."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from visual_explica.search.layers import ReadParts, layers_replaced

# Of the tokens, in all layers together: 13 of 196 in each of 12. With 16, R@1 falls by twice as much again.
_MERGED_SHARE = 0.8


def merging_tokens(model: nn.Module) -> AbstractContextManager[None]:
    """Meanwhile the model takes one picture at a time. Raises ValueError if it is of no kind that we know."""
    return layers_replaced(model, _MergingLayers)


class _MergingLayers(nn.Module):
    """Stands in for all the layers. Each token ends with its group's state, so the library's own pooling follows."""

    def __init__(self, layers: nn.ModuleList, parts: ReadParts) -> None:
        super().__init__()
        self.layers = layers
        self._parts = parts

    def forward(self, tokens: Tensor, *_masks: object, **_options: object) -> Tensor:
        count, width = map(int, tokens.shape[1:])
        step = int(_MERGED_SHARE * count / len(self.layers))
        sizes, groups = torch.ones(count, 1), torch.arange(count)
        for layer in map(self._parts, self.layers):
            split = (each.reshape(count, layer.heads, -1).transpose(0, 1) for each in layer.queries_keys_values(tokens))
            queries, keys, values = split
            # A token that stands for several patches gets as much attention as they would.
            weights = queries @ keys.transpose(1, 2) * (width / layer.heads) ** -0.5 + sizes.log().T
            tokens = tokens + layer.project((weights.softmax(-1) @ values).transpose(0, 1).reshape(1, count, width))
            if merged := min(step, (count - 1) // 2):
                tokens, sizes, places = _merge(tokens[0], sizes, keys.mean(0), count, merged)
                groups, count = places[groups], count - merged
            tokens = tokens + layer.feed_forward(tokens)
        return tokens[:, groups]


def _merge(tokens: Tensor, sizes: Tensor, keys: Tensor, count: int, merged: int) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens and sizes that are left, and each old token's new place.

    Tokens at even places join their likest at an odd one. The first may be a class token, and stays as it is.
    """
    even, odd, keys = torch.arange(2, count, 2), torch.arange(1, count, 2), normalize(keys, dim=-1)
    likeness, partners = (keys[even] @ keys[odd].T).max(dim=1)
    ranking = likeness.topk((count - 1) // 2).indices
    leaving, partners = even[ranking[:merged]], partners[ranking[:merged]]
    staying = torch.cat([torch.zeros(1, dtype=torch.long), even[ranking[merged:]], odd])
    places, first_odd = torch.arange(count - merged), count - merged - count // 2
    shares = (places[:, None] == first_odd + partners) * sizes[leaving].T
    new_sizes = sizes[staying] + shares.sum(dim=1, keepdim=True)
    new_tokens = tokens[staying] * (sizes[staying] / new_sizes) + (shares / new_sizes) @ tokens[leaving]
    moves = torch.cat([staying, leaving]), torch.cat([places, first_odd + partners])
    return new_tokens[None], new_sizes, torch.arange(count).scatter(0, *moves)
