import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.curation import judgement
from simicl.curation.findings import Models, find
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.source import prepare_photos


@pytest.fixture
def quantising(numbered, monkeypatch):
    """The stand-in's quantised twin, whose captions' vectors are a little off."""

    def quantised(self):
        def load():
            model = self._checkpoint.load()
            exact = model.embed_captions

            def embed(captions):
                rngs = (np.random.default_rng(zlib.crc32(text.encode())) for text in captions)
                noise = np.float32([rng.normal(0, 0.012, 96) for rng in rngs])
                return {"pooled": exact(captions)["pooled"] + noise}

            model.embed_captions = embed
            return model

        return CachedEncoder("quantised", replace(self._checkpoint, kind="quantised", load=load))

    monkeypatch.setattr(CachedEncoder, "quantised", quantised)


def test_pairs_near_a_decision_are_scored_again_and_few_others(numbered, quantising, monkeypatch):
    table = prepare_photos(Path(), numbered[0])
    # Each caption names up to eight other things too, so that fits of every size occur.
    rng = np.random.default_rng(0)
    captions = [
        " ".join(
            f"thing {n}" for n in [photo, *rng.integers(100, 999, rng.geometric(0.45) - 1)][:9]
        )
        for photo in list(range(60)) * 10
    ]
    pairs = table.pairs.iloc[list(range(60)) * 10].reset_index(drop=True)
    captions = [f"{text} #{row}" for row, text in enumerate(captions)]
    table = replace(table, pairs=pairs.assign(caption=captions, row=range(600), split=""))
    monkeypatch.setattr(judgement, "is_foreign", lambda texts: np.zeros(len(texts), bool))
    exact = find(table, Models("siglip")).table

    def fast(error):
        monkeypatch.setattr(judgement, "QUANTISATION_ERROR", error)
        found = find(table, Models("siglip", fast=True)).table
        rescored = np.isclose(found["score"], exact["score"], atol=1e-6)
        return found["action"] != exact["action"], rescored

    (tipped, none), (_, rescored) = fast(0), fast(0.02)
    assert not none.any() and 0 < rescored.mean() < 0.15
    assert tipped.any() and rescored[tipped].mean() > 0.75


def test_where_it_cannot_be_used_it_says_so_and_is_exact(numbered, tmp_path):
    rows = "".join(f"{image},{caption}\n" for image, caption in zip(*numbered, strict=True))
    (tmp_path / "in.csv").write_text(f"image,caption\n{rows}")
    result = CliRunner().invoke(app, ["clean", "in.csv", "-o", "out.csv", "--fast"])
    assert "--fast is not used, since it is made for the default encoder" in result.stderr
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "in.csv").read_text()
