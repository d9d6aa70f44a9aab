"""Ranks and the paper's metrics. A rank counts from 0, and a tie counts against the right match."""

import numpy as np
import torch
from scipy.special import bdtrc
from torch import Tensor

RECALLS = (1, 5, 10)
SCORES_AT_ONCE = 2**21


def blocks(queries: int, targets: int) -> list[slice]:
    size = max(1, SCORES_AT_ONCE // targets)
    return [slice(start, start + size) for start in range(0, queries, size)]


def ranks_of(scores: Tensor, query_owners: np.ndarray, target_owners: np.ndarray) -> np.ndarray:
    """How many wrong targets score as high as a query's best right one."""
    queries, targets = (
        torch.tensor(o, device=scores.device) for o in (query_owners, target_owners)
    )
    ranks = []
    for block in blocks(*scores.shape):
        right = queries[block, None] == targets
        best = scores[block].where(right, -torch.inf).amax(1, keepdim=True)
        ranks.append((~(scores[block] < best) & ~right).sum(1))
    return torch.cat(ranks).cpu().numpy()


def rank_metrics(ranks: np.ndarray) -> dict[str, float]:
    recalls = {f"R@{k}": 100 * float(np.mean(ranks < k)) for k in RECALLS}
    return recalls | {
        "medr": float(np.floor(np.median(ranks)) + 1),
        "meanr": float(ranks.mean() + 1),
    }


def chance_of_winning(won: int, lost: int) -> float:
    """As often or more, by luck alone: a one-sided sign test."""
    return float(bdtrc(won - 1, won + lost, 0.5)) if won else 1.0
