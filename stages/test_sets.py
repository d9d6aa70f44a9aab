"""Read each further test set, and write its features as those of the training data are written."""

from pipeline.core.files import files_digest, read_record, write_record
from pipeline.core.progress import tell
from pipeline.encoders.features import POOLED_FILE, FeatureSettings, extract_features
from pipeline.formats.layouts import DatasetEntry
from pipeline.pairs.caveats import photos_seen_in_training
from pipeline.pairs.source import Source, prepare_pairs
from pipeline.pairs.table import PAIRS_FILE, PairTable

from .workspace import (
    LISTED_TEST_SETS,
    PREPARED,
    TEST_SET_INDEX,
    TEST_SETS,
    params,
    pretrained_captioner,
    run,
)


def main() -> None:
    index = {}
    for name in read_record(LISTED_TEST_SETS / "test_sets.json")["test_sets"]:
        folder = TEST_SETS / name
        params(dict[str, DatasetEntry], "datasets")[name].draw_photos(folder / "photos")
        table = prepare_pairs(Source.load(LISTED_TEST_SETS / name))
        table.save(folder)
        settings = params(FeatureSettings, "features")
        extract_features(table, settings, folder / "features", pretrained_captioner())

        for note in table.notes:
            tell(note)
        index[name] = {
            "photos": table.pairs["image"].nunique(),
            "seen_in_training": photos_seen_in_training(
                table.pairs, PairTable.load(PREPARED).only("train").pairs
            ),
            "domains": list(table.by_domain()),
            # For retrieval, which reads no grid and must not rerun when only that changes.
            "sha256": files_digest([folder / PAIRS_FILE, folder / "features" / POOLED_FILE]),
        }
    write_record(TEST_SET_INDEX, {"test_sets": index})


if __name__ == "__main__":
    run(main)
