"""A photo's pixels as its file stores them, whatever is wrong with its metadata."""

import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageFile, TiffImagePlugin, UnidentifiedImageError

from . import tones

Content = Path | bytes  # a photo's file, or what it holds

CUT_OFF = "the file is truncated"
DICOM = "a DICOM file, which DCMTK converts with `dcmj2pnm +oj +Wm IN.dcm OUT.jpg`"
PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
METADATA_MARKERS = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # APP0 and APP14 say what the colours are
COMMON_FRAMES, START_OF_SCAN, END_OF_JPEG = (0xC0, 0xC1, 0xC2), 0xDA, b"\xff\xd9"
MOST_LOST = 0.02  # the share of a JPEG's pixels, at its very end, that nobody would miss
TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = range(3)
LARGEST_TIFF = 2**29  # bytes, once decoded
TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_RAN_OUT = re.compile(r"(?i)truncated|not enough (image )?data|buffer is not large enough")
_OTHER_KNOWN = re.compile(rb"(?s)BM|P[1-6]\s|....ftypavi[fs]")
_ERROR_PAGE = re.compile(
    rb"(?is)\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(!doctype html|html|head|body|title|h1|error)\b"
    rb'|\s*\{\s*"errors?"|\s*(\d{3}\W*)?(not found|forbidden|access denied)'
)


class UnreadableError(OSError):
    """simicl cannot read the photo, though another program, user or machine might."""


class DestroyedError(UnreadableError):
    """Its pixels are lost, for any program."""


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "too large for the memory that is left"
    if isinstance(error, Image.DecompressionBombError):
        return f"larger than the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels"
    if isinstance(error, UnidentifiedImageError):
        return "not a picture in a known format"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def header(content: Content) -> ImageFile.ImageFile:
    return Image.open(content if isinstance(content, Path) else io.BytesIO(content))


def decode(content: Content, least_side: int | None = None) -> Image.Image:
    """In the file's own mode, and not yet upright. Whatever goes wrong is an OSError.

    With `least_side`, a JPEG is decoded at the smallest scale that is at least so large.
    """
    try:
        try:
            return _load(content, least_side)
        except Exception as error:
            if _blames_the_machine(error):
                raise
            failure = error.with_traceback(None)  # which would keep the half-decoded pixels
        return _second_try(_bytes_of(content), least_side, failure)
    except UnreadableError:
        raise
    except Exception as error:  # decoders raise errors of every kind
        raise UnreadableError(cause_of(error)) from error


def turn_of(picture: Image.Image) -> Image.Transpose | None:
    """What makes it upright. As in a viewer, EXIF that cannot be read turns nothing."""
    with suppress(Exception):
        return TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _blames_the_machine(error: Exception) -> bool:
    is_limit = isinstance(error, MemoryError | Image.DecompressionBombError)
    return is_limit or getattr(error, "errno", None) is not None or "out of memory" in str(error)


def _load(content: Content, least_side: int | None = None) -> Image.Image:
    with header(content) as stored:
        if least_side:
            stored.draft(None, (least_side, least_side))
        if is_misread_tiff(stored):
            return _read_tiff(_bytes_of(content))
        if stored.mode in ("I", "F") and stored.tile and stored.tile[0].codec_name == "libtiff":
            _respell(stored, r"(?<=\d)B", "N")  # libtiff has put the bytes in our order already
        is_deep_colour = has_deep_colour(stored)
        stored.load()
        if stored.format == "TIFF":
            turn_of(stored)  # its EXIF can be read only while the file is open
    if is_deep_colour and max(stored.getchannel(b).getextrema()[1] for b in "RGB") < 64:  # type: ignore[operator]
        return _with_low_bytes(stored, content)
    return stored


