"""simicl order."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..core.errors import InputError
from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..curriculum.plan import Plan
    from ..formats.own_data import OwnData

PROMPT = "Describe this image."
NO_SHUFFLING = """Train for one epoch, with shuffling turned off:
  transformers, TRL   train_sampling_strategy="sequential"
  LLaMA-Factory       disable_shuffling: true
  ms-swift            --dataset_shuffle false --train_dataloader_shuffle false"""

# Each item's bucket, and the call that writes the items at some positions.
Items = tuple["np.ndarray", Callable[[Path, "np.ndarray"], None]]


def order(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The new file.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help=f"{options.FILE_HELP} In a workspace, the study's.",
            callback=options.local,
        ),
    ] = None,
    images: options.Images = None,
    method: Annotated[
        str, typer.Option(help="A study's method, a defined one, or column:NAME.")
    ] = "simi",
    easy: Annotated[
        Literal["low", "high"] | None, typer.Option(help="A column's easy end. By default, low.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another pretrained model, or its folder.")
    ] = None,
    buckets: Annotated[
        int | None, typer.Option(metavar="L", min=1, help="By default the method's, or 3.")
    ] = None,
    epochs: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Passes over ever more buckets.")
    ] = 1,
    phases: Annotated[bool, typer.Option("--phases", help="Write a file for each phase.")] = False,
    layout: Annotated[
        Literal["messages"] | None, typer.Option("--as", help="Write pairs as chat records.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help=f"Their question. By default: {PROMPT}")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the shuffling within a phase.")] = 0,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Write the training records from easy to hard, for a trainer of your own.

    \b
    Examples:
      simicl order train.jsonl -o ordered.jsonl --epochs 3
      simicl order captions.csv --images photos --as messages -o ordered.jsonl
    """
    if prompt is not None and not layout:
        raise InputError("--prompt needs --as messages.")
    if phases and epochs > 1:
        raise InputError("With --phases, your trainer sets each file's epochs. Leave out --epochs.")

    from ..curriculum.unrolling import shuffled, unrolled
    from ..formats.entries import held_out_photos
    from ..formats.own_data import read_own_data
    from ..formats.records import Hints
    from ..workspace import own_trainer

    study = own_trainer.Study.here()
    definition = study.method(method, buckets, easy)
    file = file or study.file
    is_studied = file is None or bool(study.file and file.resolve() == study.file.resolve())
    is_as_studied = is_studied and not model and definition == study.method(method, None, easy)
    if is_as_studied and study.is_on_a_part:
        typer.echo("The study ran on a part of the file, so the plan is made again for all of it.")
        is_as_studied = False
    plan = own_trainer.stored_plan(method, definition) if is_as_studied else None
    if plan:
        typer.echo(f"Following the study's plan for {method}.")
    if file is None:
        if not (plan and layout):
            raise InputError(
                "Name the caption file. A study of a published data set needs --as messages, and "
                "a method that `dvc repro` has planned."
            )
        data, folder, inputs = None, own_trainer.study_pairs().photo_folder, []
        ending = _ending(output, ".jsonl", phases)
    else:
        hints, split_seed, together = Hints(image_column, caption_column), 0, False
        if is_studied and (entry := study.entry):
            named = image_column or entry.image_column, caption_column or entry.caption_column
            hints, split_seed = Hints(*named, entry.group_column), entry.seed
            images, skip_broken = images or study.root, skip_broken or entry.skip_broken
            together = entry.keep_copies_together
        if output.resolve().is_relative_to(file.resolve()) and file.is_dir():
            raise InputError(f"{output} would lie in {file}, and be read as part of it next time.")
        folder = options.photo_folder(file, images)
        data = read_own_data(file, folder, hints, split_seed, together)
        data.check_splits()
        data, inputs = replace(data, usable=data.source(skip_broken)), data.inputs()
        kind = _kind_written(file, data, bool(layout), definition.repair or definition.rewrite)
        is_text = not (layout or data.document.inspection or kind == ".parquet")
        ending = _ending(output, kind, phases, is_text)
    inputs += options.model_files(model)
    options.check_outputs([_phase_file(output, ending, 1) if phases else output], inputs)

    held_out: set[str] = set()
    if data:
        held_out = held_out_photos(data)
        if is_studied:
            held_out |= own_trainer.held_out_by_study(data, study.is_on_a_part)
        plan = plan or own_trainer.new_plan(study, definition, model, data, held_out)
    assert plan
    if layout:
        unpacked = output.with_name(f"{output.name.partition('.')[0]}-photos")
        bucket, write = _as_messages(plan, folder, PROMPT if prompt is None else prompt, unpacked)
    else:
        assert data
        bucket, write = _as_they_are(plan, data, held_out)

    if phases:
        files = [_phase_file(output, ending, p) for p in range(1, bucket.max() + 1)]
        options.check_outputs(files, inputs)
        orders = [shuffled(bucket, p, seed, p) for p in range(1, len(files) + 1)]
    else:
        files, orders = [output], [unrolled(bucket, plan.merge_steps, epochs, seed)]
    for path, positions in zip(files, orders, strict=True):
        write(path, positions)
        typer.echo(f"Wrote {len(positions)} records to {path}.")
    if held_out:
        typer.echo(f"Left out the records of {len(held_out)} validation and test photo(s).")
    if dropped := (plan.pairs["bucket"] == 0).sum():
        typer.echo(f"Left out {dropped} pair(s) that {method} drops.")
    if written := plan.pairs["written"].sum():
        typer.echo(f"{written} of the captions are model-written.")
    typer.echo(NO_SHUFFLING)


