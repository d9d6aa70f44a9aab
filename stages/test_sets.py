"""Read each further test set, and write its features as those of the training data are written."""

from simicl.core.files import files_digest, write_record
from simicl.core.params import section
from simicl.core.progress import tell
from simicl.encoders.features import (
    FOR_CAPTIONER,
    POOLED_FILE,
    FeatureSettings,
    captioner_files,
    extract_features,
)
from simicl.formats.layouts import DatasetEntry
from simicl.pairs.caveats import photos_seen_in_training
from simicl.pairs.source import Source, prepare_pairs
from simicl.pairs.table import PAIRS_FILE
from simicl.study.folds import Folds

from .workspace import (
    LISTED_TEST_SETS,
    PREPARED,
    TEST_SET_INDEX,
    TEST_SETS,
    Record,
    run,
)


def main(record: Record) -> None:
    settings, index, read_by_captioner = FeatureSettings.model_validate(record["settings"]), {}, {}
    for name, entry in section(record, dict[str, DatasetEntry], "drawn").items():
        entry.draw_photos(TEST_SETS / name / "photos")
    for name in record["test_sets"]:
        folder = TEST_SETS / name
        table = prepare_pairs(Source.load(LISTED_TEST_SETS / name))
        table.save(folder)
        extract_features(table, settings, folder / "features", record["captioner"])

        for note in table.notes:
            tell(note)
        files = [folder / PAIRS_FILE, *captioner_files(folder / "features")]
        read_by_captioner[name] = files_digest(files)
        index[name] = {
            "photos": table.pairs["image"].nunique(),
            "seen_in_training": photos_seen_in_training(
                table.pairs, Folds.load(PREPARED).ever("train").pairs
            ),
            "domains": list(table.by_domain()),
            # For retrieval, which reads no grid and must not rerun when only that changes.
            "sha256": files_digest([folder / PAIRS_FILE, folder / "features" / POOLED_FILE]),
        }
    write_record(TEST_SET_INDEX, {"test_sets": index})
    write_record(TEST_SETS / FOR_CAPTIONER, {"sha256": read_by_captioner})


if __name__ == "__main__":
    run("test_sets", main)
