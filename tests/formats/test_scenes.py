from collections import Counter

import numpy as np
import pytest
from PIL import ImageColor

from simicl.formats.scenes import COLOURS, Scenes
from simicl.pairs.photos import open_photo
from simicl.pairs.source import prepare_pairs


def scenes(folder, pictures=200, seed=0, **more):
    layout = Scenes(layout="scenes", pictures=pictures, seed=seed, **more)
    if pictures < 200:
        layout.draw_photos(folder)
    return layout.read("scenes", folder)


def test_the_default_size(tmp_path):
    pairs = scenes(tmp_path).pairs
    assert Counter(pair.split for pair in pairs) == {"train": 560, "val": 120, "test": 120}
    assert 350 <= len({pair.caption for pair in pairs}) <= 450


def test_the_seed_decides_captions_and_pixels(tmp_path):
    first, again, other = (
        prepare_pairs(scenes(tmp_path / str(run), 14, seed)).pairs
        for run, seed in enumerate([1, 1, 2])
    )
    assert first.equals(again)
    assert set(first["sha256"]).isdisjoint(other["sha256"])


@pytest.mark.parametrize(
    ("split", "more", "fewest", "most"),
    [
        ("train", {}, 0.03, 0.2),
        ("train", {"wrong_share": 0.5}, 0.4, 0.6),
        ("test", {"wrong_share": 0.5}, 0, 0),
    ],
)
def test_only_training_captions_contradict_the_pixels(tmp_path, split, more, fewest, most):
    source = scenes(tmp_path, pictures=80, **more)

    def centre(pixels, colour):
        places = np.argwhere((pixels == ImageColor.getrgb(COLOURS[colour])).all(-1))
        return np.median(places, 0) if len(places) > 1000 else np.full(2, np.nan)

    truths = []
    for pair in source.pairs:
        words = pair.caption.split()
        direction = {"above": (1, 0), "below": (-1, 0), "left": (0, 1), "right": (0, -1)}
        if pair.split == split and (relation := direction.keys() & words):
            pixels = np.array(open_photo(tmp_path / pair.image))
            offset = centre(pixels, words[-2]) - centre(pixels, words[1])
            truths.append(offset @ direction[relation.pop()] > 60)
    assert fewest <= 1 - np.mean(truths) <= most
