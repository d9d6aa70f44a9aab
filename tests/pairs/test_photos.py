import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from simicl.core.errors import InputError
from simicl.pairs import pixel_budget
from simicl.pairs.caveats import sets_of_copies
from simicl.pairs.photos import open_photo, opened
from simicl.pairs.source import prepare_pairs


def test_all_broken_photos_are_named_at_once(flickr, read_flickr):
    cut = flickr / "images/photo03.jpg"
    cut.write_bytes(cut.read_bytes()[:-150])
    (flickr / "images/photo17.jpg").write_text("<html>Not found</html>")
    message = r"(?s)2 photo.*photo03.jpg.*line 10.*truncated.*photo17.jpg.*line 52.*not a picture"
    with pytest.raises(InputError, match=message):
        prepare_pairs(read_flickr())


def test_a_copy_of_a_training_photo_in_the_test_split_is_noticed(flickr, read_flickr):
    shutil.copy(flickr / "images/photo00.jpg", flickr / "images/photo19.jpg")
    shutil.copy(flickr / "images/photo01.jpg", flickr / "images/photo02.jpg")
    copies = sets_of_copies(prepare_pairs(read_flickr()).pairs, across_splits=True)
    assert copies == ["photo00.jpg (train) = photo19.jpg (test)"]


@pytest.mark.parametrize(
    ("mode", "stored", "file", "seen"),
    [
        ("L", 90, "grey.png", (90, 90, 90)),
        ("I;16", 90 * 257, "deep.png", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "print.jpg", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "clear.png", (255, 255, 255)),
        ("RGB", (0, 0, 255), "web.webp", (0, 0, 255)),
    ],
)
def test_a_photo_opens_in_the_colours_a_viewer_shows(tmp_path, mode, stored, file, seen):
    Image.new(mode, (8, 8), stored).save(tmp_path / file)
    np.testing.assert_allclose(open_photo(tmp_path / file).getpixel((4, 4)), seen, atol=3)


def test_threads_together_hold_no_more_pixels_than_the_bound(table, monkeypatch):
    monkeypatch.setattr(pixel_budget, "PIXELS_AT_ONCE", 3 * 40 * 30)
    held, peaks = [], []

    def width(photo):
        with opened(photo, 224) as picture:
            held.append(picture)
            time.sleep(0.005)
            peaks.append(len(held))
            return held.pop().width

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(width, table.photos()[:18])) == [40] * 18
    assert 1 < max(peaks) <= 3
