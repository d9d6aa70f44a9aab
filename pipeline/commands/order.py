"""simicl order."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..core.errors import InputError, bullet_list
from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..curriculum.plan import Plan
    from ..formats.own_data import OwnData
    from ..formats.records import Hints

PROMPT = "Describe this image."
NO_SHUFFLING = """Train for one epoch, with shuffling turned off:
  transformers, TRL   train_sampling_strategy="sequential"
  LLaMA-Factory       disable_shuffling: true, val_size: 0
  ms-swift            --dataset_shuffle false --train_dataloader_shuffle false
                      --split_dataset_ratio 0
Validate on another file (eval_dataset, --val_dataset): splitting this one spoils its order."""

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
    group_column: options.GroupColumn = None,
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
    from ..formats.messages import dataset_info
    from ..formats.own_data import read_own_data
    from ..formats.records import Hints
    from ..workspace import own_trainer

    study = own_trainer.Study.here()
    definition = study.method(method, buckets, easy)
    file, columns = file or study.file, [image_column, caption_column, group_column]
    is_studied = file is None or bool(study.file and file.resolve() == study.file.resolve())
    if file is None and not (study.dataset and layout):
        raise InputError(
            "Name the caption file. A study of a published data set needs --as messages."
        )
    is_stored = file is None or own_trainer.needs_a_study(definition)
    is_altered = model or images or any(columns) or definition != study.method(method, None, easy)
    if is_stored and (is_altered or not is_studied or study.is_on_a_part):
        cause = "moves captions" if definition.repair else "needs a trained model"
        raise InputError(
            f"{method} {cause if file else 'is of a published data set'}, so only a study's own "
            "plan can be written. Run a study of the whole data set with it, and order there "
            "without --model, --buckets, --images or a column's option."
        )

    inputs, split_seed, together = options.model_files(model), 0, False
    if is_studied and (entry := study.entry):
        its_own = entry.image_column, entry.caption_column, entry.group_column
        columns = [given or own for given, own in zip(columns, its_own, strict=True)]
        images, skip_broken = images or study.root, skip_broken or entry.skip_broken
        split_seed, together = entry.seed, entry.keep_copies_together
    if file is None:
        ending = _ending(output, ".jsonl", phases)
    else:
        if output.resolve().is_relative_to(file.resolve()) and file.is_dir():
            raise InputError(f"{output} would lie in {file}, and be read as part of it next time.")
        if not layout and (definition.repair or definition.rewrite):
            raise InputError("The method changes captions, so add --as messages.")
        folder = options.photo_folder(file, images)
        hints = Hints(columns[0], columns[1], columns[2])
        kind, is_text = (".jsonl", False) if layout else _kind_written(file, folder, hints)
        ending = _ending(output, kind, phases, is_text)
        data = read_own_data(file, folder, hints, split_seed, together)
        data.check_splits()
        source = data.source(skip_broken, needs_pairs=not definition.column)
        _check_layout(file, data, bool(layout))
        inputs += data.inputs()
    options.check_outputs([_phase_file(output, ending, 1) if phases else output], inputs)

    if is_stored:
        plan = own_trainer.stored_plan(study, method)
        typer.echo(f"Following the study's plan for {method}, of {len(plan.pairs)} pairs.")
    if file is None:
        folder, left_out = own_trainer.published_photos(study)
    else:
        training = own_trainer.Training.of(data, source, is_studied and study.has_one_split)
        left_out = training.left_out
        if not is_stored:
            plan = own_trainer.new_plan(study, definition, model, data, training)
        if held_out := len(training.held_out):
            typer.echo(f"Left out the records of {held_out} validation and test photo(s).")
        if copies := sorted(training.copies):
            typer.echo(
                f"Left out {len(copies)} photo(s) that are copies of those:{bullet_list(copies)}"
            )
    plan = replace(plan, pairs=plan.pairs[~plan.pairs["image"].isin(left_out)])
    if not plan.pairs["bucket"].any():
        raise InputError("No pair is left to train on.")
    if layout:
        unpacked = output.with_name(f"{output.name.partition('.')[0]}-photos")
        bucket, write = _as_messages(plan, folder, PROMPT if prompt is None else prompt, unpacked)
    else:
        bucket, write = _as_they_are(plan, data, left_out)

    if phases:
        files = [_phase_file(output, ending, p) for p in range(1, bucket.max() + 1)]
        options.check_outputs(files, inputs)
        _refuse_other_phases(files, ending if output.suffix else "")
        orders = [shuffled(bucket, p, seed, p) for p in range(1, len(files) + 1)]
    else:
        files, orders = [output], [unrolled(bucket, plan.merge_steps, epochs, seed)]
    for path, positions in zip(files, orders, strict=True):
        write(path, positions)
        typer.echo(f"Wrote {len(positions)} records to {path}.")
    if dropped := (plan.pairs["bucket"] == 0).sum():
        typer.echo(f"Left out {dropped} pair(s) that {method} drops.")
    if written := plan.pairs["written"].sum():
        typer.echo(f"{written} of the captions are model-written.")
    typer.echo(NO_SHUFFLING)
    if layout:
        typer.echo(f"The entry for LLaMA-Factory's dataset_info.json:\n  {dataset_info(files[0])}")


def _kind_written(file: Path, folder: Path, hints: "Hints") -> tuple[str, bool]:
    """And whether it may be compressed. It is known before the file is read, which takes long."""
    from ..formats.records import kind_of
    from ..formats.shards import find_shards
    from ..pairs.shard_files import is_tar

    shards = find_shards(file, folder, hints)
    first = shards[0] if shards else file
    if first.is_dir() or is_tar(first):
        raise InputError(f"{file} has no rows to sort, so add --as messages.")
    if not first.exists():
        raise InputError(f"There is no caption file {first}.")
    kind = {".arrow": ".parquet", ".xlsx": ".csv"}.get(kind_of(first), kind_of(first))
    return kind, not shards and kind != ".parquet"


def _check_layout(file: Path, data: "OwnData", as_messages: bool) -> None:
    from ..formats.records import NO_PAIRS

    if not (as_messages or data.document.arrange):
        raise InputError(f"{file} has no rows to sort, so add --as messages.")
    if as_messages and (others := sum(kind in NO_PAIRS for kind in data.unusable.values())):
        raise InputError(
            f"--as messages would lose {others} text(s) of {file} that are no captions. "
            "Leave it out, and the records stay as they are."
        )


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


def _refuse_other_phases(files: list[Path], ending: str) -> None:
    """They would pass for this run's, and nothing proves that they are ours to delete."""
    start = files[0].name.rpartition("phase1")[0]
    like = re.compile(rf"{re.escape(start)}phase\d+{re.escape(ending) or '[.].+'}")
    beside = (path for path in files[0].parent.iterdir() if like.fullmatch(path.name))
    if stale := sorted(map(str, set(beside) - set(files))):
        raise InputError(
            f"This run has {len(files)} phase(s), and those of an earlier run would stay beside "
            f"them. Delete these, or choose another name:{bullet_list(stale)}"
        )


def _as_messages(plan: "Plan", folder: Path, prompt: str, unpacked: Path) -> Items:
    from ..formats.messages import write_messages

    kept = plan.pairs[plan.pairs["bucket"] > 0]
    images, captions = kept["image"].tolist(), kept["caption"].tolist()

    def write(path: Path, positions: "np.ndarray") -> None:
        pairs = ((images[at], captions[at]) for at in positions)
        write_messages(path, pairs, folder, prompt, unpacked)

    return kept["bucket"].to_numpy(), write


def _as_they_are(plan: "Plan", data: "OwnData", left_out: set[str]) -> Items:
    import numpy as np

    from ..formats.entries import UNPLANNED, training_entries

    bucket_of_row = np.full(len(data.records), UNPLANNED)
    bucket_of_row[plan.pairs["row"]] = plan.pairs["bucket"]
    entries, arrange = training_entries(data, bucket_of_row, left_out), data.document.arrange
    assert arrange
    if entries.unscored:
        typer.echo(
            f"{entries.unscored} record(s) without a pair or a score are spread over the buckets."
        )

    def write(path: Path, positions: "np.ndarray") -> None:
        arrange(path, entries.rows[positions].tolist(), entries.revisions)

    return entries.buckets, write
