"""Paint a scene: two coloured shapes, side by side or stacked, with or without clutter."""

import random
from dataclasses import dataclass

from PIL import Image, ImageDraw

COLOURS = {"red": "#d62728", "green": "#2ca02c", "blue": "#1f5fd6", "yellow": "#f2c500"}
SHAPES = ["circle", "square", "triangle"]
SIDE = 224
OVERSAMPLING = 2  # Pillow does not smooth edges, so paint large and shrink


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
