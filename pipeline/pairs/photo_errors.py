"""Why a photo does not open, and whether that proves it lost."""

from PIL import Image, UnidentifiedImageError

CUT_OFF = "the file is truncated"
DICOM = "a DICOM file, which DCMTK converts with `dcmj2pnm +oj +Wm IN.dcm OUT.jpg`"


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
