"""Open a photo the way a viewer shows it."""

from pathlib import Path

from PIL import Image, ImageOps

from ..errors import InputError

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"}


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


def photos_under(folder: Path) -> list[str]:
    """At any depth, named from `folder`, without hidden files and folders."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    files = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
    visible = (file for file in files if not any(part.startswith(".") for part in file.parts))
    if photos := [file.as_posix() for file in visible if file.suffix.lower() in PHOTO_SUFFIXES]:
        return photos
    raise InputError(f"{folder} holds no photo ({', '.join(sorted(PHOTO_SUFFIXES))}).")
