import numpy as np
import pytest
import torch

from simicl.captioning import likelihood
from simicl.captioning.captioner import Sizes
from simicl.captioning.hyperparameters import ModelSettings
from simicl.captioning.model_folder import ARCHITECTURES, TrainedCaptioner, build_captioner
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.pairs.vocabulary import END, START, Vocabulary, VocabularySettings
from simicl.scoring.scorers import Teacher


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_bootstrap_matches_the_decoder_word_by_word(
    score, mixed, tiny_siglip, tmp_path, monkeypatch, architecture
):
    monkeypatch.setattr(likelihood, "PAIRS_AT_ONCE", 4)
    teacher = Teacher(tmp_path / "model", tmp_path / "features")
    extract_features(mixed, FeatureSettings(encoder=tiny_siglip, grid=2), teacher.features)
    features = ImageFeatures(teacher.features)
    words = Vocabulary.count(mixed.pairs["caption"], VocabularySettings(min_count=4, max_words=8))
    layers = {"encoder_layers": 1, "decoder_layers": 1, "dropout": 0.5}
    settings = ModelSettings(architecture=architecture, width=8, feedforward=8, heads=2, **layers)
    torch.manual_seed(0)
    model = build_captioner(settings, Sizes(5, 16, len(words), 8)).cpu().eval()
    TrainedCaptioner(model, settings, words, features.recipe).save(teacher.model)

    expected = []
    for pair in mixed.pairs.itertuples():
        decoder = model.start_decoding(
            torch.tensor(features.regions(features.rows_of([pair.image])))
        )
        caption = words.encode(pair.caption)
        steps = (decoder.step(torch.tensor([[word]]))[0, 0] for word in (START, *caption))
        pairs = zip(steps, (*caption, END), strict=True)
        expected.append(-sum(float(logits.log_softmax(0)[word]) for logits, word in pairs))
    scores = score("bootstrap", teacher=teacher)
    np.testing.assert_allclose(scores["difficulty"], expected, rtol=1e-5)
