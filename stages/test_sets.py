"""Read each further test set, and write its features as those of the training data are written."""

from pipeline.datasets.layouts import DatasetEntry
from pipeline.datasets.preparation import photos_seen_in_training, prepare_pairs
from pipeline.datasets.table import PAIRS_FILE, PairTable
from pipeline.encoders.extraction import extract_features
from pipeline.encoders.features import POOLED_FILE
from pipeline.encoders.settings import FeatureSettings
from pipeline.files import files_digest, read_record, write_record
from pipeline.progress import tell

from .workspace import FINGERPRINTS, PREPARED, TEST_SET_INDEX, TEST_SETS, params, run


def main() -> None:
    index = {}
    for name in read_record(FINGERPRINTS / "test_sets.json")["test_sets"]:
        folder = TEST_SETS / name
        entry = params(dict[str, DatasetEntry], "datasets")[name]
        source = entry.read_test_set(name, folder / "photos")
        table = prepare_pairs(source)
        table.save(folder)
        extract_features(table, params(FeatureSettings, "features"), folder / "features")

        for note in table.notes:
            tell(note)
        index[name] = {
            "photos": table.pairs["image"].nunique(),
            "seen_in_training": photos_seen_in_training(
                table, PairTable.load(PREPARED).only("train")
            ),
            "domains": list(table.by_domain()),
            # For retrieval, which reads no grid and must not rerun when only that changes.
            "sha256": files_digest([folder / PAIRS_FILE, folder / "features" / POOLED_FILE]),
        }
    write_record(TEST_SET_INDEX, {"test_sets": index})


if __name__ == "__main__":
    run(main)
