"""Check the parameters and plug-ins, read the caption files, and write each stage's record.

DVC cannot depend on files outside the workspace, nor on a part of a parameter section, so this
stage always runs. What it writes holds no path and no time, and so is the same on every machine.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from simicl.core.errors import InputError
from simicl.core.files import DigestCache, file_digest, text_digest, write_record, write_table
from simicl.core.methods import Method
from simicl.core.params import read_params, section
from simicl.core.plugins import PACING, Plugins, load_plugins, plugin_files
from simicl.core.progress import tell
from simicl.curriculum.buckets import check_bucket_count
from simicl.curriculum.pacing import shares_of
from simicl.encoders.bottom_up import region_files
from simicl.encoders.checkpoints import BOTTOM_UP
from simicl.formats.dataset import FileLayout
from simicl.formats.own_data import CaptionFile
from simicl.pairs.caveats import scratch_notes
from simicl.pairs.source import Source
from simicl.workspace.methods import study_methods
from simicl.workspace.pins import Pins
from simicl.workspace.release import check_release
from simicl.workspace.schema import Params

from .records import Records, stamp
from .workspace import (
    DIGESTS,
    DRAWN_PHOTOS,
    LISTED,
    LISTED_TEST_SETS,
    TEST_SETS,
    column_file,
    model_folder,
    record_file,
    run,
    teacher_file,
)

DEMO_WIDTH, DEMO_WARMUP = 64, 200


def list_pairs(
    params: Params, name: str, source: Source, folder: Path, digests: DigestCache
) -> str:
    """Returns the hash of its region features, if the study reads those."""

    def digest(files: Iterable[Path]) -> str:
        return text_digest(" ".join(digests.of(files)))

    is_drawn = not isinstance(params.datasets[name], FileLayout)
    photos = None if is_drawn else digest(source.existing_photos())
    source.save(folder)
    write_record(folder / "photos.json", {"photos": photos})
    if params.features.encoder != BOTTOM_UP:
        return ""
    if source.place.regions is None:
        raise InputError(
            f"features.encoder is {BOTTOM_UP}, but datasets.{name}.regions is not set."
        )
    return digest(region_files(source.place.regions))


def list_test_sets(params: Params, digests: DigestCache) -> dict[str, str]:
    regions = {}
    LISTED_TEST_SETS.mkdir(parents=True, exist_ok=True)
    for name in params.test_sets:
        source = params.datasets[name].read_test_set(name, TEST_SETS / name / "photos")
        source.check_splits("test")
        regions[name] = list_pairs(params, name, source, LISTED_TEST_SETS / name, digests)
    return regions


def list_column(params: Params, name: str, column: str) -> str:
    """Writes the cells that are a method's scores, and returns their hash."""
    entry, key = params.datasets[params.dataset], f"define.{name}.score"
    if not isinstance(entry, CaptionFile):
        raise InputError(
            f"{key}: a column needs a caption file of your own, with `layout: captions`, "
            f"and datasets.{params.dataset} has `layout: {entry.layout}`."
        )
    pairs = Source.load(LISTED).pairs
    cells = entry.other_cells(params.dataset, [pair.row for pair in pairs])
    columns = dict.fromkeys(heading for own in cells.values() for heading in own)
    if column not in columns:
        others = ", ".join(columns) or "none"
        raise InputError(f"{key}: the caption file has no column {column!r}. Its others: {others}.")
    rows = [(p.row, p.origin, cells.get(p.row, {}).get(column, "")) for p in pairs]
    write_table(column_file(name), pd.DataFrame(rows, columns=["row", "origin", "text"]))
    return file_digest(column_file(name))


def check_methods(params: Params, methods: dict[str, Method], plugins: Plugins, pairs: int) -> None:
    for name, method in methods.items():
        own = params.define.get(name)
        key = f"define.{name}.L" if own and own.L else "curriculum.L"
        check_bucket_count(method.L or 1, pairs, key)
        if own and own.steps and not method.steps:
            tell(f"Warning: define.{name}.steps has no effect, since its pacing is baby-step.")
        if method.L and (rule := plugins.get((PACING, method.pacing or ""))):
            shares_of(rule, method.L)


def advise(params: Params, training_pairs: int) -> None:
    if params.model.is_pretrained:
        if params.train.warmup_steps == DEMO_WARMUP:
            tell(
                "Note: the `train` parameters are those for a captioner from nothing. "
                "recipes/pretrained.txt has values for fine-tuning."
            )
        return
    for note in scratch_notes(training_pairs):
        tell(note)
    if params.model.width == DEMO_WIDTH:
        tell(
            f"Note: model.width is {DEMO_WIDTH}, the demo's, which is small for real photos. "
            "recipes/real-photos.txt has a larger model."
        )


def make_teachers_folders(params: Params) -> None:
    """Stages depend on these, which stay empty where no trained model is needed."""
    folders = [teacher_file(n).parent for n in params.methods]
    folders += [teacher_file(method.score).parent for method in params.define.values()]
    folders += [Path("data/taught", name) for name in params.methods]
    for folder in (*folders, model_folder("vanilla", 0).parent):
        folder.mkdir(parents=True, exist_ok=True)


def main() -> None:
    check_release(Path())
    params, plugins = section(read_params(announce=True), Params), load_plugins(plugin_files())
    methods, digests = study_methods(params, plugins), DigestCache(DIGESTS)

    source = params.datasets[params.dataset].read(params.dataset, DRAWN_PHOTOS)
    source.check_splits("train", "val", "test")
    check_methods(params, methods, plugins, training_pairs := len(source.only("train").pairs))
    regions = {
        "features": list_pairs(params, params.dataset, source, LISTED, digests),
        "test_sets": list_test_sets(params, digests),
    }
    if isinstance(params.datasets[params.dataset], FileLayout):
        advise(params, training_pairs)

    pins = Pins(digests)
    for stage, method, record in Records(params, methods, plugins, pins):
        if stage in regions:
            record = record | {"regions": regions[stage]}
        if "column" in record:
            record = record | {"cells": list_column(params, method, record["column"])}
        # With sorted keys, so that a release which only rearranges a record reruns nothing.
        in_order = json.loads(json.dumps(stamp(stage) | record, sort_keys=True))
        write_record(record_file(stage, method), in_order)
    make_teachers_folders(params)
    pins.save()
    digests.save()


if __name__ == "__main__":
    run("fingerprint", main)
