from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from benchmarks.captioner import learner_for, take_step
from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Sizes
from simicl.captioning.decoding import beam_search
from simicl.captioning.model_folder import build_captioner
from simicl.core.hardware import fastest_dtype, mixed_precision
from simicl.workspace.creation import change
from simicl.workspace.schema import Params
from simicl.workspace.sizing import read_recipe

PROJECT = Path(__file__).parents[2]
CPU = torch.device("cpu")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["transformer", "butd", "aoanet"])
def test_a_paper_size_recipe_learns_and_decodes_on_regions(name):
    values = YAML(typ="safe").load(PROJECT / "params.yaml")
    change(values, read_recipe(f"{name}-coco"))
    params = Params.model_validate(values)

    torch.manual_seed(0)
    model = build_captioner(params.model, Sizes(1, 2048, 9487, 16)).cpu()
    settings = params.train
    learner = learner_for(model, settings)
    regions, mask = torch.randn(2, 100, 2048), np.arange(100) < np.array([[10], [100]])
    batch = Batch.collate(regions.numpy(), [[[4, 5, 6]], [[7, 8]]], CPU, mask)
    losses = [take_step(learner, batch, settings) for _ in range(4)]
    assert losses[-1] < losses[0] - 0.5
    with mixed_precision(CPU):
        frozen = model.frozen(fastest_dtype(CPU))
        captions = beam_search(frozen, regions, params.evaluate.beam, batch.region_mask)
    assert {word for caption in captions for word in caption} <= {4, 5, 6, 7, 8}
