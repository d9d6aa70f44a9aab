"""A captioner that keeps no image tokens, through the stages."""

import json
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def test_it_is_fine_tuned_and_evaluated_from_the_photos(
    stages, tiny_siglip, tiny_chat_model, monkeypatch
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: True)
    model = {"architecture": "pretrained", "pretrained": tiny_chat_model("qwen3_vl")}
    changes = {"model": model | {"max_tokens": 4, "max_pixels": 1024}, "methods": ["vanilla"]}
    changes |= {"features.encoder": tiny_siglip, "train.max_steps": 2, "train.batch_pairs": 3}
    before = stages.fingerprint(
        changes | {"retrieval.enabled": False, "train.stop": "patience", "seeds": [0]}
    )
    stages.run("prepare", "noise", "features", "test_sets", "findings", "budget")
    stages.run("score vanilla", "curriculum vanilla", "train vanilla", "evaluate")
    tested = [
        pd.read_parquet(f"data/{f}/captions.parquet")
        for f in ("untuned", "evaluations/vanilla/seed0")
    ]
    assert len(tested[0]) and tested[0]["image"].equals(tested[1]["image"])
    saved = json.loads(Path("data/models/vanilla/seed0/model.json").read_text())
    assert saved["model"]["max_pixels"] == 1024
    assert str(Path.cwd()) not in Path("data/features/photos/source.json").read_text()

    after = stages.fingerprint({"model.max_pixels": 2048})
    assert {name for name in after if after[name] != before[name]} == {
        "params",
        "budget",
        "train/vanilla",
        "evaluate",
        "report",
    }
