"""The entry point."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from .. import __version__
from ..core.errors import InputError, first_line, printable_lines
from .cache import cache
from .caption import caption
from .check import check
from .clean import clean
from .compare import compare
from .evaluate import evaluate
from .init import init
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
    init,
    upgrade,
    caption,
    search,
    evaluate,
    cache,
):
    app.command()(command)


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
    warnings.filterwarnings("ignore", module="PIL")  # of odd EXIF and large photos, which we handle
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # the CPU does what mps cannot
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(printable_lines(f"Error: {error}"), err=True)
        sys.exit(1)
    except (RuntimeError, MemoryError) as error:  # where there is no batch to halve
        from ..core.device_memory import ran_out  # which --help need not wait for

        if not ran_out(error):
            raise
        sys.exit(f"Error: The memory ran out. {first_line(error)}")
