"""Check the parameters and plug-ins, read the caption files, and write each stage's record.

DVC cannot depend on files outside the workspace, nor on a part of a parameter section, so this
stage always runs. What it writes holds no path and no time, and so is the same on every machine.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from simicl.core.errors import InputError
from simicl.core.files import (
    DigestCache,
    file_digest,
    read_table,
    text_digest,
    write_record,
    write_table,
)
from simicl.core.methods import Method
from simicl.core.params import read_params, section
from simicl.core.plugins import PACING, Plugins, load_plugins, plugin_files
from simicl.core.progress import tell
from simicl.core.stored_folders import copy_out, stored_folder
from simicl.curriculum.buckets import check_bucket_count
from simicl.curriculum.pacing import shares_of
from simicl.encoders.bottom_up import region_files
from simicl.encoders.checkpoints import BOTTOM_UP
from simicl.formats.dataset import FileLayout
from simicl.formats.own_data import CaptionFile
from simicl.pairs.source import Source
from simicl.study.run import key_of
from simicl.workspace.methods import study_methods
from simicl.workspace.pins import Pins
from simicl.workspace.release import check_release
from simicl.workspace.schema import Params

from .records import Records, stamp
from .workspace import (
    COLUMNS,
    DIGESTS,
    DRAWN_PHOTOS,
    FINGERPRINTED,
    LISTED,
    LISTED_TEST_SETS,
    TEST_SETS,
    column_file,
    params_digest,
    record_file,
    run,
)

DEMO_WIDTH, BATCH_FROM_NOTHING = 64, 50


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


def list_columns(params: Params, source: Source, digests: DigestCache) -> pd.DataFrame:
    """Each pair's `row`, and its cells in the other columns of a caption file, as text."""
    entry, rows = params.datasets[params.dataset], [pair.row for pair in source.pairs]

    def write(folder: Path) -> None:
        cells = entry.other_cells(params.dataset, rows) if isinstance(entry, CaptionFile) else {}
        columns = pd.DataFrame([cells.get(row, {}) for row in rows], dtype="str").fillna("")
        write_table(folder / COLUMNS.name, columns.rename(columns={"row": "row_"}).assign(row=rows))

    if source.inspection:  # of shards, which are too large to read on every run
        key = key_of(stamp("prepare"), entry.model_dump(), rows, digests.of(source.files))
        copy_out(stored_folder(key, write), LISTED)
    else:
        write(LISTED)
    return read_table(LISTED / COLUMNS.name)


def check_column(params: Params, columns: pd.DataFrame, column: str, key: str) -> None:
    if not isinstance(entry := params.datasets[params.dataset], CaptionFile):
        raise InputError(
            f"{key}: a column needs a caption file of your own, with `layout: captions`, "
            f"and datasets.{params.dataset} has `layout: {entry.layout}`."
        )
    if column not in (others := columns.columns.drop("row")):
        named = ", ".join(others) or "none"
        raise InputError(f"{key}: the caption file has no column {column!r}. Its others: {named}.")


def list_scores(source: Source, method: str, cells: pd.Series) -> str:
    """Writes the cells that are a method's scores, and returns their hash."""
    rows = [(p.row, p.origin, text) for p, text in zip(source.pairs, cells, strict=True)]
    write_table(column_file(method), pd.DataFrame(rows, columns=["row", "origin", "text"]))
    return file_digest(column_file(method))


def check_methods(params: Params, methods: dict[str, Method], plugins: Plugins, pairs: int) -> None:
    for name, method in methods.items():
        own = params.define.get(name)
        key = f"define.{name}.L" if own and own.L else "curriculum.L"
        check_bucket_count(method.L or 1, pairs, key)
        if own and own.steps and not method.steps:
            tell(f"Warning: define.{name}.steps has no effect, since its pacing is baby-step.")
        if method.L and (rule := plugins.get((PACING, method.pacing or ""))):
            shares_of(rule, method.L)


def advise(params: Params) -> None:
    if params.model.is_pretrained and params.train.batch_pairs >= BATCH_FROM_NOTHING:
        tell(
            "Note: the `train` parameters look like those for a captioner from nothing. "
            "recipes/pretrained.txt has values for fine-tuning."
        )
    if not params.model.is_pretrained and params.model.width == DEMO_WIDTH:
        tell(
            f"Note: model.width is {DEMO_WIDTH}, the demo's, which is small for real photos. "
            "recipes/real-photos.txt has a larger model."
        )


def main() -> None:
    check_release(Path())
    params, plugins = section(read_params(announce=True), Params), load_plugins(plugin_files())
    methods, digests = study_methods(params, plugins), DigestCache(DIGESTS)

    source = params.datasets[params.dataset].read(params.dataset, DRAWN_PHOTOS)
    check_methods(params, methods, plugins, len(source.only("train").pairs) or len(source.pairs))
    columns = list_columns(params, source, digests)
    if params.report.by:
        check_column(params, columns, params.report.by, "report.by")
    regions = {
        "features": list_pairs(params, params.dataset, source, LISTED, digests),
        "test_sets": list_test_sets(params, digests),
    }
    if isinstance(params.datasets[params.dataset], FileLayout):
        advise(params)

    pins = Pins(digests)
    for stage, method, record in Records(params, methods, plugins, pins):
        if stage in regions:
            record = record | {"regions": regions[stage]}
        if "column" in record:
            column: str = record["column"]
            check_column(params, columns, column, f"define.{method}.score")
            record = record | {"cells": list_scores(Source.load(LISTED), method, columns[column])}
        # With sorted keys, so that a release which only rearranges a record reruns nothing.
        in_order = json.loads(json.dumps(stamp(stage) | record, sort_keys=True))
        write_record(record_file(stage, method), in_order)
    write_record(FINGERPRINTED, {"sha256": params_digest()})
    pins.save()
    digests.save()


if __name__ == "__main__":
    run("fingerprint", main)
