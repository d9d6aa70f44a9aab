import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd


def test_written_captions_reach_the_plan_alone_and_their_time_counts(
    stages, flickr, tiny_siglip, monkeypatch
):
    def caption_photos(table, beam):
        return {
            image: f"In this image we can see square {int(image[5:7])}." for image in table.images()
        }

    writer = SimpleNamespace(caption_photos=caption_photos)
    monkeypatch.setattr("simicl.captioning.model_folder.named_captioner", lambda name: writer)
    mine = {"score": "random", "order": "none", "drop": 0.5, "rewrite": True}
    own = {"dataset": "flickr8k", "datasets.flickr8k.root": str(flickr), "define.mine": mine}
    stages.fingerprint(own | {"methods": ["mine"], "score.simi.encoder": tiny_siglip})
    stages.run("prepare", "noise", "score mine", "findings", "curriculum mine")

    plan = pd.read_parquet("data/plans/mine/plan.parquet")
    pairs = pd.read_parquet("data/prepared/pairs.parquet").set_index("row").loc[plan["row"]]
    written = plan[plan["written"]]
    assert set(pairs["split"]) == {"train"} and written["image"].is_unique and len(written) > 5
    assert written["caption"].tolist() == [f"Square {int(name[5:7])}." for name in written["image"]]
    assert ((plan["caption"].to_numpy() != pairs["caption"]) == plan["written"].to_numpy()).all()
    assert (plan["bucket"] > 0).sum() == 18 + len(written)
    assert json.loads(Path("data/curricula/mine/writing.json").read_text())["seconds"] > 0
