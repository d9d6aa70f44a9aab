"""One run: a plan, a fold and a seed give weights, a curve, and captions of the test photos.

A run is named by all that decides it, and is kept in the store. The test captions do not decide it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..captioning.hyperparameters import Decoding, Recipe
from ..core.files import text_digest, write_table
from ..core.processes import ComputeSettings
from ..core.stored_folders import is_stored, stored_folder
from ..curriculum.plan import Plan
from ..encoders.features import ImageFeatures
from ..evaluation.references import References

if TYPE_CHECKING:
    from ..captioning.model_folder import Captions

CURVE_FILE, CAPTIONS_FILE = "curve.parquet", "captions.parquet"


class Test(NamedTuple):
    """Photos to caption."""

    name: str  # empty for the fold's own
    images: Sequence[str]
    features: Path
    digest: str  # of the features


@dataclass(frozen=True)
class Run:
    plan: Plan
    validation: Mapping[str, Sequence[str]]
    features: Path
    recipe: Recipe
    seed: int
    origin: str  # hashes of simicl's own version, and of the features with any pretrained model
    compute: ComputeSettings
    decoding: Decoding | None = None
    tests: Sequence[Test] = ()

    @cached_property
    def key(self) -> str:
        pairs = self.plan.pairs[["image", "caption", "bucket", "level", "weight"]].to_dict("list")
        plan = [pairs, list(self.plan.merge_steps)]
        return key_of(plan, self.validation, self.recipe.model_dump(), self.seed, self.origin)

    @property
    def is_trained(self) -> bool:
        return is_stored(self.key)

    @property
    def is_done(self) -> bool:
        return self.is_trained and (not self.tests or is_stored(self._captions_key))

    def trained(self) -> Path:
        """A folder with the model's files and CURVE_FILE."""
        return stored_folder(self.key, self._train)

    def captioned(self) -> Path:
        """A table of each `test`'s `image`s and their `caption`s."""
        return stored_folder(self._captions_key, self._caption) / CAPTIONS_FILE

    @property
    def _captions_key(self) -> str:
        return captions_key(self.key, self.decoding, self.tests)

    def _train(self, folder: Path) -> None:
        from ..captioning.self_critical import train_self_critically
        from ..captioning.training import train_captioner
        from ..training.checkpoint import checkpoints

        plan, recipe, seed, settings = self.plan, self.recipe, self.seed, self.recipe.train
        features, validation = ImageFeatures(self.features), References(self.validation)
        trained: Captions
        with checkpoints(self.key, self.compute.checkpoint_seconds) as checkpoint:
            if recipe.model.is_pretrained:
                from ..captioning.fine_tuning import fine_tune  # seconds of imports

                trained, curve = fine_tune(
                    plan, features, validation, recipe.model, settings, seed, checkpoint()
                )
            else:
                trained, curve = train_captioner(
                    plan, features, validation, recipe, seed, checkpoint()
                )
                if settings.self_critical_steps:
                    trained, curve = train_self_critically(
                        trained, curve, plan, features, validation, settings, seed, checkpoint()
                    )
            trained.save(folder)
            kept = curve["CIDEr"].idxmax() if settings.keeps_best else curve.index[-1]
            write_table(folder / CURVE_FILE, curve.assign(kept=curve.index == kept))

    def _caption(self, folder: Path) -> None:
        from ..captioning.model_folder import load_captioner

        assert self.decoding
        write_captions(load_captioner(self.trained()), self.decoding, self.tests, folder)


def key_of(*parts: object) -> str:
    return text_digest(json.dumps(parts, sort_keys=True))[:32]


def captions_key(model: object, decoding: Decoding | None, tests: Sequence[Test]) -> str:
    photos = [(test.name, test.images, test.digest) for test in tests]
    return key_of(model, decoding and decoding.model_dump(), photos)


def write_captions(
    captioner: "Captions", decoding: Decoding, tests: Sequence[Test], folder: Path
) -> None:
    rows = [
        (test.name, image, caption)
        for test in tests
        for image, caption in captioner.caption(
            ImageFeatures(test.features), list(test.images), decoding.beam, decoding.consensus
        ).items()
    ]
    write_table(folder / CAPTIONS_FILE, pd.DataFrame(rows, columns=["test", "image", "caption"]))
