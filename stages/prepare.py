"""Check that every photo opens, and write the one table of pairs."""

from simicl.core.errors import bullet_list
from simicl.core.params import section
from simicl.core.progress import tell
from simicl.formats.layouts import DatasetEntry
from simicl.pairs.caveats import sets_of_copies
from simicl.pairs.part import Part
from simicl.pairs.source import Source, prepare_pairs

from .workspace import DRAWN_PHOTOS, LISTED, PREPARED, Record, run


def main(record: Record) -> None:
    name = record["dataset"]
    for entry in section(record, dict[str, DatasetEntry], "drawn").values():
        entry.draw_photos(DRAWN_PHOTOS)
    table = section(record, Part, "part").of(prepare_pairs(Source.load(LISTED)))
    table.check_splits(f"datasets.{name}")  # skipping broken photos may have emptied one
    table.save(PREPARED)

    for note in table.notes:
        tell(note)
    if copies := sets_of_copies(table.pairs, across_splits=True):
        tell(f"Warning: copies of a photo lie in different splits:{bullet_list(copies)}")
    for split in ("train", "val", "test"):
        pairs = table.only(split).pairs
        tell(f"{name} {split}: {pairs['image'].nunique()} photos, {len(pairs)} pairs")


if __name__ == "__main__":
    run("prepare", main)
