"""Evaluate a pretrained captioner as it comes, for a baseline."""

from typing import TYPE_CHECKING

from simicl.captioning.hyperparameters import PretrainedSettings
from simicl.core.files import write_record
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import ImageFeatures

from .evaluate import evaluate
from .workspace import FEATURES, UNTUNED, Record, run

if TYPE_CHECKING:
    from simicl.captioning.model_folder import Captions


def main(record: Record) -> None:
    def load() -> "Captions":
        from simicl.captioning.model_folder import pretrained_captioner

        base = CachedVlm.as_recorded(ImageFeatures(FEATURES).token_recipe)
        return pretrained_captioner(base, PretrainedSettings.model_validate(record["model"]))

    if record["model"]:
        evaluate(load, record, UNTUNED)
    write_record(UNTUNED / "untuned.json", record["model"])


if __name__ == "__main__":
    run("untuned", main)
