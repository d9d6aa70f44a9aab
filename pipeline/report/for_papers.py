"""The table of scores as Markdown and LaTeX, and the charts as SVG."""

import re
from collections.abc import Mapping
from pathlib import Path

from tabulate import tabulate

from ..core.errors import printable
from ..core.files import write_bytes, write_text
from .figures import Figure, svg
from .sections import Section


def write_for_papers(folder: Path, scores: Section, figures: Mapping[str, Figure]) -> None:
    rows = [scores.columns, *([row.get(c, "") for c in scores.columns] for row in scores.rows)]
    for name, style, escape in (("md", "pipe", _markdown), ("tex", "latex_raw", _latex)):
        head, *body = ([escape(printable(cell)) for cell in row] for row in rows)
        alignment = ["left"] + ["right"] * (len(head) - 1)
        table = tabulate(body, head, style, disable_numparse=True, colalign=alignment)
        write_text(folder / f"scores.{name}", f"{table}\n")
    for name, figure in figures.items():
        write_bytes(folder / f"{name}.svg", svg(figure))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    named = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
    named |= {"<": "textless", ">": "textgreater", "±": "textpm"}
    spelt = {c: f"\\{name}{{}}" for c, name in named.items()} | {c: f"\\{c}" for c in "&%$#_{}"}
    return text.translate(str.maketrans(spelt | {"[": "{[}"}))
