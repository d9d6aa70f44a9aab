"""The entry point."""

import io
import sys

import typer

from ..core.errors import InputError, printable_lines
from .cache import cache
from .caption import caption
from .check import check
from .clean import clean
from .evaluate import evaluate
from .init import init
from .score import score
from .search import search
from .upgrade import upgrade

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
for command in (clean, check, score, init, upgrade, caption, search, evaluate, cache):
    app.command()(command)


@app.callback()
def simicl() -> None:
    """Find the easy, hard and wrong pairs in image-caption data, and study curricula.

    \b
    Examples:
      simicl clean captions.csv --images photos -o clean.csv --review review.html
      simicl init study --captions captions.csv --images photos && cd study && dvc repro
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a caption's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(printable_lines(f"Error: {error}"), err=True)
        sys.exit(1)
