"""Check that every photo opens, and write the one table of pairs with its folds."""

from simicl.core.errors import bullet_list
from simicl.core.files import read_table, write_table
from simicl.core.params import section
from simicl.core.progress import tell
from simicl.formats.layouts import DatasetEntry
from simicl.pairs.caveats import sets_of_copies
from simicl.pairs.part import Part
from simicl.pairs.source import Source, prepare_pairs, with_origins
from simicl.study.folds import Folds, for_folds

from .workspace import COLUMNS, DRAWN_PHOTOS, LISTED, PREPARED, Record, run


def main(record: Record) -> None:
    name = record["dataset"]
    for entry in section(record, dict[str, DatasetEntry], "drawn").values():
        entry.draw_photos(DRAWN_PHOTOS)
    source, part = for_folds(Source.load(LISTED), record["folds"]), section(record, Part, "part")
    table = with_origins(prepare_pairs(source), source)
    folds = Folds.draw(table, record["folds"], part, record["seed"], f"datasets.{name}")
    folds.save(PREPARED)
    write_table(COLUMNS, folds.table.pairs[["row"]].merge(read_table(LISTED / COLUMNS.name)))

    for note in folds.table.notes:
        tell(note)
    if copies := sets_of_copies(folds.table.pairs, across_splits=True):
        tell(f"Warning: copies of a photo lie in different splits:{bullet_list(copies)}")
    for split in ("train", "val", "test"):
        own, where = folds.only(0, split), f" in fold 0 of {len(folds)}" * (len(folds) > 1)
        tell(f"{name} {split}{where}: {len(own.images())} photos, {len(own.pairs)} pairs")


if __name__ == "__main__":
    run("prepare", main)
