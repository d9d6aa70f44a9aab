import hashlib
import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from simicl.encoders.cached import CachedEncoder
from simicl.pairs import tones
from simicl.pairs.photos import open_photo, photo_digest, shrunk
from simicl.pairs.source import check_photo, prepare_photos
from simicl.workspace.galleries import folder_gallery

COLOUR = np.random.default_rng(0).integers(20, 240, (8, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)
GREY, PICTURE = COLOUR[..., 0], Image.fromarray(COLOUR)


def saved(picture, kind, **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def deep(values, bits):
    return np.rint(values / 255 * (2**bits - 1)).astype(np.uint16)


def chunk(kind, content):
    PngImagePlugin.putchunk(buffer := io.BytesIO(), kind, content)
    return buffer.getvalue()


def deep_colour_png(values):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    kind = {2: 4, 3: 2, 4: 6}[values.shape[-1]]
    about = struct.pack(">2I5B", *values.shape[1::-1], 16, kind, 0, 0, 0)
    body = chunk(b"IHDR", about) + chunk(b"IDAT", zlib.compress(rows))
    return PNG[:8] + body + chunk(b"IEND", b"")


def shape(colour, ground=(0, 0, 0, 0)):
    picture = Image.new("RGBA", (64, 64), ground)
    ImageDraw.Draw(picture).ellipse((12, 12, 52, 52), colour)
    return picture


PNG, JPEG = saved(PICTURE, "PNG"), saved(PICTURE, "JPEG")
# The photo is on its side, and its resolution is text where a number belongs.
ODD_EXIF = b"Exif\0\0II*\0" + struct.pack("<IHHHIIHHI4sI", 8, 2, 274, 3, 1, 6, 282, 2, 3, b"72", 0)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("levels", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_tiff_of_any_number_type_shows_as_its_8_bits_do(levels, order, compression):
    kinds = [deep(levels, bits) for bits in (8, 10, 12, 16)]
    kinds += [deep(levels, 12).astype(kind) for kind in ("i2", "i4", "u4", "f4")]
    kinds += [(levels / 255).astype(kind) for kind in ("f2", "f4", "f8")]
    options = {"byteorder": order, "photometric": "rgb" if levels is COLOUR else "minisblack"}
    for values in kinds:
        seen = open_photo(tiff(values, compression=compression, **options))
        expected = np.asarray(Image.fromarray(levels).convert("RGB"), int)
        np.testing.assert_allclose(seen, expected, atol=1, err_msg=str(values.dtype))


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_few_bits_in_16_show_as_8_bits_do(bits):
    values = deep(GREY, bits)
    pgm = b"P5 96 64 65535\n" + values.astype(">u2").tobytes()
    values[0, 0] = 65535  # a hot pixel
    for content in (saved(values, "PNG"), pgm):
        np.testing.assert_allclose(np.asarray(open_photo(content), int)[1:, :, 1], GREY[1:], atol=1)
    seen = open_photo(deep_colour_png(deep(COLOUR, bits)))
    np.testing.assert_allclose(np.asarray(seen, int), COLOUR, atol=1)


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_planes_bands_negatives_and_alpha_show_as_8_bits_do(bits):
    colour, grey, opaque = deep(COLOUR, bits), deep(GREY, bits), deep(GREY | 255, bits)
    contents = [
        tiff(np.moveaxis(colour, -1, 0), photometric="rgb", planarconfig="separate"),
        tiff(np.dstack([colour] * 2), photometric="minisblack", planarconfig="contig"),
        tiff(opaque - grey, photometric="miniswhite"),
        deep_colour_png(np.dstack([grey, opaque])),
        deep_colour_png(np.dstack([colour, opaque])),
    ]
    for content in contents:
        np.testing.assert_allclose(np.asarray(open_photo(content), int)[..., 0], GREY, atol=1)
        assert photo_digest(content) == check_photo(content, "a").digest
    assert photo_digest(contents[2]) != hashlib.sha256(contents[2]).hexdigest()


@pytest.mark.parametrize(
    "values",
    [
        GREY.astype("u2") + 29000,
        GREY.astype("i2") * 8 - 1000,
        GREY.astype("u4") * 2**24,
        GREY.astype("f4") * 1e-6,
        np.where(GREY < 30, np.nan, GREY - 100.0).astype("f4"),
        np.where(GREY < 30, -3e38, GREY * 1000.0).astype("f4"),
    ],
    ids=["thermal", "signed", "32 bits", "tiny", "NaN", "no data"],
)
def test_measurements_are_stretched(values):
    seen = np.asarray(open_photo(tiff(values)))[..., 0]
    assert np.ptp(seen) == 255 and np.corrcoef(seen.ravel(), GREY.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("colour", ["white", "#eee", "#ffffff60", "black", "red", "grey"])
@pytest.mark.parametrize("kind", ["RGBA PNG", "LA PNG", "RGBA WEBP", "RGBA GIF", "RGBA TIFF"])
def test_content_shows_against_its_transparent_ground(colour, kind):
    seen = open_photo(saved(shape(colour).convert(kind.split()[0]), kind.split()[1]))
    assert np.abs(np.subtract(seen.getpixel((32, 32)), seen.getpixel((1, 1)))).max() > 80


def test_white_and_black_content_both_show_and_an_unused_alpha_hides_nothing():
    ImageDraw.Draw(both := shape("white")).rectangle((0, 56, 30, 62), "black")
    assert open_photo(saved(both, "PNG")).getpixel((1, 1)) == (128, 128, 128)
    np.testing.assert_array_equal(open_photo(saved(np.dstack([COLOUR, GREY * 0]), "PNG")), COLOUR)


def test_a_huge_transparent_or_deep_photo_is_reduced_first(monkeypatch):
    monkeypatch.setattr(tones, "MOST_PIXELS", 4000)
    monkeypatch.setattr(tones, "STRIP", 4)
    for content in (saved(PICTURE.convert("RGBA"), "PNG"), tiff(deep(GREY, 16), byteorder=">")):
        seen = np.asarray(open_photo(content), int)[..., 0]
        np.testing.assert_allclose(seen, Image.fromarray(GREY).reduce(3), atol=1)


@pytest.mark.parametrize(
    ("content", "sound"),
    [
        (saved(PICTURE, "PNG", icc_profile=bytes(2**21)), PNG),
        (PNG[:33] + chunk(b"zTXt", b"a\0\1odd") + PNG[33:], PNG),
        (PNG[:33] + chunk(b"tEXt", b"a\0b")[:-1] + b"?" + PNG[33:], PNG),
        (PNG[:33] + chunk(b"eXIf", b"nonsense") + PNG[33:], PNG),
        (PNG[:-12], PNG),
        (saved(PICTURE, "JPEG", exif=b"Exif\0\0nonsense"), JPEG),
        (JPEG[:2] + b"\xff\xe2\0\x0eICC_PROFILE\0" + JPEG[2:], JPEG),
        (JPEG[:-2], JPEG),
        (JPEG[:-1], JPEG),
        (saved(PICTURE, "JPEG", progressive=True)[:-2], JPEG),
        (saved(PICTURE, "WEBP", lossless=True, exif=b"nonsense"), PNG),
    ],
    ids=range(11),
)
def test_faults_outside_the_pixels_change_nothing(content, sound):
    np.testing.assert_array_equal(open_photo(content), open_photo(sound))
    assert check_photo(content, "a").miniature == check_photo(sound, "a").miniature


@pytest.mark.parametrize("cut", [None, -2])
def test_odd_exif_still_turns_a_photo(cut):
    assert open_photo(saved(PICTURE, "JPEG", exif=ODD_EXIF)[:cut]).size == (64, 96)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM"])
def test_a_file_that_is_cut_off_is_destroyed(kind):
    content = saved(PICTURE, kind)
    for share in (0.1, 0.5, 0.9):
        assert check_photo(content[: int(len(content) * share)], "a.jpg").destroyed, share


def test_only_lost_pixels_count_as_destroyed(tmp_path, monkeypatch):
    lost = [b"", bytes(500), b"\n<!DOCTYPE html><html>", b'<?xml version="1.0"?><Error>']
    lost += [b"404 Not Found", PNG[:60] + bytes(40) + PNG[100:]]
    assert all(check_photo(content, "a.jpg").destroyed for content in lost)
    unread = [b"\0\0\0\x18ftypheic" + bytes(99), b'<?xml version="1.0"?><svg/>', b"%PDF-1.7"]
    unread += [b"version https://git-lfs.github.com/spec/v1", tmp_path, tmp_path / "gone.jpg"]
    unread.append(JPEG.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"))  # of 12 bits
    checks = [check_photo(content, "a.jpg") for content in unread]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    checks.append(check_photo(PNG, "a.png"))
    assert (
        all(check.cause and not check.destroyed for check in checks) and "limit" in checks[-1].cause
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"])
def test_no_damage_ends_in_another_error(kind, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10**5)
    rng, sound = np.random.default_rng(0), saved(PICTURE, kind, exif=Image.Exif())
    for _ in range(60):
        content = np.frombuffer(sound, np.uint8).copy()
        content[rng.integers(0, min(200, len(content)), 3)] = rng.integers(0, 256, 3)
        check = check_photo(content.tobytes(), "a")
        assert check.cause or shrunk(content.tobytes(), 32).mode == "RGB"


def test_an_ordinary_photo_keeps_its_hash_as_its_key_and_its_plain_pixels():
    (exif := Image.Exif())[0x0112] = 6
    contents = [JPEG, saved(shape("red"), "PNG", exif=exif), saved(PICTURE, "TIFF", exif=exif)]
    contents += [saved(shape("black"), "GIF"), saved(PICTURE.convert("CMYK"), "JPEG")]
    for content in contents:
        plain = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
        plain = Image.alpha_composite(Image.new("RGBA", plain.size, "white"), plain)
        np.testing.assert_array_equal(open_photo(content), plain.convert("RGB"))
    for content in [*contents, saved(deep(GREY, 16), "PNG"), deep_colour_png(deep(COLOUR, 16))]:
        digest = hashlib.sha256(content).hexdigest()
        assert photo_digest(content) == check_photo(content, "a").digest == digest


def test_an_adjusted_photo_is_not_served_the_vector_under_its_hash(tmp_path, tiny_siglip):
    contents = {
        "white.png": saved(shape("white"), "PNG"),
        "float.tif": tiff(GREY / np.float32(255)),
    }
    contents |= {
        "ten.png": saved(deep(GREY, 10), "PNG"),
        "rgb.png": deep_colour_png(deep(COLOUR, 10)),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    encoder, names = CachedEncoder(tiny_siglip), list(contents)
    hashes = [hashlib.sha256(content).hexdigest() for content in contents.values()]
    encoder.photos.shards.add(hashes, {"pooled": np.full((4, 16), 7, np.float32)})
    vectors = encoder.photos.get(prepare_photos(tmp_path, names).photos(), "pooled")
    assert not (vectors == 7).any()
    np.testing.assert_array_equal(folder_gallery(tmp_path, names, encoder).vectors, vectors)
