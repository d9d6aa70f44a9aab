"""Two CPU processes on the loopback address."""

import re

import numpy as np
import pytest

pytestmark = pytest.mark.slow
GRADIENTS = """
import numpy as np, torch
from safetensors.torch import save_file
from simicl.captioning.captioner import Sizes
from simicl.captioning.hyperparameters import ModelSettings
from simicl.captioning.model_folder import build_captioner
from simicl.captioning.training import cross_entropy
from simicl.captioning.training_set import TrainingSet
from simicl.core import hardware
from simicl.core.processes import rank, world_size
from simicl.encoders.features import ImageFeatures
from simicl.pairs.table import PairTable
from simicl.pairs.vocabulary import Vocabulary, VocabularySettings
from simicl.training.distributed import average_gradients, copy_the_first_rank
from simicl.training.distributed import mean_over_ranks, process_group
from simicl.core.params import read_params
from simicl.stages.workspace import FEATURES, TRAINING

def params(kind, key):
    return kind.model_validate(read_params()[key])

hardware.has_native_bf16 = lambda device: False
pairs = PairTable.load(TRAINING).pairs
vocabulary = Vocabulary.count(pairs["caption"], params(VocabularySettings, "vocabulary"))
training_set = TrainingSet(pairs, ImageFeatures(FEATURES), vocabulary)
found = {}
with process_group():
    for architecture in ("transformer", "butd", "aoanet"):
        torch.manual_seed(rank())
        settings = params(ModelSettings, "model").model_copy(update={"architecture": architecture})
        model = build_captioner(settings, Sizes(17, 16, len(vocabulary), 16))
        copy_the_first_rank(model.parameters())
        for size in (7, 1):  # uneven shares, and a rank with none
            batch = training_set.own_share(np.arange(size), hardware.best_device()).batch
            (loss := cross_entropy(model, batch)).backward()
            average_gradients(list(model.parameters()))
            found[f"{architecture} {size} loss"] = mean_over_ranks(loss.detach())
            for name, weight in model.named_parameters():
                found[f"{architecture} {size} {name}"] = weight.grad.clone()
            model.zero_grad()
save_file(found, f"gradients-{rank()}-of-{world_size()}.safetensors")
"""


@pytest.fixture(scope="module")
def study(new_study):
    study = new_study()
    study.environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    study.change(methods=["simi"], model={"dropout": 0.0}, compute={"processes": 2})
    study.first_output = study.run("dvc", "repro", "train@simi")
    return study


def test_workers_share_the_embedding_and_train_through_every_merge(study):
    counts = re.findall(r"([1-9]\d*) photos to embed", study.first_output)
    assert counts[:2] == ["6", "6"] and sum(map(int, counts)) == 20
    curve = study.table("data/curves/simi/seed0.parquet")
    assert curve["merged"].sum() == 2 and curve["CIDEr"].max() > 50

    features = np.load(study.folder / "data/features/grid.npy")
    study.change(compute={"processes": 1})
    study.environment["SIMICL_CACHE"] += "-alone"
    assert "20 photos to embed" in study.run("python", "-m", "simicl.stages.features")
    np.testing.assert_allclose(
        np.load(study.folder / "data/features/grid.npy"), features, atol=0.05
    )


def test_two_processes_have_the_gradients_of_one(study):
    import torch
    from safetensors.torch import load_file

    (study.folder / "gradients.py").write_text(GRADIENTS)
    study.run("python", "gradients.py")
    study.run(
        "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "gradients.py"
    )
    alone, *ranks = (
        load_file(study.folder / f"gradients-{name}.safetensors")
        for name in ("0-of-1", "0-of-2", "1-of-2")
    )
    assert alone["transformer 7 word_vectors"].abs().max() > 1e-2
    torch.testing.assert_close(ranks, [alone, alone], atol=1e-5, rtol=1e-4)
