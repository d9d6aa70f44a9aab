"""simicl compare."""

import json
from dataclasses import replace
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
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="Or BLEU-4, ROUGE-L, overlap, or one in plugins/.")
    ] = "CIDEr",
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Repeat the scores for each of its values.")
    ] = None,
    group_column: options.GroupColumn = None,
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

    import pandas as pd

    from ..core.plugins import load_plugins, plugin_files
    from ..evaluation.caption_check import caption_faults
    from ..evaluation.caption_metrics import DECIDING, metric_named, score_captions
    from ..evaluation.references import References
    from ..formats.predictions import read_matched
    from ..formats.records import Hints
    from ..pairs.related import families
    from ..report import verdicts
    from ..report.comparison import Comparison, Run
    from ..report.sections import Summary, warnings

    chosen = metric_named(metric, {} if metric in DECIDING else load_plugins(plugin_files()))
    hints = Hints(image_column, caption_column, group_column)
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
    table, count = matched[first].table(references.parent), max(map(len, files.values()))
    groups = families(table.pairs).groupby(table.pairs["image"]).first()
    notes += [
        f"{name} has one file, so the intervals do not cover how it varies with the seed."
        for name, own in files.items()
        if len(own) < count
    ]
    read = dict.fromkeys(line for own in matched.values() for line in own.read)
    for line in [*read, *(f"Warning: {note}" for note in notes)]:
        typer.echo(printable(line), err=True)
    for name, own in files.items():
        if len({tuple(captions[file].values()) for file in own}) < len(own):
            raise InputError(
                f"Two runs of {name} have the very same captions, which would hide the seeds' "
                "noise. Train each with a seed of its own."
            )
    photos = table.photos_with(matched[first].columns()) if by or chosen.plugin else pd.DataFrame()
    if by and by not in photos:
        others = ", ".join(photos.columns.drop(["image", "path", "references"])) or "none"
        raise InputError(f"--by: {references} has no column {by!r}. Its others: {others}.")
    tokenized = References(true)
    scores = {
        f: score_captions(own, tokenized, None, chosen, photos.copy) for f, own in captions.items()
    }
    if cause := scores[first].left_out.get("CIDEr"):
        raise InputError(f"There is no verdict without CIDEr: {cause}.")

    values = {
        name: pd.DataFrame(
            [scores[f].by_image[metric] for f in own * (count // len(own))], columns=[*true]
        )
        for name, own in files.items()
    }
    standings = verdicts.Standings.judged(values, groups, metric, baseline)
    runs_made = [
        Run(n, seed, scores[f].overall) for n, own in files.items() for seed, f in enumerate(own)
    ]
    comparison, answer = Comparison(runs_made, metric), verdicts.answer(standings)
    sections = [comparison.scores_section(), verdicts.verdict_section(standings)]
    found = {
        "scores": {name: comparison.test_scores(name) for name in files},
        "verdicts": verdicts.as_metrics(standings.verdicts),
        "answer": answer,
    }
    if by:
        column = photos.set_index("image")[by]
        section, found["by"] = verdicts.by_value(values, groups, column, metric, baseline)
        sections.append(section)
    summary = Summary(answer, sections, f"The runs test {verdicts.photos_in(groups)}.")
    typer.echo(json.dumps(found) if as_json else printable_lines(summary.text()))
    if page:
        from ..report.page import write_comparison

        shown = {name: own[0] for name, own in seeds.items()}
        write_comparison(
            page, replace(summary, sections=[*sections, *warnings(notes)]), shown, true
        )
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
    if len(set(seeds.values()) - {1}) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in seeds.items())
        raise InputError(
            f"Runs are paired by seed, so each name needs one file or as many: {counts}."
        )
    return files
