"""Attention and averages over regions, where `mask` (groups, regions) is false on padding."""

import torch
from torch import Tensor
from torch.nn import functional


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    heads: int,
    mask: Tensor | None = None,
    causal: bool = False,
) -> Tensor:
    """`queries` (groups, n, width) attend to `keys` and `values` (groups, m, width)."""
    query, key, value = (
        torch.unflatten(part, -1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values)
    )
    allowed = None if mask is None else mask[:, None, None]
    mixed = functional.scaled_dot_product_attention(query, key, value, allowed, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


def mean_region(regions: Tensor, mask: Tensor | None) -> Tensor:
    """(groups, 1, width)."""
    if mask is None:
        return regions.mean(1, keepdim=True)
    return (regions * mask[..., None]).sum(1, keepdim=True) / mask.sum(1)[:, None, None]
