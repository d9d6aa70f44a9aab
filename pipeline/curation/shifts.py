"""Runs of captions that have slipped by a row or two, as when a spreadsheet's cells are moved."""

from collections.abc import Sequence

import numpy as np

SWITCH_COST = 7.0  # in log-odds, for each end of a run
FEWEST_WITNESSES = 3  # rows of a run that clearly fit their neighbour's photo better
CLEAR_GAIN = 2.0
LEAST_WRONG_SHARE = 0.1  # and that within a run


def shifted_by(support: np.ndarray, offsets: Sequence[int], wrong_share: float) -> np.ndarray:
    """For each row in order, how many rows away its caption belongs: 0, or one of `offsets`.

    `support` (rows, 1 + offsets) is the log-odds that the caption fits its own photo, and each
    neighbour's. The likeliest sequence of offsets is found by Viterbi's algorithm.
    """
    # Any caption may also be simply wrong. The more of those, the more runs arise by chance.
    wrong = np.array([max(wrong_share, LEAST_WRONG_SHARE), *[LEAST_WRONG_SHARE] * len(offsets)])
    support = np.nan_to_num(support, nan=-np.inf)
    likelihoods = np.logaddexp(np.log(wrong), np.log1p(-wrong) + support)
    gains = likelihoods - likelihoods[:, :1]
    states = np.arange(gains.shape[1])
    totals, came_from = np.where(states == 0, 0, -SWITCH_COST), np.zeros(gains.shape, int)
    for row, own in enumerate(gains):
        switching = totals.max() - SWITCH_COST
        came_from[row] = np.where(totals >= switching, states, totals.argmax())
        totals = np.maximum(totals, switching) + own
    path, state = np.zeros(len(gains), int), int(totals.argmax())
    for row in reversed(range(len(gains))):
        path[row], state = state, came_from[row, state]

    rows = np.arange(len(path))
    is_witness = (gains[rows, path] >= CLEAR_GAIN) & (support[rows, path] > 0)
    shifts = np.zeros(len(path), int)
    for run in np.split(rows, np.flatnonzero(np.diff(path)) + 1):
        if len(witnesses := run[is_witness[run]]) >= FEWEST_WITNESSES:
            inside = run[(witnesses[0] <= run) & (run <= witnesses[-1])]
            fitting = inside[
                (gains[inside, path[inside]] > 0) & (support[inside, path[inside]] > 0)
            ]
            shifts[fitting] = offsets[path[run[0]] - 1]
    return shifts
