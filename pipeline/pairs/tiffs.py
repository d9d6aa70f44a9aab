"""The TIFFs that Pillow lacks, such as colour in floating point, or more than four bands."""

import io
import math

import numpy as np
from PIL import Image, ImageChops, TiffImagePlugin

from . import tones
from .photo_errors import CUT_OFF, DestroyedError, UnreadableError

TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = range(3)
MOST_BYTES = 2**29  # once decoded


def is_misread_tiff(stored: Image.Image) -> bool:
    """Pillow opens these deep kinds, but as noise or as a negative."""
    if not isinstance(stored, TiffImagePlugin.TiffImageFile):
        return False
    tag = stored.tag_v2.get
    in_planes = stored.mode.startswith("RGB") and tag(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
    is_negative = tag(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO
    is_deep = tag(TiffImagePlugin.BITSPERSAMPLE, (1,))[0] > 8
    return is_deep and (is_negative or (in_planes and stored.info["compression"] == "raw"))


def read_tiff(data: bytes) -> Image.Image:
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
        if page.nbytes > MOST_BYTES or math.prod(page.shape) == 0:
            raise UnreadableError("a TIFF that is empty, or decodes to over 512 MiB")
        planes = page.asarray(squeeze=False)[:, 0]  # planes, height, width, samples
    bands = np.concatenate(planes[:3], -1)
    if page.photometric == WHITE_IS_ZERO:
        return ImageChops.invert(tones.of_values(bands[..., 0]))
    return tones.of_values(bands[..., :3] if bands.shape[-1] >= 3 else bands[..., 0])
