"""The entry point."""

import sys

import typer

from ..errors import InputError
from .evaluate import evaluate
from .search import search

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
app.command()(search)
app.command()(evaluate)


@app.callback()
def simicl() -> None:
    """Tools for image-caption data and models. Studies run through `dvc repro`."""


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
