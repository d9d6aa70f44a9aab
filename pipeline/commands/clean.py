"""simicl clean."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError, printable, printable_lines
from . import options

if TYPE_CHECKING:
    import pandas as pd

    from ..formats.own_data import OwnData
    from ..formats.records import Hints

HEADINGS = {"drop": "Dropped", "rewrite": "Given a model-written caption", "move": "Moved"}
HEADINGS |= {"review": "Kept, but worth a look", "keep": "Kept"}
FEWEST_FOR_A_SHARE = 20


class Engine(StrEnum):
    local = "local"
    ray = "ray"


def clean(
    file: options.CaptionFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help="The cleaned copy, of the same kind."),
    ],
    images: options.Images = None,
    findings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each pair: .parquet, .csv or .jsonl."),
    ] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Also look for wrong details. Far slower.")
    ] = False,
    fast: Annotated[
        bool, typer.Option("--fast", help="Use the quicker CLIP. A few findings differ.")
    ] = False,
    review: Annotated[
        Path | None,
        typer.Option(metavar="PAGE.html", help="Write a page to decide on doubted pairs."),
    ] = None,
    review_top: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Also put the N most doubted pairs on that page."),
    ] = None,
    decisions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Apply what you decided on that page.")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=options.local,
            help="Judge a small batch beside this earlier, larger file.",
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another SigLIP or CLIP, or its folder.")
    ] = None,
    vlm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=options.VLM_HELP),
    ] = None,
    served_model: options.ServedModel = None,
    suggest: Annotated[
        bool,
        typer.Option("--suggest", help="Show a model-written caption beside each on the page."),
    ] = False,
    rewrite: Annotated[
        bool,
        typer.Option("--rewrite", help="Keep a wrong pair's photo, with a model-written caption."),
    ] = False,
    captioner: Annotated[
        str | None, typer.Option(metavar="DIR", help=f"For those two. {options.CAPTIONER_HELP}")
    ] = None,
    engine: Annotated[
        Engine, typer.Option(help="ray spreads shards over a Ray cluster. See RAY_ADDRESS.")
    ] = Engine.local,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    group_column: options.GroupColumn = None,
) -> None:
    """Write your caption file back without its wrong pairs, and say why each one went.

    \b
    Examples:
      simicl clean captions.csv --images photos -o clean.csv --review review.html
      simicl clean captions.csv --images photos -o clean.csv --decisions decisions.csv
      simicl clean 'shards/{00000..00099}.tar' -o clean/ --findings findings.parquet
    """
    import pandas as pd

    from ..curation.cleaning import find_in_file
    from ..curation.decisions import (
        decided,
        edits_of,
        read_decisions,
        revisions_of,
        with_twins_doubted,
    )
    from ..curation.findings import Models
    from ..curation.lessons import taught
    from ..curation.rewriting import Writer, rewritten
    from ..formats.export import check_suffix, export_table
    from ..formats.own_data import read_own_data
    from ..formats.records import ANSWER, SEVERAL_PHOTOS, Hints, queue_of
    from ..formats.shards import find_shards, is_written_as_a_file

    vlm, captioner = options.with_served_model(served_model, vlm, captioner)
    if vlm and not thorough:
        raise InputError("--vlm needs --thorough.")
    if suggest and not review:
        raise InputError("--suggest needs --review PAGE.html, which shows the suggestions.")
    if review_top and not review:
        raise InputError("--review-top needs --review PAGE.html, which shows those pairs.")
    if captioner and not (suggest or rewrite):
        raise InputError("--captioner needs --suggest or --rewrite.")
    options.check_captioner(captioner)
    if findings:
        check_suffix(findings, "the findings' file")
    if review and review.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{review} will be a page, so its name must end in .html.")
    folder = options.photo_folder(file, images)
    hints = Hints(image_column, caption_column, group_column)
    shards, models = find_shards(file, folder, hints), Models.named(model, thorough, vlm, fast)
    into_a_folder = not is_written_as_a_file(file, output) if shards else file.is_dir()

    def check_outputs(inputs: list[Path]) -> None:
        options.check_copy(file, output, into_a_folder, [findings, review])
        inputs = [*inputs, *filter(None, [decisions])]
        inputs += (own for name in (model, vlm, captioner) for own in options.model_files(name))
        options.check_outputs([None if into_a_folder else output, findings, review], inputs)

    if shards:  # which take long to read
        check_outputs(shards)
    if engine is Engine.ray:
        if not shards:
            raise InputError(f"--engine ray is for shards, and {file} is none.")
        from ..curation.ray_engine import fill_the_store

        fill_the_store(shards, hints, models.encoder)
    data = read_own_data(file, folder, hints)
    if not data.usable.pairs and not {ANSWER, SEVERAL_PHOTOS} & {*data.unusable.values()}:
        data.source(skip_broken=True)  # which says why: most likely --images is another folder
    known = _read_reference(reference, images, hints) if reference else None
    check_outputs([*data.inputs(), *(known.inputs() if known else [])])
    if reference and into_a_folder:
        options.check_new_folder(output, reference, [])
    listed = pd.DataFrame([record[:2] for record in data.records], columns=["image", "caption"])
    chosen, of_decisions = (
        read_decisions(decisions, listed, data.document.other_cells) if decisions else ({}, [])
    )

    proposed, notes = find_in_file(data, models, known)
    proposed, of_lessons = taught(proposed, chosen)
    proposed = with_twins_doubted(proposed, chosen)
    if rewrite:
        proposed = rewritten(proposed, data, Writer(captioner), models, known, chosen)
    notes = [*data.usable.notes, *notes, *of_decisions, *of_lessons]
    found = decided(proposed, chosen)
    edits = edits_of(chosen)
    data.document.write(output, queue_of(revisions := revisions_of(found, edits)))
    if findings:
        export_table(findings, found)
    if review:
        from ..report.review import write_review

        suggester = partial(_suggestions, captioner, folder) if suggest else None
        notes += write_review(
            review,
            file.absolute().name,
            proposed,
            chosen,
            folder,
            data.document.other_cells,
            suggester,
            review_top,
        )

    for note in notes:
        typer.echo(printable_lines(note), err=True)
    written = len(found) + sum(len(own) - 1 for own in revisions.values())
    edited = f", {len(edits)} of them edited" if edits else ""
    typer.echo(printable(f"Read {len(found)} pairs, and wrote {written} to {output}{edited}."))
    if columns := data.document.columns:
        typer.echo(printable(f"The columns that were read: {', '.join(columns)}."))
    _summarise(found, thorough)
    if (found["action"] == "rewrite").any():
        typer.echo("Train on model-written captions, but keep them out of validation and test.")
    if findings:
        typer.echo(printable(f"Each pair's finding is in {findings}."))
    if review:
        typer.echo(printable(f"Next: open {review}, decide, and download your decisions."))
        typer.echo("Then run this command again with --decisions decisions.csv.")
    elif not decisions and (found["action"] != "keep").any():
        typer.echo("Next: add --review review.html to see these pairs and decide on them.")
    if not (thorough or decisions):
        typer.echo("Most captions with one wrong detail are not counted. --thorough finds more.")


def _read_reference(file: Path, images: Path | None, hints: "Hints") -> "OwnData":
    """Its photos are in the folder of --images, or else beside it."""
    from ..formats.own_data import read_own_data

    if images and not file.is_dir() and (known := read_own_data(file, images, hints)).usable.pairs:
        return known
    return read_own_data(file, options.photo_folder(file, None), hints)


def _suggestions(captioner: str | None, folder: Path, images: list[str]) -> dict[str, str]:
    from ..captioning.model_folder import named_captioner
    from ..pairs.source import prepare_photos

    return named_captioner(captioner).caption_photos(prepare_photos(folder, images), options.BEAM)


def _summarise(found: "pd.DataFrame", thorough: bool) -> None:
    """Each row that was read is under one heading."""
    from ..curation.doubt import wrong_share

    for action, heading in HEADINGS.items():
        if len(own := found["reason"][found["action"] == action]):
            typer.echo(f"{heading}: {len(own)}")
            for reason, count in own[own != ""].value_counts().items():
                typer.echo(f"{count:8}  {reason}")
    if len(doubts := found["doubt"][found["score"].notna()]) >= FEWEST_FOR_A_SHARE:
        share, low, high = wrong_share(doubts.to_numpy())
        kind = "are wrong" if thorough else "fit their photo poorly"
        typer.echo(
            f"An estimated {share:.1%} of the {len(doubts)} judged captions {kind} "
            f"(95% interval: {low:.1%} to {high:.1%})."
        )
