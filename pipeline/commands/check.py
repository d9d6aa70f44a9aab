"""simicl check."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import bullet_list, printable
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
    keep_copies_together: options.KeepCopiesTogether = True,
) -> None:
    """Say what was read from a caption file, and what is wrong with it. It needs no model.

    The exit status is 1 for errors, which would stop a study, and 0 for warnings.

    \b
    Examples:
      simicl check captions.csv --images photos
      simicl check captions.csv --images photos --caption-column Beschreibung -o pairs.parquet
    """
    import pandas as pd

    from ..core.files import write_table
    from ..formats.inspection import examine
    from ..formats.own_data import CONFLICTS, read_own_data
    from ..formats.records import NO_PAIRS, Hints
    from ..pairs.source import SKIP_ADVICE

    options.check_parquet_name(output)
    hints = Hints(image_column, caption_column, group_column)
    folder = options.photo_folder(file, images)
    data = read_own_data(file, folder, hints, seed, keep_copies_together)
    options.check_outputs([output], data.inputs())
    found = examine(data)

    listed = {n: r for n, r in enumerate(data.records) if data.unusable.get(n) not in NO_PAIRS}
    if not listed:
        data.source(skip_broken=True)  # which says why
    first, photos = listed[min(listed)], len({record.image for record in listed.values()})
    typer.echo(printable(f"Read {len(listed)} pairs with {photos} photos from {file}."))
    if columns := data.document.columns:
        typer.echo(printable(f"Columns: {', '.join(columns)}"))
    typer.echo(printable(f"The first: {first.image}: {first.caption[:100]}"))
    typer.echo(
        "Photos by split: " + ", ".join(f"{s} {n}" for s, n in found.photos_by_split.items())
    )
    for kind, places in found.listed_warnings.items():
        typer.echo(f"Warning: {len(places)} {kind}:{bullet_list(places)}")
    for warning in found.other_warnings:
        typer.echo(printable(f"Warning: {warning}"))
    stopping = [kind for kind in found.errors if not skip_broken or kind == CONFLICTS]
    for kind, places in found.errors.items():
        label = "Error" if kind in stopping else "Skipped"
        heading = printable(data.heading(kind, len(places)))
        typer.echo(f"{label}: {heading}:{bullet_list(places, len(places))}")
    counted = {n: r for n, r in listed.items() if not (r.flag and r.caption)}
    if left_out := len(counted) - len(found.usable):
        typer.echo(f"Skipped {left_out} pair(s) in all." if skip_broken else SKIP_ADVICE)

    if output:
        pairs = found.usable[["image", "caption", "split", "row"]]
        if not skip_broken:
            splits = dict(zip(pairs["image"], pairs["split"], strict=True))
            rows = [(r.image, r.caption, splits.get(r.image, ""), n) for n, r in counted.items()]
            pairs = pd.DataFrame(rows, columns=pairs.columns)
        write_table(output, pairs)
        typer.echo(f"Wrote {len(pairs)} pairs to {output}.")
    if stopping or found.usable.empty:
        raise typer.Exit(1)
