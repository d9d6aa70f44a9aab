"""The built-in data set: drawn scenes with exact, vague and (in training only) wrong captions."""

import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw
from pydantic import Field

from ..core.files import atomic_file
from ..pairs.source import Pair, Source
from ..pairs.table import Place
from .dataset import Layout

COLOURS = {"red": "#d62728", "green": "#2ca02c", "blue": "#1f5fd6", "yellow": "#f2c500"}
SHAPES = ["circle", "square", "triangle"]
SIDE = 224
OVERSAMPLING = 2  # Pillow does not smooth edges, so paint large and shrink
CLUTTERED_SHARE = 0.3
HELD_OUT_SHARE = 0.15  # for validation, and again for test
VAGUE_CAPTIONS = ["some shapes", "a simple picture", "two things", "a colourful drawing"]


@dataclass(frozen=True)
class Thing:
    colour: str
    shape: str

    def __str__(self) -> str:
        return f"a {self.colour} {self.shape}"


@dataclass(frozen=True)
class Scene:
    first: Thing  # the upper one, or the left one
    second: Thing
    stacked: bool
    cluttered: bool
    seed: int


def paint(scene: Scene) -> Image.Image:
    rng = random.Random(scene.seed)
    side = SIDE * OVERSAMPLING
    picture = Image.new("RGB", (side, side), (rng.randint(232, 255),) * 3)
    pen = ImageDraw.Draw(picture)
    for _ in range(45 if scene.cluttered else 0):
        x, y, radius = rng.uniform(0, side), rng.uniform(0, side), side * rng.uniform(0.008, 0.025)
        pen.circle((x, y), radius, fill=rng.choice([*COLOURS.values(), "gray", "black"]))
    for thing, position in ((scene.first, 0.26), (scene.second, 0.74)):
        along = side * (position + rng.uniform(-0.04, 0.04))
        across = side * rng.uniform(0.4, 0.6)
        centre = (across, along) if scene.stacked else (along, across)
        radius, fill = side * rng.uniform(0.13, 0.18), COLOURS[thing.colour]
        if thing.shape == "circle":
            pen.circle(centre, radius, fill=fill)
        else:
            corners = 4 if thing.shape == "square" else 3
            pen.regular_polygon((centre, radius * 1.2), corners, fill=fill)
    return picture.reduce(OVERSAMPLING)


class Scenes(Layout):
    pictures: int = Field(ge=14)  # the fewest that leave two each for validation and test
    seed: int = Field(ge=0)
    wrong_share: float = Field(default=0.1, ge=0, le=1)

    def read(self, name: str, scratch: Path) -> Source:
        scenes = self._scenes(rng := random.Random(self.seed))
        held_out = int(self.pictures * HELD_OUT_SHARE)
        splits = ["train"] * (self.pictures - 2 * held_out) + ["val", "test"] * held_out

        pairs: list[Pair] = []
        made_wrong = 0
        for (image, scene), split in zip(scenes.items(), splits, strict=True):
            for caption in (*exact_captions(scene), _vague_caption(scene, rng)):
                made_wrong += (wrong := split == "train" and rng.random() < self.wrong_share)
                text = _wrong_caption(scene, rng) if wrong else caption
                pairs.append(Pair(image, text, split, f"datasets.{name}", len(pairs)))
        note = (
            f"These are drawn scenes, and {made_wrong} of their "
            f"{sum(pair.split == 'train' for pair in pairs)} training captions are wrong on "
            f"purpose (datasets.{name}.wrong_share is {self.wrong_share:g})."
        )
        return Source(pairs, Place(scratch), notes=[note] if made_wrong else [])

    def draw_photos(self, scratch: Path) -> None:
        for image, scene in self._scenes(random.Random(self.seed)).items():
            with atomic_file(scratch / image) as file:
                paint(scene).save(file, "PNG")

    def _scenes(self, rng: random.Random) -> dict[str, Scene]:
        return {f"scene{number:03}.png": _invent(rng) for number in range(self.pictures)}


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
