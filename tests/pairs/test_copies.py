import tarfile

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.mixed_file import copied
from simicl.pairs.source import Pair, Source, prepare_pairs, prepare_photos
from simicl.pairs.table import Place


def originals(paths):
    pairs = prepare_photos(paths[0].parent, list(map(str, paths))).pairs
    return pairs["duplicate_of"].fillna("").tolist()


def test_real_photos_copies_are_found_and_no_other_photo(shared, tmp_path):
    photos, rng = sorted((shared / "flickr8k/images").iterdir())[:300], np.random.default_rng(0)
    found = originals([*photos, *(copied(photo, tmp_path, rng) for photo in photos[:40])])
    assert found == [""] * 300 + list(map(str, photos[:40]))


def test_a_second_shot_and_another_page_of_text_are_no_copies(shared, tmp_path):
    with Image.open(shared / "flickr8k/images/1000268201_693b08cb0e.jpg") as photo:
        pictures = [photo.crop((shift, 0, 200 + shift, 200)) for shift in (0, 6)]
    for text in ("The first page of a letter", "An invoice for two lamps"):
        pictures.append(Image.new("RGB", (400, 400), "white"))
        ImageDraw.Draw(pictures[-1]).text((20, 20), text, "black")
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"{number}.png")
    assert originals(sorted(tmp_path.glob("*.png"))) == [""] * 4


def screenshot(first_order, price="38.50", light="green"):
    picture = Image.new("RGB", (800, 500), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    draw.rectangle((0, 0, 800, 70), "#24304a")
    draw.ellipse((700, 100, 714, 114), light)
    for line in range(8):
        draw.text((160, 110 + line * 40), f"Order {(first_order + line) ** 3}", "black", font)
    draw.text((600, 440), price, "black", font)
    return picture


@pytest.mark.parametrize("in_a_shard", [False, True])
def test_screenshots_of_one_layout_are_told_from_their_copies(tmp_path, in_a_shard):
    pictures = {f"{number}.png": screenshot(100 + 8 * number) for number in range(10)}
    pictures |= {"digit.png": screenshot(100, "36.50"), "red.png": screenshot(100, light="red")}
    pictures |= {"3.jpg": pictures["3.png"], "7.webp": pictures["7.png"].resize((560, 350))}
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, picture in pictures.items():
            picture.save(tmp_path / name)
            tar.add(tmp_path / name, name)
    pairs = [Pair(name, "", "", "", row) for row, name in enumerate(pictures)]
    found = prepare_pairs(Source(pairs, Place(tmp_path / ("a.tar" if in_a_shard else "")))).pairs
    assert found["duplicate_of"].fillna("").tolist() == [""] * 12 + ["3.png", "7.png"]


def test_a_thumbnail_does_not_join_two_different_pictures(tmp_path):
    screenshot(100).resize((100, 62)).save(tmp_path / "0.png")
    screenshot(100).save(tmp_path / "1.png")
    screenshot(100, "36.50").save(tmp_path / "2.png")
    found = originals(sorted(tmp_path.glob("*.png")))
    assert sorted(found) == ["", "", str(tmp_path / "0.png")]
