import pytest
import torch

from simicl.captioning.captioner import Sizes
from simicl.captioning.hyperparameters import ModelSettings
from simicl.captioning.model_folder import ARCHITECTURES, build_captioner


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
        attention_width=7,
    )


@pytest.fixture(scope="session", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="session")
def random_captioner(small_model):
    """For regions of width 5. No weight keeps a neutral value that would hide a mistake."""

    def build(seed, vocabulary=9, max_words=6, architecture="transformer", regions=3, levels=1):
        torch.manual_seed(seed)
        sizes = Sizes(regions, 5, vocabulary, max_words, levels)
        model = build_captioner(
            small_model.model_copy(update={"architecture": architecture}), sizes
        )
        model = model.cpu().eval()
        model.measure_features(torch.randn(4, regions, 5) * 2 + 1)
        with torch.no_grad():
            for weight in model.parameters():
                weight += 0.2 * torch.randn_like(weight)
        return model

    return build
