"""simicl cache."""

import re
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable


def cache(
    limit: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Evict the least recently used, down to such as 20GB."),
    ] = None,
) -> None:
    """Show the size of the store, in which simicl keeps what models have computed, or shrink it.

    \b
    Examples:
      simicl cache
      simicl cache --limit 20GB
    """
    from pydantic import ByteSize, TypeAdapter
    from tabulate import tabulate

    from ..core.store_folder import entries, evict, name_of, store_root

    def readable(size: int) -> str:
        return ByteSize(size).human_readable(decimal=True, separator=" ")

    root, most = store_root(), None
    if limit is not None:
        try:
            if not (match := re.fullmatch(r"(?i)\s*([\d.]+)\s*(?:([kmgt]i?)b?|b?)\s*", limit)):
                raise ValueError(limit)
            most = TypeAdapter(ByteSize).validate_python(f"{float(match[1]):f}{match[2] or ''}b")
        except ValueError as error:
            raise InputError(f"--limit is a size, such as 500MB or 20GB, not {limit!r}.") from error
        typer.echo(f"Evicted {readable(evict(root, most))}.")

    sizes, used = Counter[Path](), {}
    for entry in entries(root):
        home = entry.file.parents[1]
        sizes[home] += entry.size
        used[home] = time.strftime("%Y-%m-%d", time.localtime(entry.used / 1e9))
    typer.echo(printable(f"The store {root} holds {readable(sizes.total())}."))
    if rows := [(printable(name_of(h)), readable(n), used[h]) for h, n in sizes.most_common()]:
        columns = ["model", "size", "last used"]
        typer.echo(tabulate(rows, columns, disable_numparse=True, colalign=["left", "right"]))
    if most is not None and sizes.total() > most:
        typer.echo("A running job uses what is over the limit. Run this again when it has ended.")