def _bytes_of(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def has_deep_colour(stored: ImageFile.ImageFile) -> bool:
    """16 bits in each channel, of which Pillow keeps the high 8. Ask before it is loaded."""
    return bool(stored.tile and re.match(r"\(?'?(RGB[AX]?|LA);16", str(stored.tile[0].args)))


def _respell(stored: ImageFile.ImageFile, old: str, new: str) -> None:
    """Changes the raw mode, which tells the decoder how to unpack a pixel."""
    for number, tile in enumerate(stored.tile):
        mode, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        mode = re.sub(old, new, str(mode))
        stored.tile[number] = tile._replace(args=(mode, *rest) if rest else mode)


def _with_low_bytes(high: Image.Image, content: Content) -> Image.Image:
    """For 14 bits or fewer in 16, whose high bytes alone are nearly black."""
    with header(content) as stored:
        if "LA" in (mode := str(stored.tile[0].args)):
            _respell(stored, ".+", "RGBA")
            low = np.asarray(stored)[..., [1, 1, 1, 3]]
        else:
            _respell(stored, r"16[BLN]", "16L" if "16B" in mode else "16B")
            low = np.asarray(stored)
    values = np.asarray(high).astype(np.uint16) << 8 | low
    picture = tones.of_values(values[..., :3])
    if high.mode == "RGBA":
        picture.putalpha(tones.of_values(values[..., 3]))
    picture.info |= high.info
    return picture


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def _second_try(data: bytes, least_side: int | None, failure: Exception) -> Image.Image:
    if not data.strip(b"\0 \t\r\n"):
        raise DestroyedError("the file is empty")
    if is_dicom(data):
        raise UnreadableError(DICOM)
    if data.startswith(PNG) and b"CgBI" not in data[:16]:  # Apple's own variant
        return _bare_png(data)
    if data.startswith(JPEG):
        return _bare_jpeg(data, least_side)
    if data.startswith(TIFFS):
        return _read_tiff(data)
    if data.startswith((b"GIF87a", b"GIF89a")):
        return _load_or_condemn(data)
    if _ERROR_PAGE.match(data[:4096].removeprefix(b"\xef\xbb\xbf")):
        raise DestroyedError("not a picture, but a web page or a server's error")
    is_short_webp = data[8:12] == b"WEBP" and int.from_bytes(data[4:8], "little") > len(data) - 8
    if is_short_webp or (_OTHER_KNOWN.match(data) and _RAN_OUT.search(str(failure))):
        raise DestroyedError(CUT_OFF)
    raise failure


def _load_or_condemn(data: bytes, least_side: int | None = None) -> Image.Image:
    """For a kind that Pillow knows in full, where no metadata can be at fault."""
    try:
        return _load(data, least_side)
    except Exception as error:
        if _blames_the_machine(error):
            raise
        cause = CUT_OFF if _RAN_OUT.search(str(error)) else "the file is corrupt"
        raise DestroyedError(cause) from error


def _bare_png(data: bytes) -> Image.Image:
    kept, about, start = [PNG], {}, len(PNG)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if (kind := data[start + 4 : start + 8]) == b"eXIf":
            about["exif"] = data[start + 8 : end - 4]
        elif kind in PIXEL_CHUNKS:  # a wrong checksum alone loses no pixel
            kept += [data[start : end - 4], zlib.crc32(data[start + 4 : end - 4]).to_bytes(4)]
        start = end
    picture = _load_or_condemn(b"".join(kept))
    picture.info.update(about)
    return picture


def _segments(jpeg: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker with its bytes. The first scan's are all the rest."""
    start, marker = 2, re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
    while found := marker.search(jpeg, start):
        if found[0][1] == START_OF_SCAN:
            yield START_OF_SCAN, jpeg[found.start() :]
            return
        start = found.end() + int.from_bytes(jpeg[found.end() : found.end() + 2])
        yield found[0][1], jpeg[found.start() : start]


def _bare_jpeg(data: bytes, least_side: int | None) -> Image.Image:
    segments = list(_segments(data))
    if not segments or segments[-1][0] != START_OF_SCAN:
        raise DestroyedError(CUT_OFF)
    bare = data[:2] + b"".join(own for marker, own in segments if marker not in METADATA_MARKERS)
    bare = bare.rstrip(b"\xff")  # half of the end's marker
    frame = next((own for marker, own in segments if marker in COMMON_FRAMES), b"")
    is_common = frame[4:5] == b"\x08" and any(frame[5:7]) and frame[9:10] != b"\x02"
    if not is_common:  # such as one of 12 bits
        return _load(bare, least_side)
    picture = _load_or_condemn(bare + END_OF_JPEG, least_side)
    # The decoder makes up whatever a file lacks. So what changes with the filling was lost.
    area = int.from_bytes(frame[5:7]) * int.from_bytes(frame[7:9])
    filled = _load_or_condemn(bare + b"\x55" * (4096 + area // 4) + END_OF_JPEG, least_side)
    if lost := ImageChops.difference(picture, filled).getbbox():
        left, top = lost[0] / picture.width, lost[1] / picture.height
        if (1 - left) * (1 - top) > MOST_LOST:
            raise DestroyedError(CUT_OFF)
    if exif := next((own[4:] for _, own in segments if own[4:10] == b"Exif\0\0"), None):
        picture.info["exif"] = exif
    return picture


def is_misread_tiff(stored: Image.Image) -> bool:
    """Pillow opens these deep kinds, but as noise or as a negative."""
    if not isinstance(stored, TiffImagePlugin.TiffImageFile):
        return False
    tag = stored.tag_v2.get
    in_planes = stored.mode.startswith("RGB") and tag(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
    is_negative = tag(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO
    is_deep = tag(TiffImagePlugin.BITSPERSAMPLE, (1,))[0] > 8
    return is_deep and (is_negative or (in_planes and stored.info["compression"] == "raw"))


def _read_tiff(data: bytes) -> Image.Image:
    """One that Pillow lacks, such as colour in floating point, or more than four bands."""
    import tifffile

    first_page = int.from_bytes(data[4:8], "little" if data[:2] == b"II" else "big")
    if data[:4] in TIFFS[:2] and first_page >= len(data):
        raise DestroyedError(CUT_OFF)
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=0) > len(data):
            raise DestroyedError(CUT_OFF)
        if page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB):
            raise UnreadableError("a kind of TIFF that simicl cannot read")
        if page.nbytes > LARGEST_TIFF or math.prod(page.shape) == 0:
            raise UnreadableError("a TIFF that is empty, or decodes to over 512 MiB")
        planes = page.asarray(squeeze=False)[:, 0]  # planes, height, width, samples
    bands = np.concatenate(planes[:3], -1)
    if page.photometric == WHITE_IS_ZERO:
        return ImageChops.invert(tones.of_values(bands[..., 0]))
    return tones.of_values(bands[..., :3] if bands.shape[-1] >= 3 else bands[..., 0])
