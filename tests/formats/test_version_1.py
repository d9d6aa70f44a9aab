"""Files as the first release wrote them. They must open in every later one."""

import hashlib
import json
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from pipeline.captioning.decoding import caption_images
from pipeline.captioning.model_folder import TrainedCaptioner
from pipeline.curriculum.plan import Curriculum
from pipeline.datasets.table import PairTable
from pipeline.encoders.features import ImageFeatures
from pipeline.encoders.store import EmbeddingStore
from pipeline.files import read_table
from stages.schema import Params

V1 = Path(__file__).with_name("v1")


def test_the_parameters_are_valid():
    assert Params.model_validate(YAML(typ="safe").load(V1 / "params.yaml")).curriculum.L == 3


def test_the_model_writes_the_same_captions_from_the_features(in_fp32):
    trained, features = TrainedCaptioner.load(V1 / "model"), ImageFeatures(V1 / "features")
    expected = json.loads((V1 / "captions.json").read_text())
    assert (
        caption_images(trained.model, trained.vocabulary, features, list(expected), 3) == expected
    )


def test_the_store_holds_the_embeddings_behind_the_scores():
    pairs, scores = (
        PairTable.load(V1 / "prepared").only("train").pairs,
        read_table(V1 / "simi.parquet"),
    )
    keys = [hashlib.sha256(caption.encode()).hexdigest() for caption in scores["caption"]]
    captions = EmbeddingStore(V1 / "store/captions").rows(keys, "pooled")
    photos = EmbeddingStore(V1 / "store/photos").rows(pairs["sha256"].tolist(), "pooled")
    lengths = np.linalg.norm(captions, axis=1) * np.linalg.norm(photos, axis=1)
    np.testing.assert_allclose(scores["score"], (captions * photos).sum(1) / lengths, atol=1e-6)


def test_the_curriculum_opens():
    curriculum = Curriculum.load(V1 / "curriculum")
    assert curriculum.pacing == "baby-step"
    assert curriculum.summary()["pairs"].tolist() == [12, 12, 12]
