"""simicl evaluate."""

import json
from pathlib import Path
from typing import Annotated

import typer

from . import options


def evaluate(
    predictions: Annotated[
        Path, typer.Argument(help='JSON: [{"image_id": 42, "caption": "A dog runs."}, ...]')
    ],
    references: Annotated[
        Path, typer.Option(metavar="FILE", help="COCO caption annotations with the same ids.")
    ],
    only_predicted: Annotated[
        bool, typer.Option("--only-predicted", help="Pass over images that have no prediction.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Score any system's captions: BLEU-4, METEOR, ROUGE-L, CIDEr and SPICE, times 100.

    A metric that cannot run is left out, with its reason on standard error.

    \b
    Example:
      simicl evaluate results.json --references captions_val2014.json --only-predicted
    """
    from ..evaluation.caption_metrics import score_captions
    from ..evaluation.results import read_matched

    captions, matched = read_matched(predictions, references, only_predicted)
    empty = sum(not caption for caption in captions.values())
    note = f", {empty} of them empty" if empty else ""
    typer.echo(f"Scoring {len(captions)} captions{note}.", err=True)
    scores = score_captions(captions, matched)
    for note in scores.notes():
        typer.echo(note, err=True)
    if as_json:
        typer.echo(
            json.dumps({metric: round(value, 3) for metric, value in scores.overall.items()})
        )
    else:
        for metric, value in scores.overall.items():
            typer.echo(f"{metric:8}{value:6.1f}")
