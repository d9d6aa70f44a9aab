"""simicl check."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import bullet_list, printable
from . import options


def check(
    file: options.CaptionFile,
    images: options.Images = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the pairs as Parquet."),
    ] = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    group_column: options.GroupColumn = None,
    seed: options.SplitSeed = 0,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Say what was read from a caption file, and what is wrong with it. It needs no model.

    The exit status is 1 for errors, which would stop a study, and 0 for warnings.

    \b
    Examples:
      simicl check captions.csv --images photos
      simicl check captions.csv --images photos --caption-column Beschreibung -o pairs.parquet
    """
    import pandas as pd

    from ..datasets.findings import examine
    from ..datasets.own_data import CONFLICTS, read_own_data
    from ..datasets.source import SKIP_ADVICE, Pair
    from ..files import write_table
    from ..readers.records import Columns

    options.check_parquet_name(output)
    columns = Columns(image_column, caption_column, group_column)
    data = read_own_data(file, options.photo_folder(file, images), columns, seed)
    options.check_outputs([output], data.files)
    found = examine(data)

    first, photos = data.records[0], len({record.image for record in data.records})
    typer.echo(f"Read {len(data.records)} pairs with {photos} photos from {file}.")
    typer.echo(printable(f"The first: {first.image}: {first.caption[:100]}"))
    typer.echo(
        "Photos by split: " + ", ".join(f"{s} {n}" for s, n in found.photos_by_split.items())
    )
    for kind, places in found.listed_warnings.items():
        typer.echo(f"Warning: {len(places)} {kind}:{bullet_list(places)}")
    for warning in found.other_warnings:
        typer.echo(f"Warning: {warning}")
    stopping = [kind for kind in found.errors if not skip_broken or kind == CONFLICTS]
    for kind, places in found.errors.items():
        label = "Error" if kind in stopping else "Skipped"
        typer.echo(f"{label}: {len(places)} {kind}:{bullet_list(places, len(places))}")
    if left_out := len(data.records) - len(found.usable):
        typer.echo(f"Skipped {left_out} pair(s) in all." if skip_broken else SKIP_ADVICE)

    if output:
        splits = {pair.image: pair.split for pair in found.usable}
        everything = [Pair(r.image, r.caption, splits.get(r.image, ""), "") for r in data.records]
        pairs = pd.DataFrame(found.usable if skip_broken else everything, columns=Pair._fields)
        write_table(output, pairs.drop(columns="origin"))
        typer.echo(f"Wrote {len(pairs)} pairs to {output}.")
    if stopping or not found.usable:
        raise typer.Exit(1)
