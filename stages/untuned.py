"""Evaluate a pretrained captioner as it comes, for a baseline."""

from typing import TYPE_CHECKING

from pipeline.captioning.hyperparameters import PretrainedSettings
from pipeline.core.files import read_record, write_record
from pipeline.encoders.cached_vlm import CachedVlm
from pipeline.encoders.features import ImageFeatures

from .evaluate import evaluate
from .workspace import FEATURES, FINGERPRINTS, UNTUNED, run

if TYPE_CHECKING:
    from pipeline.captioning.model_folder import Captions


def main() -> None:
    record = read_record(FINGERPRINTS / "untuned.json")

    def load() -> "Captions":
        from pipeline.captioning.pretrained import PretrainedCaptioner

        base = CachedVlm.as_recorded(ImageFeatures(FEATURES).token_recipe)
        return PretrainedCaptioner(base, PretrainedSettings.model_validate(record))

    if record:
        evaluate(load, UNTUNED)
    write_record(UNTUNED / "untuned.json", record)


if __name__ == "__main__":
    run(main)
