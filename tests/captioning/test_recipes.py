from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from pipeline.captioning.batch import Batch
from pipeline.captioning.captioner import Sizes
from pipeline.captioning.decoding import beam_search
from pipeline.captioning.model_folder import ARCHITECTURES
from pipeline.captioning.optimisation import Learner
from pipeline.hardware import fastest_dtype, mixed_precision
from stages.schema import Params

PROJECT = Path(__file__).parents[2]
CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["transformer", "butd", "aoanet"])
def test_a_paper_size_recipe_learns_and_decodes_on_regions(name):
    values = YAML(typ="safe").load(PROJECT / "params.yaml")
    for line in (PROJECT / f"recipes/{name}-coco.txt").read_text().splitlines():
        place, value = line.removeprefix("-S ").split("=")
        *sections, key = place.split(".")
        reduce(getitem, sections, values)[key] = YAML(typ="safe").load(value)
    params = Params.model_validate(values)

    torch.manual_seed(0)
    model = ARCHITECTURES[name](params.model, Sizes(1, 2048, 9487, 16))
    learner = Learner(model, params.train.model_copy(update={"warmup_steps": 1}))
    regions, mask = torch.randn(2, 100, 2048), np.arange(100) < np.array([[10], [100]])
    batch = Batch.collate(regions.numpy(), [[[4, 5, 6]], [[7, 8]]], CPU, mask)
    losses = [learner.step(batch) for _ in range(4)]
    assert losses[-1] < losses[0] - 0.5
    with mixed_precision(CPU):
        frozen = model.frozen(fastest_dtype(CPU))
        captions = beam_search(frozen, regions, params.evaluate.beam, batch.region_mask)
    assert {word for caption in captions for word in caption} <= {4, 5, 6, 7, 8}
