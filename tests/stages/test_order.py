"""`simicl order` in a workspace."""

import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.core.errors import InputError


def order(*words):
    return CliRunner().invoke(app, ["order", *words], catch_exceptions=False).stdout


def test_a_defined_method_and_its_stored_plan_give_the_study_s_training_pairs(stages, flickr):
    names = [f"images/photo{n:02}.jpg" for n in range(20)]
    splits = ["train"] * 16 + ["val"] * 2 + ["test"] * 2
    pairs = pd.DataFrame({"image": names, "caption": ["a" * (20 - n) for n in range(20)]})
    pairs.assign(split=splits).to_csv(file := flickr / "own.csv", index=False)
    Path("plugins/example.py").write_bytes(
        (Path(__file__).parents[2] / "plugins/example.py").read_bytes()
    )
    entry = {"layout": "captions", "root": str(flickr), "file": "own.csv"}
    mine = {"score": "example", "pacing": "linear", "L": 4, "drop": 0.25}
    stages.fingerprint(
        {"dataset": "own", "datasets.own": entry, "methods": ["mine"], "define.mine": mine}
    )
    assert "study's plan" not in order("--method", "mine", "-o", "new.csv", "--epochs", "3")
    stages.run("prepare", "noise", "score mine", "findings", "curriculum mine")
    assert "study's plan" in order("--method", "mine", "-o", "stored.csv", "--epochs", "3")
    assert Path("new.csv").read_bytes() == Path("stored.csv").read_bytes()
    written = pd.read_csv("stored.csv")["image"].tolist()
    passes = written[:3], written[3:-12], written[-12:]
    assert [sorted(own) for own in passes] == [names[13:16], names[9:16], names[4:16]]

    file.write_text(file.read_text().replace("a" * 20, "b"))
    with pytest.raises(InputError, match="has changed since the study"):
        order("--method", "mine", "-o", "stale.csv")


def test_the_plan_of_a_built_in_data_set_becomes_messages(stages):
    stages.fingerprint({"methods": ["random"]})
    stages.run("prepare", "noise", "score random", "findings", "curriculum random")
    order("--method", "random", "-o", "out.jsonl", "--as", "messages")
    chats = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    plan = pd.read_parquet("data/plans/random/plan.parquet").sort_values("bucket")
    first = plan[plan["bucket"] == 1]
    written = [(Path(c["images"][0]).name, c["messages"][1]["content"]) for c in chats]
    assert len(written) == len(plan) and all(Path(c["images"][0]).is_file() for c in chats)
    assert sorted(written[: len(first)]) == sorted(
        zip(first["image"], first["caption"], strict=True)
    )


def test_a_study_on_a_part_still_exports_every_training_pair_and_no_other(stages, flickr):
    names = [f"images/photo{n:02}.jpg" for n in range(20)]
    splits = ["train"] * 12 + ["val"] * 4 + ["test"] * 4
    pd.DataFrame({"image": names, "caption": "a", "split": splits}).to_csv(flickr / "own.csv")
    entry = {"layout": "captions", "root": str(flickr), "file": "own.csv"}
    entry |= {"training_photos": 4, "held_out_photos": 2}
    stages.fingerprint({"dataset": "own", "datasets.own": entry, "methods": ["random"]})
    stages.run("prepare", "noise", "score random", "findings", "curriculum random")
    assert len(pd.read_parquet("data/plans/random/plan.parquet")) == 4
    assert "for all of it" in order("--method", "random", "-o", "out.csv")
    assert sorted(pd.read_csv("out.csv")["image"]) == names[:12]
