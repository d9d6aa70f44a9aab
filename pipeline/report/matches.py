"""A search's answers as a page of pictures: one file that needs no network."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ..core.files import write_text
from ..pairs.photos import UNREADABLE, as_jpeg, shrunk

SIDE = 320
MOST_PICTURES = 2000  # about 50 MB. Later matches are only named


def write_matches(
    path: Path, answers: Sequence[Mapping[str, Any]], folder: Path, by_photo: bool
) -> None:
    """`answers` are those of `simicl search --json`, and `folder` is the one that was searched."""

    def name(photo: str) -> str:
        """A page is passed on, so it does not say where the photos lie."""
        file, root = Path(photo).absolute(), folder.absolute()
        return file.relative_to(root).as_posix() if file.is_relative_to(root) else file.name

    @cache
    def picture(photo: str) -> str | None:
        try:
            return base64.b64encode(as_jpeg(shrunk(Path(photo), SIDE), 80)).decode()
        except UNREADABLE:  # a workspace is searched without its photos
            return None

    source = Path(__file__).with_name("matches.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    most = max(1, MOST_PICTURES // len(answers))
    page = template.render(
        answers=answers, by_photo=by_photo, picture=picture, name=name, most=most
    )
    write_text(path, page.encode(errors="replace").decode())  # a query may be any bytes
