import numpy as np
from PIL import Image, ImageDraw

from benchmarks.mixed_file import copied
from pipeline.pairs.source import prepare_photos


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
