"""Open a photo the way a viewer shows it."""

from pathlib import Path

from PIL import Image, ImageOps


def open_photo(path: Path) -> Image.Image:
    """Upright, 8-bit RGB, and white where it is transparent."""
    with Image.open(path) as stored:
        photo = ImageOps.exif_transpose(stored)
    if photo.mode.startswith("I;16"):
        photo = photo.point(lambda value: value / 257)  # convert() would clip at 255
    if photo.has_transparency_data:
        white = Image.new("RGBA", photo.size, "white")
        photo = Image.alpha_composite(white, photo.convert("RGBA"))
    return photo.convert("RGB")


def aspect_ratio(path: Path) -> float:
    """From the header alone, so before any EXIF turn. Enough to put like photos in one batch."""
    with Image.open(path) as stored:
        return stored.width / stored.height
