"""simicl score."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable
from . import options


def score(
    file: options.CaptionFile,
    images: options.Images = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The scores, as Parquet.")
    ] = Path("scores.parquet"),
    method: Annotated[
        str,
        typer.Option(
            help="Or simi-fitted, simi-clip, simi-vilt, simi-vilt-cc, simi-vilt-fl, simi-vlm "
            "or addup."
        ),
    ] = "simi",
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another pretrained model, or its folder.")
    ] = None,
    worst: Annotated[int, typer.Option(min=0, help="How many of the hardest pairs to print.")] = 10,
    keep: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Write the easiest share, such as 0.9, in FILE's format."
        ),
    ] = None,
    cleaned: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its name. By default, beside the scores.")
    ] = None,
    gallery: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML page of the extreme pairs.")
    ] = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Score each pair from easy to hard, and print the worst: the captions most likely wrong.

    \b
    Examples:
      simicl score captions.csv --images photos -o scores.parquet
      simicl score captions.csv --images photos --keep 0.9 --gallery gallery.html
    """
    if keep is not None and not 0 < keep <= 1:
        raise InputError(f"--keep is a share above 0 and up to 1, such as 0.9, not {keep:g}.")
    if cleaned and keep is None:
        raise InputError("--cleaned needs --keep SHARE.")
    options.check_parquet_name(output)

    from ..core.files import write_table
    from ..core.methods import COSINE_SCORERS
    from ..core.progress import tell
    from ..curation.findings import Models, find, is_wrong
    from ..formats.own_data import read_own_data
    from ..formats.records import COMPRESSIONS, Hints, queue_of
    from ..formats.shards import find_shards, is_written_as_a_file
    from ..pairs.caveats import language_notes
    from ..scoring.scorers import score_pairs, scoring_notes, standalone_settings

    settings = standalone_settings(method, model)
    folder, hints = options.photo_folder(file, images), Hints(image_column, caption_column)
    into_a_folder = file.is_dir()
    if keep is not None:
        shards = find_shards(file, folder, hints)
        is_packed = file.suffix.lower() in COMPRESSIONS
        ending = "" if shards or file.is_dir() else "".join(file.suffixes[-1 - is_packed :])
        cleaned = cleaned or output.with_name(
            f"{output.stem}.cleaned{ending.replace('.xlsx', '.csv')}"
        )
        into_a_folder = not is_written_as_a_file(file, cleaned) if shards else file.is_dir()
        options.check_copy(file, cleaned, into_a_folder, [output, gallery])
    data = read_own_data(file, folder, hints)
    outputs = [output, None if into_a_folder else cleaned, gallery]
    options.check_outputs(outputs, [*data.inputs(), *options.model_files(model)])
    table = data.prepare(skip_broken)
    notes = [*table.notes, *language_notes(table.pairs["caption"].tolist())]
    for note in notes:
        tell(note)

    scores = score_pairs(method, table, settings)
    for note in scoring_notes(method, table, settings):
        tell(note)
        notes.append(note)
    write_table(output, scores)
    typer.echo(f"Wrote the scores of {len(scores)} pairs to {output}.")
    found = None
    if method in COSINE_SCORERS:
        unsplit = replace(table, pairs=table.pairs.assign(split=""))
        found, of_findings = find(unsplit, Models(settings.models()[0]), data.document.other_cells)
        for note in of_findings:
            tell(note)
        if wrong := is_wrong(found).sum():
            typer.echo(f"{wrong} pair(s) are probably wrong. `simicl clean` says which, and why.")
    if worst:
        typer.echo("The worst pairs:")
        for pair in scores.nlargest(worst, "difficulty").to_dict("records"):
            described = printable(f"{pair['image']}: {pair['caption'][:200]}")
            typer.echo(f"{pair['score']:8.3f}  {described}")
    if keep and cleaned:
        easiest = scores.nsmallest(max(1, round(keep * len(scores))), "difficulty")["row"]
        gone = data.rows_without(set(easiest))
        data.document.write(cleaned, queue_of(dict.fromkeys(gone, ())))
        typer.echo(f"Wrote the easiest {len(easiest)} pairs to {cleaned}.")
        if others := len(data.records) - len(gone) - len(easiest):
            typer.echo(f"{others} more stay, which are no pairs or belong to a text that stays.")
    if gallery:
        from ..report.gallery import review_command
        from ..report.page import write_gallery

        columns = {"image_column": image_column, "caption_column": caption_column}
        command = review_command(file, images=images, model=model, **columns)
        write_gallery(gallery, method, scores, found, table.photo_folder, notes, command)
        typer.echo(f"Wrote the gallery to {gallery}.")
