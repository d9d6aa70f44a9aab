"""The CUDA path against the CPU's. `make cuda` runs these, and the benchmarks."""

import copy

import pytest
import torch

from benchmarks.captioner import MODEL, TRAIN, learner_for, take_step
from pipeline.captioning.batch import Batch
from pipeline.captioning.captioner import Sizes
from pipeline.captioning.decoding import beam_search
from pipeline.captioning.fine_tuning import fine_tune
from pipeline.captioning.hyperparameters import PretrainedSettings
from pipeline.captioning.model_folder import ARCHITECTURES, build_captioner
from pipeline.core.hardware import best_device
from pipeline.curriculum.plan import Plan
from pipeline.encoders.features import FeatureSettings, ImageFeatures, extract_features
from pipeline.evaluation.references import References
from pipeline.scoring.scorers import score_pairs, standalone_settings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CAPTIONS = [[[4, 5, 6], [7]], [[8, 3, 3, 5]]]


@pytest.fixture(params=ARCHITECTURES)
def model(request):
    torch.manual_seed(0)
    settings = MODEL.model_copy(update={"width": 32, "feedforward": 32, "heads": 2, "dropout": 0.0})
    return build_captioner(
        settings.model_copy(update={"architecture": request.param}), Sizes(3, 5, 9, 6)
    ).cpu()


def test_the_loss_and_beams_are_those_of_the_cpu(model):
    regions, moved = torch.randn(2, 3, 5), copy.deepcopy(model).to(best_device())
    batch = Batch.collate(regions.numpy(), CAPTIONS, torch.device("cpu"))
    expected = torch.nn.functional.cross_entropy(model(batch), batch.targets).item()
    frozen = moved.frozen(torch.float32)
    assert beam_search(frozen, regions.to(best_device()), 3) == beam_search(model, regions, 3)
    loss = take_step(learner_for(moved), Batch.collate(regions.numpy(), CAPTIONS, best_device()))
    assert loss.item() == pytest.approx(expected, rel=0.03)


def test_training_learns_and_no_step_waits_for_the_gpu(model):
    settings = TRAIN.model_copy(update={"warmup_steps": 5, "learning_rate": 0.005})
    learner, regions = learner_for(model.to(best_device()), settings), torch.randn(2, 3, 5).numpy()
    first = take_step(learner, Batch.collate(regions, CAPTIONS, best_device()), settings)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(60):
            last = take_step(learner, Batch.collate(regions, CAPTIONS, best_device()), settings)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert last < first / 2


def test_scores_are_those_of_the_cpu(tiny_siglip, plain_siglip, table):
    scores = score_pairs("simi", table, standalone_settings("simi", tiny_siglip))
    embed = plain_siglip(tiny_siglip)
    outputs = (embed(table.photo_folder / p.image, p.caption) for p in table.pairs.itertuples())
    expected = [float(output.image_embeds[0] @ output.text_embeds[0]) for output in outputs]
    assert scores["score"].tolist() == pytest.approx(expected, abs=0.03)


def test_a_pretrained_captioner_has_the_cpus_loss_and_learns(
    tiny_siglip, tiny_vlm, table, tmp_path
):
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=1), tmp_path, tiny_vlm)
    pairs, features = table.only("train").pairs.assign(bucket=1), ImageFeatures(tmp_path)
    validation = References(table.only("val").captions_by_image())
    changes = {"warmup_steps": 2, "learning_rate": 0.01, "max_steps": 12, "patience": 12}
    settings = TRAIN.model_copy(update=changes)
    trained, curve = fine_tune(
        Plan.of(pairs), features, validation, PretrainedSettings(), settings, 0
    )
    assert curve["loss"].iloc[-1] < curve["loss"].iloc[0]
    on_gpu = trained.negative_log_likelihoods(pairs, features)
    trained.writer.to("cpu", torch.float32)
    assert on_gpu == pytest.approx(trained.negative_log_likelihoods(pairs, features), rel=0.03)