def _kind_written(file: Path, data: "OwnData", as_messages: bool, changes_captions: bool) -> str:
    from ..formats.records import NO_PAIRS, kind_of

    if as_messages:
        if others := sum(kind in NO_PAIRS for kind in data.unusable.values()):
            raise InputError(
                f"--as messages would lose {others} text(s) of {file} that are no captions. "
                "Leave it out, and the records stay as they are."
            )
        return ".jsonl"
    if changes_captions or not data.document.arrange:
        cause = "The method changes captions" if changes_captions else f"{file} has no rows to sort"
        raise InputError(f"{cause}, so add --as messages.")
    is_table = kind_of(first := data.document.files[0]) in (".parquet", ".arrow")
    return ".parquet" if is_table else kind_of(first)


def _ending(output: Path, kind: str, phases: bool, may_be_packed: bool = False) -> str:
    """Of the files to write. Phases may go into a folder, which has none."""
    from ..formats.records import kind_of

    if phases and not output.suffix:
        return kind
    if (kind_of(output) if may_be_packed else output.suffix.lower()) != kind:
        raise InputError(f"{output} must end in {kind}.")
    return "".join(output.suffixes[-1 - (output.suffix.lower() != kind) :])


def _phase_file(output: Path, ending: str, phase: int) -> Path:
    if not output.suffix:
        return output / f"phase{phase}{ending}"
    return output.with_name(f"{output.name.removesuffix(ending)}-phase{phase}{ending}")


def _as_messages(plan: "Plan", folder: Path, prompt: str, unpacked: Path) -> Items:
    from ..formats.messages import write_messages

    kept = plan.pairs[plan.pairs["bucket"] > 0]
    images, captions = kept["image"].tolist(), kept["caption"].tolist()

    def write(path: Path, positions: "np.ndarray") -> None:
        pairs = ((images[at], captions[at]) for at in positions)
        write_messages(path, pairs, folder, prompt, unpacked)

    return kept["bucket"].to_numpy(), write


def _as_they_are(plan: "Plan", data: "OwnData", held_out: set[str]) -> Items:
    import numpy as np

    from ..formats.entries import training_entries

    bucket_of_row = np.zeros(len(data.records), int)
    bucket_of_row[plan.pairs["row"]] = plan.pairs["bucket"]
    entries, arrange = training_entries(data, bucket_of_row, held_out), data.document.arrange
    assert arrange
    if entries.unscored:
        typer.echo(f"{entries.unscored} record(s) without a pair are spread over the buckets.")

    def write(path: Path, positions: "np.ndarray") -> None:
        arrange(path, entries.rows[positions].tolist(), entries.revisions)

    return entries.buckets, write
