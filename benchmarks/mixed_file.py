"""A caption file with one row for each photo, and the kinds of fault that real files have."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from simicl.curation.details import with_wrong_detail

# Of every 325 rows.
FAULTS = {"detail": 20, "similar": 15, "swapped": 10, "copy": 10, "shifted": 8, "junk": 6}
FAULTS |= {"vague": 4, "long": 4}
TRUE_PARAGRAPHS = 8
BOILERPLATE = [
    "Click here to enlarge",
    "Stock photo, all rights reserved",
    "No description available",
]
VAGUE = [
    "A nice picture",
    "An image of something",
    "Photo",
    "A moment from our day",
    "Look at this!",
]
VAGUE += ["A beautiful shot", "Picture taken last year"]


def paragraph(sentences: Sequence[str]) -> str:
    return " ".join(f"{text[0].upper()}{text[1:].rstrip(' .')}." for text in sentences)


def mixed_file(
    captions: Mapping[Path, Sequence[str]],
    vectors: np.ndarray,
    seed: int,
    scratch: Path,
) -> pd.DataFrame:
    """`image`, `caption`, `fault` (empty for none) and `wrong_words`. Copies go into `scratch`.

    `captions` has several true ones for each photo, and `vectors` tells which photos are alike.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(captions))
    photos = [list(captions)[number] for number in order]
    texts = [captions[photo] for photo in photos]
    alike = vectors[order] @ vectors[order].T - 2 * np.eye(len(photos))
    rows = [[str(photo), own[0], "", []] for photo, own in zip(photos, texts, strict=True)]
    counts = {kind: round(count * len(rows) / 315) for kind, count in FAULTS.items()}

    start = int(rng.integers(len(rows) - counts["shifted"] - 1))
    for row in range(start, start + counts["shifted"]):
        rows[row][1:3] = [texts[row + 1][0], "shifted"]
    free = [int(row) for row in rng.permutation(len(rows)) if not rows[row][2]]

    def another(row: int) -> str:
        return texts[(row + int(rng.integers(3, len(rows) - 3))) % len(rows)][1]

    boilerplate = rng.choice(BOILERPLATE)
    makers: dict[str, Callable[[int], str]] = {
        "similar": lambda row: texts[int(alike[row].argmax())][1],
        "swapped": another,
        "junk": lambda row: str(rng.choice([boilerplate, boilerplate, f"IMG_{row + 2000}.jpg"])),
        "vague": lambda row: str(rng.choice(VAGUE)),
        "long": lambda row: paragraph([*texts[row][:3], another(row)]),
        "": lambda row: paragraph(texts[row][:4]),
    }
    for kind, make in makers.items():
        for row in (free.pop() for _ in range(counts.get(kind, TRUE_PARAGRAPHS))):
            rows[row][1:3] = [make(row), kind]
    while sum(row[2] == "detail" for row in rows) < counts["detail"]:
        row = free.pop()
        if changed := with_wrong_detail(texts[row][0], texts[row], rng):
            rows[row][1:] = [changed[0], "detail", [changed[1]]]
    for turn, row in enumerate(free[: counts["copy"]]):
        copy = copied(photos[row], scratch, rng)
        rows.append([str(copy), texts[row][turn % 2], "copy", []])
    return pd.DataFrame(rows, columns=["image", "caption", "fault", "wrong_words"])


def copied(photo: Path, scratch: Path, rng: np.random.Generator) -> Path:
    """At a half to twice the size, as a JPEG of quality 40 to 90, a WebP or a PNG."""
    scale, quality = 2 ** rng.uniform(-1, 1), int(rng.integers(40, 91))
    copy = scratch / f"{photo.stem}-{quality}.{rng.choice(['jpg', 'jpg', 'webp', 'png'])}"
    with Image.open(photo) as picture:
        size = (round(picture.width * scale), round(picture.height * scale))
        picture.convert("RGB").resize(size).save(copy, quality=quality)
    return copy
