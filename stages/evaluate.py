"""Caption the photos of every test set with one trained model, and score the captions."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from simicl.captioning.collapse import collapse_warnings
from simicl.captioning.hyperparameters import EvaluateSettings
from simicl.core.files import read_record, write_record, write_table
from simicl.core.progress import tell
from simicl.encoders.features import ImageFeatures
from simicl.evaluation.caption_metrics import Scores, score_captions
from simicl.evaluation.java_metrics import Meteor
from simicl.evaluation.references import References
from simicl.pairs.table import PairTable

from .workspace import (
    FEATURES,
    PREPARED,
    TEST_SET_INDEX,
    TEST_SETS,
    Record,
    evaluation_folder,
    model_folder,
    run,
)

if TYPE_CHECKING:
    from simicl.captioning.model_folder import Captions


def write_scores(
    captions: dict[str, str], table: PairTable, folder: Path, meteor: Meteor | None
) -> Scores:
    references = References(table.captions_by_image())
    scores = score_captions(captions, references, meteor)
    own = {image: captions[image] for image in references.images}
    by_image = pd.DataFrame({"caption": own, "CIDEr": scores.cider_by_image})
    write_table(folder / "captions.parquet", by_image.reset_index(names="image"))
    write_record(folder / "scores.json", {"scores": scores.overall, "left_out": scores.left_out})
    return scores


def evaluate(load: Callable[[], "Captions"], record: Record, folder: Path) -> None:
    settings = EvaluateSettings.model_validate(record["settings"])
    # Java starts first, and loads beside torch.
    with closing(Meteor()) if settings.java_metrics else nullcontext() as meteor:
        on_every_test_set(load(), settings.beam, folder, meteor)


def on_every_test_set(trained: "Captions", beam: int, folder: Path, meteor: Meteor | None) -> None:
    def caption(table: PairTable, features: Path) -> dict[str, str]:
        captions = trained.caption(ImageFeatures(features), list(table.captions_by_image()), beam)
        for warning in collapse_warnings(captions.values()):
            tell(warning)
        return captions

    table = PairTable.load(PREPARED).only("test")
    scores = write_scores(caption(table, FEATURES), table, folder, meteor)
    for note in scores.notes():
        tell(note)

    for name in read_record(TEST_SET_INDEX)["test_sets"]:
        table = PairTable.load(TEST_SETS / name)
        captions = caption(table, TEST_SETS / name / "features")
        for domain, part in ({"": table} | table.by_domain()).items():
            write_scores(captions, part, folder / name / domain, meteor)


def main(record: Record, method: str, seed: str) -> None:
    def load() -> "Captions":
        from simicl.captioning.model_folder import load_captioner

        return load_captioner(model_folder(method, int(seed)))

    evaluate(load, record, evaluation_folder(method, int(seed)))


if __name__ == "__main__":
    run("evaluate", main)
