"""simicl evaluate."""

import json
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import printable
from . import options


class Key(StrEnum):
    ID, NAME = "id", "name"


PredictionColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of predictions, if it is unusual.")
]
MatchBy = Annotated[
    Key | None,
    typer.Option(help="Whether a predicted photo's number is its id or its file's name."),
]


def evaluate(
    predictions: Annotated[
        Path, typer.Argument(help='JSON: [{"image_id": 42, "caption": "A dog runs."}, ...]')
    ],
    references: options.References,
    only_predicted: options.OnlyPredicted = False,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    prediction_column: PredictionColumn = None,
    match_by: MatchBy = None,
    as_json: options.AsJson = False,
) -> None:
    """Score any system's captions: BLEU-4, METEOR, ROUGE-L, CIDEr and SPICE, times 100.

    A metric that cannot run is left out, with its reason on standard error.

    \b
    Example:
      simicl evaluate results.json --references captions_val2014.json --only-predicted
    """
    from ..evaluation.caption_check import caption_faults
    from ..evaluation.caption_metrics import score_captions
    from ..evaluation.java_metrics import Meteor
    from ..evaluation.references import References
    from ..formats.predictions import read_matched
    from ..formats.records import Hints

    hints = Hints(image_column, caption_column)
    captions, matched, notes, read, *_ = read_matched(
        predictions, references, hints, only_predicted, prediction_column, match_by
    )
    notes += [fault.text for fault in caption_faults({"": [captions]}, matched)]
    for line in [*read, *(f"Warning: {note}" for note in notes)]:
        typer.echo(printable(line), err=True)
    typer.echo(f"Scoring {len(captions)} captions.", err=True)
    with closing(Meteor()) as meteor:
        scores = score_captions(captions, References(matched), meteor)
    for note in scores.notes():
        typer.echo(note, err=True)
    if as_json:
        typer.echo(
            json.dumps({metric: round(value, 3) for metric, value in scores.overall.items()})
        )
    else:
        for metric, value in scores.overall.items():
            typer.echo(f"{metric:8}{value:6.1f}")
