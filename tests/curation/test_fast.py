from pathlib import Path

import numpy as np
import pytest

from simicl.api import clean_pairs
from simicl.curation import doubt
from simicl.curation.findings import Models
from simicl.scoring.similarity import DEFAULT_ENCODER, FAST_ENCODER, ClipSettings

from .commands import cleaned


@pytest.mark.parametrize(
    ("model", "thorough", "encoder", "is_told"),
    [
        (None, False, ClipSettings().encoder, False),
        (FAST_ENCODER, False, FAST_ENCODER, False),
        ("mine", False, "mine", True),
        (None, True, DEFAULT_ENCODER, True),
    ],
)
def test_it_is_the_papers_clip_or_says_why_not(model, thorough, encoder, is_told, capsys):
    assert Models.named(model, thorough, None, fast=True).encoder == encoder
    assert ("--fast is not used" in capsys.readouterr().err) == is_told


def test_the_command_embeds_with_clip_alone(numbered):
    cleaned(list(zip(*numbered, strict=True)), more=["--fast"])
    assert [name.read_text().strip() for name in Path("store").rglob("name.txt")] == [FAST_ENCODER]


def test_each_caption_gets_the_weights_of_the_encoder_that_read_it(numbered, monkeypatch):
    """One stand-in serves as CLIP and as SigLIP, so only the weights differ."""
    images, captions = numbered
    captions[3] = "Auf diesem schönen Bild sieht man das Ding 3 und noch mehr"
    usual = clean_pairs(images, captions)["doubt"]
    assert not np.allclose(clean_pairs(images, captions, fast=True)["doubt"], usual, rtol=0.01)

    monkeypatch.setitem(doubt.weights(), doubt.fitted_for("quick", FAST_ENCODER), {"intercept": 9})
    is_doubted = clean_pairs(images, captions, fast=True)["doubt"] > 0.9
    assert is_doubted.tolist() == [row != 3 for row in range(60)]
