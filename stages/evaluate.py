"""Caption the test photos with one trained model, and score the captions."""

import pandas as pd

from pipeline.captioning.decoding import caption_images
from pipeline.captioning.model_folder import TrainedCaptioner
from pipeline.captioning.settings import EvaluateSettings
from pipeline.datasets.table import PairTable
from pipeline.encoders.features import ImageFeatures
from pipeline.evaluation.caption_metrics import score_captions
from pipeline.evaluation.references import References
from pipeline.files import write_record, write_table
from pipeline.progress import tell

from .workspace import (
    FEATURES,
    PREPARED,
    model_folder,
    params,
    run,
    test_captions_file,
    test_scores_file,
)


def main(method: str, seed: int) -> None:
    beam = params(EvaluateSettings, "evaluate").beam
    trained = TrainedCaptioner.load(model_folder(method, seed))
    references = References(PairTable.load(PREPARED).only("test").captions_by_image())
    captions = caption_images(
        trained.model, trained.vocabulary, ImageFeatures(FEATURES), references.images, beam
    )
    scores = score_captions(captions, references)
    for metric, reason in scores.left_out.items():
        tell(f"{metric} is left out: {reason}.")

    by_image = pd.DataFrame({"caption": captions, "CIDEr": scores.cider_by_image})
    write_table(test_captions_file(method, seed), by_image.reset_index(names="image"))
    record = {"scores": scores.overall, "left_out": scores.left_out}
    write_record(test_scores_file(method, seed), record)


if __name__ == "__main__":
    run(main)
