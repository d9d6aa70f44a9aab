import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.baseline import Baseline
from benchmarks.captioner import TRAIN, learner_for, take_step
from simicl.captioning.attention import attend, by_head
from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Sizes
from simicl.captioning.decoding import beam_search

CPU = torch.device("cpu")
CAPTIONS = [[[4, 5, 6], [7]], [[8, 3, 3, 5]]]


@pytest.mark.parametrize("masking", ["none", "padding", "causal"])
def test_unfused_bf16_attention_matches_torchs(masking):
    torch.manual_seed(0)
    inputs = torch.randn(3, 2, 5, 8).bfloat16()
    mask = torch.arange(5) < torch.tensor([[2], [5]]) if masking == "padding" else None
    results = []
    for dtype in (torch.bfloat16, torch.float32):
        own = inputs.to(dtype, copy=True).requires_grad_()
        mixed = attend(own[0], by_head(own[1], 2), by_head(own[2], 2), mask, masking == "causal")
        results.append([x.float() for x in (mixed, *torch.autograd.grad(mixed.sum(), own))])
    torch.testing.assert_close(*results, atol=0.04, rtol=0.02)


@pytest.mark.parametrize("max_norm", [0.05, 1e3])
def test_the_learner_matches_stock_adamw_with_clipping(random_captioner, in_fp32, max_norm):
    changes = {"learning_rate": 0.01, "weight_decay": 0.3}
    settings = TRAIN.model_copy(update=changes | {"max_gradient_norm": max_norm})
    learner = learner_for(random_captioner(0), settings)
    plain = copy.deepcopy(learner.model.eval())  # no dropout
    matrices, vectors = ([w for w in plain.parameters() if (w.dim() > 1) == big] for big in (1, 0))
    groups = [{"params": matrices}, {"params": vectors, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.3, foreach=False)
    for step in range(1, 6):
        batch = Batch.collate(torch.randn(2, 3, 5).numpy() * step, CAPTIONS, CPU)
        loss = functional.cross_entropy(plain(batch), batch.targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), max_norm)
        for group in optimiser.param_groups:
            group["lr"] = settings.learning_rate
        optimiser.step()
        optimiser.zero_grad()
        torch.testing.assert_close(take_step(learner, batch, settings), loss.detach())
    torch.testing.assert_close(learner.model(batch), plain(batch), atol=1e-4, rtol=1e-4)


def test_a_frozen_model_finds_the_same_beams(random_captioner, architecture):
    model, regions = random_captioner(1, architecture=architecture), torch.randn(8, 3, 5) * 3
    frozen = model.frozen(torch.float32)
    assert beam_search(frozen, regions, 3) == beam_search(model, regions, 3)
    assert all(weight.requires_grad for weight in model.parameters())

    words = torch.full((8, 1), 4)
    with torch.inference_mode():
        exact = model.start_decoding(regions).step(words)
        with torch.autocast("cpu", torch.bfloat16):
            rounded = model.frozen(torch.bfloat16).start_decoding(regions).step(words)
    torch.testing.assert_close(rounded.float(), exact, atol=0.1, rtol=0.02)


def test_levels_belong_to_their_captions_and_decoding_uses_the_best(random_captioner, architecture):
    model = random_captioner(0, architecture=architecture, levels=3)
    regions = torch.randn(2, 3, 5)

    def logits(*levels):
        return model(Batch.collate(regions.numpy(), CAPTIONS, CPU, levels=np.array(levels)))

    changed = (logits(0, 0, 0) - logits(0, 2, 0)).abs().amax(1) > 1e-4
    assert changed.tolist() == [False] * 4 + [True] * 2 + [False] * 5
    first = model.start_decoding(regions).step(torch.zeros(2, 1, dtype=torch.long))
    torch.testing.assert_close(first[:, 0], logits(0, 1, 0)[[0, 6]], atol=1e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_the_benchmarks_baseline_ignores_its_padding(small_model):
    baseline, regions = Baseline(small_model, Sizes(3, 5, 9, 6)).eval(), torch.randn(1, 3, 5)
    decoded = baseline.decode(torch.tensor([[0, 4, 5]]), baseline.encode(regions))
    expected = functional.cross_entropy(baseline.output(decoded[0]), torch.tensor([4, 5, 1]))
    torch.testing.assert_close(baseline.loss(regions, [[[4, 5]]]), expected)
    assert list(map(len, baseline.beam_search(regions, 2))) == [6]
