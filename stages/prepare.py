"""Check that every photo opens, and write the one table of pairs."""

from pipeline.core.errors import bullet_list
from pipeline.core.progress import tell
from pipeline.formats.layouts import DatasetEntry
from pipeline.pairs.caveats import sets_of_copies
from pipeline.pairs.source import Source, prepare_pairs

from .workspace import DRAWN_PHOTOS, LISTED, PREPARED, params, run


def main() -> None:
    name = params(str, "dataset")
    params(dict[str, DatasetEntry], "datasets")[name].draw_photos(DRAWN_PHOTOS)
    table = prepare_pairs(Source.load(LISTED))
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
    run(main)
