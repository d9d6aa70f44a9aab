"""simicl compare."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable, printable_lines
from . import options
from .evaluate import MatchBy, PredictionColumn


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=PREDICTIONS...", help="Repeat a name for each seed, in the same order."
        ),
    ],
    references: options.References,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default vanilla and random, or else the first name."),
    ] = None,
    page: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the verdict as an HTML page.")
    ] = None,
    only_predicted: options.OnlyPredicted = False,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    prediction_column: PredictionColumn = None,
    match_by: MatchBy = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether one way of training beats another, or the gap is noise.

    \b
    Example:
      simicl compare --references test.csv plain=p0.json plain=p1.json simi=s0.json simi=s1.json
    """
    files = _files_by_name(runs)
    if baseline and baseline not in files:
        raise InputError(f"--baseline {baseline} is none of the names: {', '.join(files)}.")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page} will be a page, so its name must end in .html.")
    options.check_outputs([page], [references, *(file for own in files.values() for file in own)])

    import numpy as np
    import pandas as pd

    from ..evaluation.caption_check import caption_faults
    from ..evaluation.caption_metrics import score_captions
    from ..evaluation.references import References
    from ..evaluation.verdict import compare_methods, controls_among
    from ..formats.predictions import read_matched
    from ..formats.records import Hints
    from ..report.comparison import Comparison, Run
    from ..report.sections import Summary, warnings
    from ..report.verdicts import Standings, answer, as_metrics, verdict_section

    hints = Hints(image_column, caption_column)
    matched = {
        file: read_matched(file, references, hints, only_predicted, prediction_column, match_by)
        for own in files.values()
        for file in own
    }
    first = next(iter(matched))
    true = matched[first].references
    if odd := [file for file, own in matched.items() if own.references != true]:
        raise InputError(
            f"{odd[0]} and {first} are of different photos or languages. All runs need the same."
        )
    captions = {file: own.captions for file, own in matched.items()}
    notes = [*dict.fromkeys(note for own in matched.values() for note in own.notes)]
    seeds = {name: [captions[file] for file in own] for name, own in files.items()}
    notes += [fault.text for fault in caption_faults(seeds, true)]
    read = dict.fromkeys(line for own in matched.values() for line in own.read)
    for line in [*read, *(f"Warning: {note}" for note in notes)]:
        typer.echo(printable(line), err=True)
    for name, own in files.items():
        if len({tuple(captions[file].values()) for file in own}) < len(own):
            raise InputError(
                f"Two runs of {name} have the very same captions, which would hide the seeds' "
                "noise. Train each with a seed of its own."
            )
    tokenized = References(true)
    scores = {file: score_captions(own, tokenized, None) for file, own in captions.items()}
    if cause := scores[first].left_out.get("CIDEr"):
        raise InputError(f"There is no verdict without CIDEr: {cause}.")

    ciders = {
        name: np.array([[*scores[file].cider_by_image.values()] for file in own])
        for name, own in files.items()
    }
    verdicts = compare_methods(ciders, baseline)
    standings = Standings(verdicts, controls_among(list(files), baseline))
    comparison = Comparison(
        [
            Run(name, seed, scores[file].overall, pd.DataFrame())
            for name, own in files.items()
            for seed, file in enumerate(own)
        ]
    )
    sections = [comparison.scores_section(), verdict_section(standings, len(true))]
    if as_json:
        means = {name: comparison.test_scores(name) for name in files}
        found = {"scores": means, "verdicts": as_metrics(verdicts), "answer": answer(standings)}
        typer.echo(json.dumps(found))
    else:
        typer.echo(printable_lines(Summary(answer(standings), sections).text()))
    if page:
        from ..report.page import write_comparison

        shown = {name: own[0] for name, own in seeds.items()}
        summary = Summary(answer(standings), [*sections, *warnings(notes)])
        write_comparison(page, summary, shown, true)
        typer.echo(f"Wrote the page to {page}.", err=True)


def _files_by_name(runs: list[str]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for run in runs:
        name, _, file = run.partition("=")
        if not (name and file):
            raise InputError(f"{run!r} is not NAME=PREDICTIONS, such as simi=seed0.json.")
        files.setdefault(name, []).append(Path(file).expanduser())
    if len(files) < 2:
        raise InputError("A comparison needs two names, such as plain=a.json simi=b.json.")
    seeds = {name: len(own) for name, own in files.items()}
    if len(set(seeds.values())) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in seeds.items())
        raise InputError(f"Runs are paired by seed, so each name needs as many files: {counts}.")
    return files
