import numpy as np

from simicl.curriculum.pacing import BabyStep


def history(buckets, patience, scores):
    pacing = BabyStep(np.array(buckets), patience)
    states = []
    for score in scores:
        pacing.report(score)
        states.append("end" if pacing.finished else pacing.active_pairs().tolist())
    return states


def test_a_plateau_merges_the_next_bucket_and_the_last_one_ends_training():
    assert history([3, 1, 2], 2, [1, 0, 2, 2, 1, 0, 0, 3, 1, 1]) == [
        *[[1]] * 4,  # a new best resets the count, and a tie is no new best
        *[[1, 2]] * 2,  # each phase gets its whole patience
        *[[0, 1, 2]] * 3,
        "end",
    ]


def test_a_later_phase_must_beat_the_best_of_all_phases():
    assert history([1, 2], 2, [9, 1, 1, 2, 3])[-1] == "end"


def test_one_bucket_is_early_stopping():
    assert history([1, 1], 1, [1, 2, 2]) == [[0, 1], [0, 1], "end"]
