"""Attention and averages over regions, where `mask` (groups, regions) is false on padding."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def by_head(x: Tensor, heads: int) -> Tensor:
    """(groups, n, width) as (groups, heads, n, width / heads)."""
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    """`queries` (groups, n, width) attend to `keys` and `values`, which are `by_head`."""
    query = by_head(queries, keys.shape[1])
    allowed = None if mask is None else mask[:, None, None]
    if keys.is_cpu and keys.dtype == torch.bfloat16:
        mixed = _attend_unfused(query, keys, values, allowed, causal)
    else:
        mixed = functional.scaled_dot_product_attention(
            query, keys, values, allowed, is_causal=causal
        )
    return mixed.transpose(1, 2).flatten(2)


def _attend_unfused(
    query: Tensor, keys: Tensor, values: Tensor, allowed: Tensor | None, causal: bool
) -> Tensor:
    """On sequences this short, torch's fused bf16 kernel for CPUs is five times slower."""
    scores: Tensor = query.contiguous() @ keys.contiguous().mT * query.shape[-1] ** -0.5
    if causal:
        allowed = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if allowed is not None:
        scores = scores + torch.where(allowed, 0, -math.inf).to(scores.dtype)
    return scores.softmax(-1) @ values.contiguous()


def mean_region(regions: Tensor, mask: Tensor | None) -> Tensor:
    """(groups, 1, width)."""
    if mask is None:
        return regions.mean(1, keepdim=True)
    return (regions * mask[..., None]).sum(1, keepdim=True) / mask.sum(1)[:, None, None]
