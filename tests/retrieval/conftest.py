import numpy as np
import pytest
import torch

from simicl.retrieval.collection import Collection
from simicl.retrieval.hyperparameters import VseSettings, VseTrainSettings
from simicl.retrieval.training import fit, new_retriever

WORDS = [f"word{number}" for number in range(12)]


@pytest.fixture(scope="session")
def invent():
    """Photos of three things each, with one to three captions that name two or all of them."""

    def make(photos, seed):
        rng = np.random.default_rng(seed)
        things = [rng.choice(12, 3, replace=False) for _ in range(photos)]
        vectors = (
            np.array([np.eye(12)[own].sum(0) for own in things]) + rng.random((photos, 12)) / 5
        )
        owners = np.repeat(np.arange(photos), rng.integers(1, 4, photos))
        named = (rng.permutation(things[owner])[: rng.integers(2, 4)] for owner in owners)
        captions = [" ".join(WORDS[thing] for thing in own) for own in named]
        images = [f"{seed}-{number}.jpg" for number in range(photos)]
        return Collection(images, vectors.astype(np.float32), captions, owners)

    return make


@pytest.fixture(scope="session")
def small_vse():
    return VseSettings(joint_width=24, word_width=12, gru_width=24, min_count=1)


@pytest.fixture(scope="session")
def trained(invent, small_vse):
    """A retriever, and its validation curve."""
    torch.manual_seed(0)
    training = invent(300, seed=0)
    retriever = new_retriever(training, small_vse, {"encoder": "none"})
    settings = VseTrainSettings(epochs=5, decay_epoch=4, learning_rate=0.02, batch_pairs=32)
    return retriever, fit(retriever, training, invent(40, seed=1), settings)
