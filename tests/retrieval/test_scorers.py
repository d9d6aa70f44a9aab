import numpy as np
import pandas as pd
import pytest
import torch

from simicl.pairs.table import PairTable, Place
from simicl.retrieval.collection import PhotoVectors
from simicl.scoring import vse
from simicl.scoring.scorers import ScoreSettings, Teacher, score_pairs

SECTIONS = {"simi": {"encoder": "unused"}, "random": {"seed": 0}, "uncertainty": {"samples": 600}}


@pytest.fixture
def score(trained, invent, tmp_path, monkeypatch):
    """Each pair's score, and the cosines of 3,000 embeddings of that pair alone."""
    monkeypatch.setattr(vse, "PAIRS_AT_ONCE", 7)
    retriever, data = trained[0], invent(6, seed=2)
    teacher = Teacher(tmp_path / "model", tmp_path / "vectors")
    retriever.save(teacher.model)
    PhotoVectors(pd.Index(data.images[::-1]), data.vectors[::-1], {}).save(teacher.features)
    images = np.array(data.images)[data.photo_of_caption]
    table = PairTable(
        pd.DataFrame({"image": images, "caption": data.captions, "row": 0}), Place(tmp_path)
    )

    def run(scorer, dropout):
        scores = score_pairs(
            scorer, table, ScoreSettings.model_validate(SECTIONS).of(scorer), teacher
        )
        plain = [
            retriever.embed_photos(data.vectors[[owner] * 3000], dropout)
            * retriever.embed_words(retriever.words([caption]) * 3000, dropout)
            for owner, caption in zip(data.photo_of_caption, data.captions, strict=True)
        ]
        return scores["difficulty"], torch.stack(plain).sum(2).cpu()

    return run


def test_simi_vse_is_the_pairs_cosine(score):
    difficulty, cosines = score("simi-vse", dropout=False)
    np.testing.assert_allclose(difficulty, -cosines[:, 0], atol=1e-5)


def test_uncertainty_is_the_variance_of_the_pairs_cosine(score):
    difficulty, cosines = score("uncertainty", dropout=True)
    np.testing.assert_allclose(difficulty, cosines.var(1), rtol=0.35)
    assert difficulty.equals(score("uncertainty", dropout=True)[0])
