import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.curation import noise
from simicl.curation.noise import NoiseSettings, caption_sources


def pairs_of(photos, each=5):
    owners = np.repeat(np.arange(photos), each)
    return pd.DataFrame({"sha256": owners, "caption": np.arange(len(owners)).astype(str)})


@given(st.sampled_from([0, 0.3, 0.5, 1]), st.integers(0, 99))
def test_that_share_of_captions_moves_to_other_photos_and_none_is_lost(rate, seed):
    pairs, settings = pairs_of(40), NoiseSettings(rate=rate, seed=seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(noise, "PAIRS_IN_A_POOL", 45)
        sources = caption_sources(pairs, settings)
        assert (sources == caption_sources(pairs, settings)).all()
    assert sorted(sources) == list(range(200))
    assert (sources // 5 != pairs["sha256"]).sum() == (sources != range(200)).sum() == rate * 200


def test_the_seed_decides_which_move():
    first, second = (caption_sources(pairs_of(40), NoiseSettings(rate=0.3, seed=s)) for s in (0, 1))
    assert ((first != range(200)) != (second != range(200))).any()


def test_similar_noise_stays_among_photos_that_are_alike():
    pairs = pairs_of(100)
    subject = pairs["sha256"].to_numpy() % 4
    vectors = np.eye(4)[subject] * np.arange(1, 501)[:, None]  # whose lengths must not count
    sources = caption_sources(pairs, NoiseSettings(rate=0.4), lambda rows: vectors[rows])
    assert (sources != range(500)).sum() == 200 and (subject[sources] == subject).all()


def test_captions_with_nowhere_to_go_stay():
    assert caption_sources(pairs_of(1), NoiseSettings(rate=1)).tolist() == list(range(5))


def test_a_wrong_detail_is_one_word_that_no_caption_of_the_photo_has():
    captions = ["Two dogs chase a red ball.", "A dog and a cat", "Nothing to change"] * 20
    pairs = pd.DataFrame({"sha256": np.arange(60) // 3, "caption": captions})
    changed = noise.with_wrong_details(pairs, NoiseSettings(rate=0.5, kind="detail"))
    differing = [(a.split(), b.split()) for a, b in zip(captions, changed, strict=True) if a != b]
    assert len(differing) == 30
    for old, new in differing:
        (word,) = set(new) - set(old) - {"an", "An"}
        assert word not in " ".join(captions[:3]).split()
        assert not re.search(r"\b[Aa] [aeiou]", " ".join(new))
