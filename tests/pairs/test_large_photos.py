import numpy as np
import pytest
from PIL import Image

from simicl.core.files import file_digest
from simicl.encoders.questions import view_of
from simicl.pairs import photos, pixel_budget
from simicl.pairs.photos import Photo, open_photo, opened, photo_digest
from simicl.pairs.source import prepare_photos


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """Writes a smooth photo that lies on its side, and checks it."""
    monkeypatch.setattr(photos, "_checked", pixel_budget.KeptPictures())

    def write(name, size, **options):
        (exif := Image.Exif())[0x0112] = 6
        colours = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(colours).resize(size).save(tmp_path / name, exif=exif, **options)
        return prepare_photos(tmp_path, [name]).photos()[0]

    return write


def pixels(photo, side=224):
    with opened(photo, side) as picture:
        return np.asarray(picture)


@pytest.mark.parametrize("size", [(640, 480), (1920, 1080)])
def test_an_ordinary_photo_keeps_its_key_and_all_its_pixels(checked, size):
    photo = checked("a.jpg", size)
    assert photo.sha256 == file_digest(photo.path)
    np.testing.assert_array_equal(pixels(photo), open_photo(photo.path))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {"compress_level": 1})],
)
def test_a_large_photo_is_decoded_once_and_looks_the_same_if_it_was_not_kept(
    checked, monkeypatch, name, options
):
    photo = checked(name, (1760, 1320), **options)
    assert photo.sha256 == photo_digest(photo.path)
    with monkeypatch.context() as patch:
        patch.setattr(photos, "decode", pytest.fail)
        kept = pixels(photo)
    np.testing.assert_allclose(kept, np.asarray(open_photo(photo.path).reduce(4), int), atol=8)

    monkeypatch.setattr(photos, "_checked", pixel_budget.KeptPictures())
    monkeypatch.setattr(pixel_budget, "MOST_KEPT_BYTES", kept.nbytes - 1)
    prepare_photos(photo.folder, [name])
    assert photos._checked.get(photo.sha256) is None
    np.testing.assert_array_equal(pixels(photo), kept)


def test_each_model_gets_twice_the_pixels_that_it_reads(checked):
    photo = checked("a.jpg", (4000, 3000))
    widths = [pixels(photo, side).shape[1] for side in (32, 224, 384, 512, 800, 2500)]
    assert widths == [375, 375, 750, 750, 1500, 3000]
    assert view_of(photo, 1200 * 1600).size == (1200, 1600)


def test_the_key_of_an_earlier_release_still_means_the_whole_photo(checked):
    photo = checked("a.jpg", (1760, 1320))
    earlier = Photo(photo.path, file_digest(photo.path))
    assert earlier.sha256 != photo.sha256
    np.testing.assert_array_equal(pixels(earlier), open_photo(photo.path))
