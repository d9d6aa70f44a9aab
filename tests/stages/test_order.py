"""`simicl order` in a workspace."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.workspace.own_trainer import Study


def order(*words):
    return CliRunner().invoke(app, ["order", *words], catch_exceptions=False).stdout


def test_a_defined_method_gives_the_study_s_training_pairs_of_today_s_file(stages, flickr):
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
    order("--method", "mine", "-o", "out.csv", "--epochs", "3")
    written = pd.read_csv("out.csv")["image"].tolist()
    passes = written[:3], written[3:-12], written[-12:]
    assert [sorted(own) for own in passes] == [names[13:16], names[9:16], names[4:16]]

    file.write_text(file.read_text().replace("a" * 20, "b"))
    order("--method", "mine", "-o", "out.csv")
    assert sorted(pd.read_csv("out.csv")["image"]) == [names[0], *names[5:16]]


def test_an_edited_score_is_followed_and_folds_hold_no_photo_out(stages, flickr, monkeypatch):
    names = [f"images/photo{n:02}.jpg" for n in range(20)]
    pairs = pd.DataFrame({"image": names, "caption": "a", "q": range(20)})
    pairs.to_csv(flickr / "own.csv")
    entry = {"layout": "captions", "root": str(flickr), "file": "own.csv", "seed": 1}
    mine = {"score": "column:q"}
    stages.fingerprint(
        {"dataset": "own", "datasets.own": entry, "methods": ["mine"], "define.mine": mine}
    )
    stages.run("prepare", "noise", "score mine", "findings", "curriculum mine")
    trained = sorted(pd.read_parquet("data/plans/mine/plan.parquet")["image"])
    pairs.assign(q=-pairs["q"]).to_csv(flickr / "own.csv")
    order("--method", "mine", "-o", "out.csv")
    written = pd.read_csv("out.csv")["image"].tolist()
    assert sorted(written) == trained != names and trained[-1] in written[:6]

    study = Study.here()
    monkeypatch.setattr(Study, "here", lambda: replace(study, values=study.values | {"folds": 5}))
    order("--method", "mine", "-o", "out.csv")
    assert sorted(pd.read_csv("out.csv")["image"]) == names


@pytest.mark.slow
def test_a_published_data_set_s_plan_is_written_only_while_it_is_current(new_study):
    study = new_study()
    study.run("dvc", "repro", "curriculum@simi")
    command = ["simicl", "order", "-o", "out.jsonl", "--as", "messages"]
    assert "study's plan" in study.run(*command)
    chats = list(map(json.loads, (study.folder / "out.jsonl").read_text().splitlines()))
    plan = pd.read_parquet(study.folder / "data/plans/simi/plan.parquet")
    first = plan[plan["bucket"] == 1]
    written = [(Path(c["images"][0]).name, c["messages"][1]["content"]) for c in chats]
    assert len(written) == len(plan) and all(Path(c["images"][0]).is_file() for c in chats)
    assert sorted(written[: len(first)]) == sorted(
        zip(first["image"], first["caption"], strict=True)
    )

    file = study.photos / "Flickr8k.token.txt"
    file.write_text(file.read_text().replace(first["caption"].iloc[0], "An edited caption"))
    assert "prepare must run again" in study.run(*command, succeeds=False)


def test_a_study_on_a_part_still_exports_every_training_pair_and_no_other(stages, flickr):
    names = [f"images/photo{n:02}.jpg" for n in range(20)]
    splits = ["train"] * 12 + ["val"] * 4 + ["test"] * 4
    pd.DataFrame({"image": names, "caption": "a", "split": splits}).to_csv(flickr / "own.csv")
    entry = {"layout": "captions", "root": str(flickr), "file": "own.csv"}
    entry |= {"training_photos": 4, "held_out_photos": 2}
    stages.fingerprint({"dataset": "own", "datasets.own": entry, "methods": ["random"]})
    stages.run("prepare", "noise", "score random", "findings", "curriculum random")
    assert len(pd.read_parquet("data/plans/random/plan.parquet")) == 4
    order("--method", "random", "-o", "out.csv")
    assert sorted(pd.read_csv("out.csv")["image"]) == names[:12]
