import pytest
import torch

from pipeline.captioning.captioner import Sizes
from pipeline.captioning.settings import ModelSettings
from pipeline.captioning.transformer import TransformerCaptioner


@pytest.fixture(scope="session")
def small_model():
    return ModelSettings(
        architecture="transformer",
        width=16,
        feedforward=24,
        heads=2,
        encoder_layers=2,
        decoder_layers=2,
        dropout=0.1,
    )


@pytest.fixture(scope="session")
def random_captioner(small_model):
    """For regions of shape (3, 5). No weight keeps a neutral value that would hide a mistake."""

    def build(seed, vocabulary=9, max_words=6):
        torch.manual_seed(seed)
        model = TransformerCaptioner(small_model, Sizes(3, 5, vocabulary, max_words)).eval()
        model.measure_features(torch.randn(4, 3, 5) * 2 + 1)
        with torch.no_grad():
            for weight in model.parameters():
                weight += 0.2 * torch.randn_like(weight)
        return model

    return build
