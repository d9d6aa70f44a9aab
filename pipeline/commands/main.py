"""The entry point."""

import io
import os
import sys
from typing import Annotated

import typer

from .. import __version__
from ..core.errors import plain_errors
from .cache import cache
from .caption import caption
from .check import check
from .clean import clean
from .compare import compare
from .diff import diff
from .evaluate import evaluate
from .init import InitCommand, init
from .order import order
from .score import score
from .search import search
from .upgrade import upgrade

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
for command in (
    clean,
    check,
    score,
    order,
    compare,
    diff,
    init,
    upgrade,
    caption,
    search,
    evaluate,
    cache,
):
    app.command(cls=InitCommand if command is init else None)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"simicl {__version__}")
        raise typer.Exit


@app.callback()
def simicl(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the release."
        ),
    ] = False,
) -> None:
    """Find the easy, hard and wrong pairs in image-caption data, and study curricula.

    \b
    Examples:
      simicl clean captions.csv --images photos -o clean.csv --review review.html
      simicl init study --captions captions.csv --images photos && cd study && dvc repro
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a caption's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # the CPU does what mps cannot
    with plain_errors():
        app()
