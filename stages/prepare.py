"""Read the data set into one table of pairs, and check that every photo opens."""

from pipeline.datasets.layouts import DatasetEntry
from pipeline.datasets.preparation import photos_in_several_splits, prepare_pairs
from pipeline.errors import bullet_list
from pipeline.progress import tell

from .workspace import DRAWN_PHOTOS, PREPARED, params, run


def main() -> None:
    name = params(str, "dataset")
    source = params(dict[str, DatasetEntry], "datasets")[name].read(name, DRAWN_PHOTOS)
    table = prepare_pairs(source)
    table.check_splits(f"datasets.{name}")  # skipping broken photos may have emptied one
    table.save(PREPARED)

    for note in table.notes:
        tell(note)
    if copies := photos_in_several_splits(table):
        tell(f"Warning: identical photos lie in different splits:{bullet_list(copies)}")
    for split in ("train", "val", "test"):
        pairs = table.only(split).pairs
        tell(f"{name} {split}: {pairs['image'].nunique()} photos, {len(pairs)} pairs")


if __name__ == "__main__":
    run(main)
