"""Files as the release that brought each one wrote them. They must open in every later one."""

import hashlib
import json
import shutil
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from simicl.captioning.decoding import caption_images
from simicl.captioning.model_folder import TrainedCaptioner, load_captioner
from simicl.core.files import read_table
from simicl.curriculum.curriculum import Curriculum
from simicl.encoders.cached import PHOTOS
from simicl.encoders.features import ImageFeatures
from simicl.encoders.store import Stored
from simicl.pairs.source import prepare_photos
from simicl.pairs.table import PairTable
from simicl.retrieval.search import Searcher
from simicl.workspace.schema import Params

V1 = Path(__file__).with_name("v1")


def test_the_parameters_are_valid():
    assert Params.model_validate(YAML(typ="safe").load(V1 / "params.yaml")).curriculum.L == 3


@pytest.mark.parametrize("name", ["model", "butd", "aoanet", "conditioned"])
def test_the_model_writes_the_same_captions_from_the_features(in_fp32, name):
    trained, features = TrainedCaptioner.load(V1 / name), ImageFeatures(V1 / "features")
    captions = "captions.json" if name == "model" else f"{name}-captions.json"
    expected = json.loads((V1 / captions).read_text())
    assert (
        caption_images(trained.model, trained.vocabulary, features, list(expected), 3) == expected
    )


def test_the_retriever_embeds_as_it_did_and_can_be_searched():
    searcher, photos = Searcher(V1 / "retriever"), np.load(V1 / "features/pooled.npy")[16:]
    retriever, query = searcher.retriever, "a green square"
    cosines = retriever.embed_photos(photos) @ retriever.embed_words(retriever.words([query]))[0]
    expected = json.loads((V1 / "retriever-cosines.json").read_text())
    np.testing.assert_allclose(cosines.cpu(), expected, atol=1e-4)
    assert searcher.photos_by_text(query, photos, 1).matches[0].target == 1


def numbers(result):
    return np.array([astuple(match)[:3] for match in result.matches], float)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU draws other dropout masks")
def test_the_retriever_gives_the_answers_that_it_gave():
    searcher, photos = Searcher(V1 / "retriever"), np.load(V1 / "features/pooled.npy")
    for direction, own in searcher.calibrations.items():  # re-ranking now draws other masks
        searcher.calibrations[direction] = replace(own, penalty=0)
    results = [searcher.photos_by_text(text, photos, 3) for text in ("a green square", "red")]
    results.append(searcher.captions_by_photo(photos[1], ["a red square", "a green square"], 3))
    *answers, _ = json.loads((V1 / "retriever-answers.json").read_text())["0"]
    for result, (matches, unsure, entropy) in zip(results, answers, strict=True):
        np.testing.assert_allclose(numbers(result), matches, atol=1e-4)
        assert (result.unsure, result.no_match) == (unsure, False)
        assert result.entropy == pytest.approx(entropy, abs=1e-4)


def test_the_retriever_finds_the_same_photos_by_a_photo_and_gives_their_plain_cosines():
    searcher, photos = Searcher(V1 / "retriever"), np.load(V1 / "features/pooled.npy")
    alike, _, _ = json.loads((V1 / "retriever-answers.json").read_text())["0"][-1]
    vectors = searcher.retriever.embed_photos(photos)  # without the dropout of that answer
    cosines, targets = (vectors @ vectors[1]).cpu().topk(3)
    found = numbers(searcher.photos_by_photo(photos[1], photos, 3))
    assert found[:, 0].tolist() == targets.tolist()
    assert set(targets.tolist()) == {match[0] for match in alike}
    np.testing.assert_allclose(found[:, 2], cosines, atol=1e-4)


def test_the_adapter_embeds_and_judges_as_it_did():
    searcher = Searcher(V1 / "adapter", tries_rivals=False)  # which need its encoder
    vectors = np.load(V1 / "features/pooled.npy")
    searcher.retriever.query_words = lambda query: [vectors[0] - vectors[1]]
    answers = json.loads((V1 / "adapter-answers.json").read_text())
    for query, matches in answers.items():
        result = searcher.photos_by_text(query, vectors[:4], 3)
        np.testing.assert_allclose(numbers(result), matches, atol=1e-4)


def test_the_store_holds_the_embeddings_behind_the_scores(tmp_path):
    def stored(name, keys):
        folder = shutil.copytree(V1 / "store" / name, tmp_path / name)
        return Stored("model", folder, PHOTOS, str, load=pytest.fail).get(keys, "pooled")

    pairs, scores = (
        PairTable.load(V1 / "prepared").only("train").pairs,
        read_table(V1 / "simi.parquet"),
    )
    keys = [hashlib.sha256(caption.encode()).hexdigest() for caption in scores["caption"]]
    captions = stored("captions", keys)
    photos = stored("photos", pairs["sha256"].tolist())
    lengths = np.linalg.norm(captions, axis=1) * np.linalg.norm(photos, axis=1)
    np.testing.assert_allclose(scores["score"], (captions * photos).sum(1) / lengths, atol=1e-6)


def test_the_curriculum_opens():
    curriculum = Curriculum.load(V1 / "curriculum")
    assert curriculum.pacing == "baby-step"
    assert curriculum.summary()["pairs"].tolist() == [12, 12, 12]


def test_the_fine_tuned_model_writes_the_same_captions(in_fp32, monkeypatch):
    monkeypatch.chdir(V1 / "pretrained")  # where its base model lies
    expected = json.loads(Path("captions.json").read_text())
    table = prepare_photos(Path(), list(expected))
    assert load_captioner(Path("model")).caption_photos(table, 3) == expected
