"""The built-in data set: drawn scenes with exact, vague and (in training only) wrong captions."""

import random
from pathlib import Path

from pydantic import Field

from ..files import atomic_path
from .scene_drawing import COLOURS, SHAPES, Scene, Thing, paint
from .source import Layout, Pair, Source

CLUTTERED_SHARE = 0.3
WRONG_SHARE = 0.1
HELD_OUT_SHARE = 0.15  # for validation, and again for test
VAGUE_CAPTIONS = ["some shapes", "a simple picture", "two things", "a colourful drawing"]


class Scenes(Layout):
    pictures: int = Field(ge=14)  # the fewest that leave two each for validation and test
    seed: int = Field(ge=0)

    def read(self, name: str, scratch: Path) -> Source:
        rng = random.Random(self.seed)
        scenes = {f"scene{number:03}.png": _invent(rng) for number in range(self.pictures)}
        held_out = int(self.pictures * HELD_OUT_SHARE)
        splits = ["train"] * (self.pictures - 2 * held_out) + ["val", "test"] * held_out

        pairs = []
        for (image, scene), split in zip(scenes.items(), splits, strict=True):
            for caption in (*exact_captions(scene), _vague_caption(scene, rng)):
                wrong = split == "train" and rng.random() < WRONG_SHARE
                text = _wrong_caption(scene, rng) if wrong else caption
                pairs.append(Pair(image, text, split, f"datasets.{name}"))

        def draw_photos() -> None:
            for image, scene in scenes.items():
                with atomic_path(scratch / image) as temporary:
                    paint(scene).save(temporary, "PNG")

        return Source(pairs, scratch, draw_photos=draw_photos)


def exact_captions(scene: Scene) -> list[str]:
    forward, backward = ("above", "below") if scene.stacked else ("left of", "right of")
    return [
        f"{scene.first} {forward} {scene.second}",
        f"{scene.second} {backward} {scene.first}",
        f"{scene.first} and {scene.second}{' among small dots' if scene.cluttered else ''}",
    ]


def _invent(rng: random.Random) -> Scene:
    first, second = (Thing(colour, rng.choice(SHAPES)) for colour in rng.sample(list(COLOURS), 2))
    stacked, cluttered = rng.random() < 0.5, rng.random() < CLUTTERED_SHARE
    return Scene(first, second, stacked, cluttered, seed=rng.getrandbits(32))


def _vague_caption(scene: Scene, rng: random.Random) -> str:
    thing = rng.choice([scene.first, scene.second])
    return rng.choice([rng.choice(VAGUE_CAPTIONS), f"{thing} and another shape"])


def _wrong_caption(scene: Scene, rng: random.Random) -> str:
    """The caption of a scene that shares no object with this one."""
    while True:
        other = _invent(rng)
        if not {other.first, other.second} & {scene.first, scene.second}:
            return rng.choice(exact_captions(other))
