import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from simicl.encoders import cached

WIDTH = 96


def direction(name):
    vector = np.random.default_rng(zlib.crc32(str(name).encode())).normal(size=WIDTH)
    return vector / np.linalg.norm(vector)


class NumberEncoder:
    """Knows that "thing 7" is photo 7, and "Ding 7" too if it is multilingual. "Nice" fits any."""

    def __init__(self, nouns):
        self.nouns = nouns

    def pixels_of(self, photo):
        return photo

    def embed_photos(self, photos):
        pooled = [
            direction(round(p.getpixel((0, 0))[0] / 4)) + 0.6 * direction("photo") for p in photos
        ]
        return {"pooled": np.float32(pooled), "patches": np.ones((len(photos), 1, 1, 1))}

    def embed_captions(self, captions):
        def vector(text):
            named = sum(direction(int(n)) for n in re.findall(rf"(?:{self.nouns}) (\d+)", text))
            return 0.75 * named + direction(text) + 0.5 * ("Nice" in text) * direction("photo")

        return {"pooled": np.float32([vector(text) for text in captions])}


@pytest.fixture
def numbered(tmp_path, monkeypatch):
    """Sixty photos with their true captions, which the default encoders' stand-ins understand."""

    def checkpoint(name):
        nouns = "thing|Ding" if "siglip2" in name else "thing"
        return cached.PretrainedModel(
            "numbers", nouns.replace("|", ""), lambda: NumberEncoder(nouns)
        )

    monkeypatch.setattr(cached, "find_checkpoint", checkpoint)
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for number in range(60):
        pixels = np.random.default_rng(number).integers(0, 256, (6, 6, 3), np.uint8)
        pixels[:2, :2] = 4 * number
        Image.fromarray(pixels).resize((60, 60), 0).save(f"photos/{number}.png")
    return [f"photos/{n}.png" for n in range(60)], [f"This is the thing {n}" for n in range(60)]
