"""From any depth and transparency to the 8-bit RGB in which a picture's content shows."""

import math

import numpy as np
from PIL import Image, ImageFilter
from PIL.TiffImagePlugin import SAMPLEFORMAT, TiffImageFile

# In a picture's `info`: its pixels are not simply its high bytes, laid on white. Such a photo has
# a key of its own in the store.
ADJUSTED = "simicl.adjusted"
MOST_PIXELS = 40_000_000  # a larger deep or transparent picture is reduced before it is copied
STRIP = 256  # rows that are reduced at once
WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # of the usual depths
LEAST_SPAN = 1 / 16  # of its depth's range. A picture within less is stretched
OUTLIERS = 0.001  # at each end, such as a sensor's hot pixels
NO_DATA = -9999  # maps mark their gaps with this, or less
PALE, DARK = 208, 64  # a colour whose channels are all beyond these is lost on white, or on black


def is_plain(picture: Image.Image) -> bool:
    """Known from the header."""
    return not (_is_deep(picture) or picture.has_transparency_data)


def as_rgb(picture: Image.Image) -> Image.Image:
    """It may be `picture` itself."""
    is_adjusted = ADJUSTED in picture.info
    if not is_plain(picture) and picture.width * picture.height > MOST_PIXELS:
        picture, is_adjusted = _reduced(picture), True
    if _is_deep(picture):
        values = np.asarray(picture)
        if picture.mode == "I" and _is_unsigned_tiff(picture):
            values = values.view(np.uint32)  # Pillow has only signed integers
        if picture.mode == "I;16" and _range_of(values) == (0, WHITES[-1]):
            picture = picture.point(lambda value: value / 257)  # convert() would clip at 255
        else:
            picture, is_adjusted = of_values(values), True
    if picture.has_transparency_data:
        picture = picture if picture.mode == "RGBA" else picture.convert("RGBA")
        if picture.getchannel("A").getbbox() or picture.convert("RGB").getcolors(1):
            ground = _ground_for(picture)
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture)
            is_adjusted |= ground != "white"
        else:  # its writer left the fourth channel empty
            is_adjusted = True
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    if is_adjusted:
        picture.info[ADJUSTED] = True
    return picture


def of_values(values: np.ndarray) -> Image.Image:
    """Numbers of any type, (height, width) or (height, width, 3), in 8 bits."""
    if values.dtype == np.uint8:
        return Image.fromarray(values)
    black, white = _range_of(values)
    levels = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), STRIP):
        own = np.nan_to_num(values[top : top + STRIP].astype(float), nan=black).clip(black, white)
        levels[top : top + STRIP] = np.rint((own - black) / (white - black) * 255)
    picture = Image.fromarray(levels)
    picture.info[ADJUSTED] = True
    return picture


def _is_deep(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def _is_unsigned_tiff(picture: Image.Image) -> bool:
    return isinstance(picture, TiffImageFile) and picture.tag_v2.get(SAMPLEFORMAT, (1,))[0] == 1


def _range_of(values: np.ndarray) -> tuple[float, float]:
    """Black and white of the least depth that holds the values, if they fill enough of it."""
    step = math.isqrt(values.size // 2**22) + 1
    known = values[::step, ::step].astype(float)
    if not len(known := known[np.isfinite(known) & (known > NO_DATA)]):
        return 0, 1
    low, high = np.quantile(known, [OUTLIERS, 1 - OUTLIERS], method="nearest").tolist()
    if low == high:
        low, high = known.min(), known.max()
    white = next((white for white in WHITES if high <= white), None)
    if white and low >= 0 and (low == high or high - low >= LEAST_SPAN * white):
        return 0, white
    return (low, high) if low < high else (low - abs(low), high + abs(high))


def _ground_for(picture: Image.Image) -> str:
    """White, unless much of the content and of its outline would be lost on white."""
    small = picture.resize(
        (min(picture.width, 256), min(picture.height, 256)), Image.Resampling.BOX
    )
    colours, alpha = np.asarray(small)[..., :3], np.asarray(small.getchannel("A"), float)
    outline = alpha - np.asarray(small.getchannel("A").filter(ImageFilter.MinFilter(3)))
    if not outline.any() or alpha.mean() > 0.98 * 255:  # at most its corners are rounded
        return "white"
    is_pale, is_dark = colours.min(-1) >= PALE, colours.max(-1) <= DARK
    if min(np.average(is_pale, weights=own) for own in (alpha, outline)) < 0.1:
        return "white"
    return "black" if np.average(is_dark, weights=outline) < 0.05 else "grey"


def _reduced(picture: Image.Image) -> Image.Image:
    """A strip at a time, since Pillow would first copy the whole."""
    factor = math.ceil(math.sqrt(4 * picture.width * picture.height / MOST_PIXELS))
    mode = "F" if _is_deep(picture) else "RGBA"
    small = Image.new(mode, (-(-picture.width // factor), -(-picture.height // factor)))
    for top in range(0, picture.height, STRIP * factor):
        strip = picture.crop((0, top, picture.width, min(top + STRIP * factor, picture.height)))
        small.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return small
