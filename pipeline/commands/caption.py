"""simicl caption."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable
from . import options


def caption(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help=options.CAPTIONER_HELP)] = None,
    served_model: options.ServedModel = None,
    beam: Annotated[int, typer.Option(min=1, max=100, help="1 is greedy.")] = options.BEAM,
    as_json: options.AsJson = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a .csv, .tsv, .jsonl, .json or .parquet."
        ),
    ] = None,
) -> None:
    """Caption photos, with a model that a study trained or with a pretrained one.

    \b
    Examples:
      simicl caption holiday/ -o captions.csv
      simicl caption dog.jpg holiday/ --model data/models/simi/seed0
      simicl caption holiday/ --model http://127.0.0.1:8000/v1
    """
    import pandas as pd

    from ..core.progress import tell
    from ..formats.export import check_suffix, export_table
    from ..pairs.photos import photos_under
    from ..pairs.source import prepare_photos

    (model,) = options.with_served_model(served_model, model)
    options.check_captioner(model)
    paths = [p / name for p in photos for name in (photos_under(p) if p.is_dir() else [""])]
    if output:
        check_suffix(output, "the caption file")
        options.check_outputs([output], [*paths, *options.model_files(model)])
    table = prepare_photos(Path(), list(dict.fromkeys(map(str, paths))))

    from ..captioning.model_folder import named_captioner
    from ..evaluation.caption_check import caption_faults

    captions = named_captioner(model).caption_photos(table, beam)
    if not captions:
        raise InputError("No photo got a caption.")
    if output:
        names = [_as_seen_from(output.parent, image) for image in captions]
        export_table(output, pd.DataFrame({"image": names, "caption": list(captions.values())}))
        typer.echo(printable(f"Wrote {len(captions)} caption(s) to {output}."), err=as_json)
    if as_json:
        typer.echo(json.dumps([{"image": key, "caption": text} for key, text in captions.items()]))
    elif not output:
        for image, text in captions.items():
            typer.echo(f"{printable(image)}\t{printable(text)}")
    for fault in caption_faults({"": [captions]}):
        tell(f"Warning: {fault.text}")


def _as_seen_from(folder: Path, image: str) -> str:
    """Below the written file's folder, simicl then finds the photo without --images."""
    photo, folder = Path(image).parent.resolve() / Path(image).name, folder.resolve()
    return photo.relative_to(folder).as_posix() if photo.is_relative_to(folder) else image
