"""`filter` and `repair` through DVC, with the real encoder on the drawn scenes."""

import pytest

pytestmark = pytest.mark.slow


def test_filter_leaves_out_swapped_captions_and_repair_moves_some(new_study):
    study = new_study()
    study.change(
        dataset="scenes",
        datasets={"scenes": {"layout": "scenes", "pictures": 30, "seed": 0, "wrong_share": 0.0}},
        methods=["filter", "repair"],
        score={"simi": {"encoder": "google/siglip-base-patch16-224"}},
        noise={"rate": 0.4},
        train={"max_steps": 10},
        retrieval={"enabled": False},
    )
    output = study.run("dvc", "repro")

    found = study.json("metrics/noise.json")["filter"]
    assert found["swapped_left_out"] > found["others_left_out"] + 40
    assert "Probably wrong" in (study.folder / "data/report/index.html").read_text(encoding="utf-8")
    dropped = study.table("data/findings/training.parquet")["action"]
    assert dropped.equals(study.table("data/scores/filter.parquet")["action"])
    active = {}
    for method in ("filter", "repair"):
        pairs = study.table(f"data/curricula/{method}/buckets.parquet")
        active[method] = study.table(f"data/curves/{method}/seed0.parquet")["active_pairs"][0]
        assert active[method] == (pairs["bucket"] == 1).sum()
        assert f"{method} left out {len(pairs) - active[method]} of {len(pairs)}" in output
    assert active["repair"] - active["filter"] == pairs["moved_to"].notna().sum() > 0
