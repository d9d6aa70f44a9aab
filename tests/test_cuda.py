"""The models on a GPU against the CPU. Commands and stages have a test_on_a_gpu.py each."""

import copy
from dataclasses import replace

import pytest
import torch

from benchmarks.captioner import MODEL, TRAIN, learner_for, take_step
from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Sizes
from simicl.captioning.decoding import beam_search
from simicl.captioning.fine_tuning import fine_tune
from simicl.captioning.hyperparameters import PretrainedSettings
from simicl.captioning.model_folder import ARCHITECTURES, build_captioner
from simicl.core.hardware import best_device
from simicl.curriculum.plan import Plan
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.table import Place
from simicl.scoring.scorers import score_pairs, standalone_settings
from tests.tiny_chat_models import FAMILIES

pytestmark = [pytest.mark.gpu, pytest.mark.slow]
CAPTIONS = [[[4, 5, 6], [7]], [[8, 3, 3, 5]]]
SMALL = {"width": 32, "feedforward": 32, "heads": 2, "encoder_layers": 1, "decoder_layers": 1}


def small_captioner(architecture):
    torch.manual_seed(0)
    settings = MODEL.model_copy(update=SMALL | {"architecture": architecture, "dropout": 0.0})
    return build_captioner(settings, Sizes(3, 5, 9, 6)).cpu()


@pytest.fixture(params=ARCHITECTURES)
def model(request):
    return small_captioner(request.param)


def test_the_loss_and_beams_are_those_of_the_cpu(model):
    regions, moved = torch.randn(2, 3, 5), copy.deepcopy(model).to(best_device())
    batch = Batch.collate(regions.numpy(), CAPTIONS, torch.device("cpu"))
    expected = torch.nn.functional.cross_entropy(model(batch), batch.targets).item()
    frozen = moved.frozen(torch.float32)
    assert beam_search(frozen, regions.to(best_device()), 3) == beam_search(model, regions, 3)
    loss = take_step(learner_for(moved), Batch.collate(regions.numpy(), CAPTIONS, best_device()))
    assert loss.item() == pytest.approx(expected, rel=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="only CUDA reports a wait")
def test_training_learns_and_no_step_waits_for_the_gpu(model):
    settings = TRAIN.model_copy(update={"warmup_steps": 1, "learning_rate": 0.01})
    learner, regions = learner_for(model.to(best_device()), settings), torch.randn(2, 3, 5).numpy()
    first = take_step(learner, Batch.collate(regions, CAPTIONS, best_device()), settings)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(5):
            last = take_step(learner, Batch.collate(regions, CAPTIONS, best_device()), settings)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert last < 0.9 * first


def test_scores_are_those_of_the_cpu(tiny_siglip, plain_siglip, table):
    scores = score_pairs("simi", table, standalone_settings("simi", tiny_siglip))
    embed = plain_siglip(tiny_siglip)
    outputs = (embed(table.photo_folder / p.image, p.caption) for p in table.pairs.itertuples())
    expected = [float(output.image_embeds[0] @ output.text_embeds[0]) for output in outputs]
    assert scores["score"].tolist() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("family", ["whole", "answer", *FAMILIES])
def test_a_pretrained_captioner_learns_and_has_the_cpus_loss(
    family, tiny_siglip, tiny_vlm, tiny_chat_model, table, tmp_path
):
    name = tiny_chat_model(family) if family in FAMILIES else tiny_vlm
    few = replace(table, pairs=table.pairs.iloc[[0, 3]], place=Place(table.photo_folder))
    extract_features(few, FeatureSettings(encoder=tiny_siglip, grid=1), tmp_path, name)
    pairs, features = few.pairs[:1].assign(bucket=1), ImageFeatures(tmp_path)
    adapt = "answer" if family == "answer" else "whole"
    model = PretrainedSettings(max_tokens=3, max_pixels=1024, adapt=adapt)
    changes = {"warmup_steps": 1, "learning_rate": 0.01, "max_steps": 1, "average_decay": 0.0}
    data = Plan.of(pairs), features, References(few.captions_by_image())
    trained, curve = fine_tune(*data, model, TRAIN.model_copy(update=changes), 0)
    on_gpu = trained.negative_log_likelihoods(pairs, features)
    assert on_gpu / model.max_tokens < 0.97 * curve["loss"].item()
    trained.writer.to("cpu", torch.float32)
    if adapt == "answer":  # which computes the keys with the model as it came
        trained.base.vlm.model.to("cpu", torch.float32)
    assert on_gpu == pytest.approx(trained.negative_log_likelihoods(pairs, features), rel=0.05)
