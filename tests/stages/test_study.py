"""A small study of a caption file on rotating folds, with its stages in this process."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from simicl.captioning.rounds import OnBudget
from simicl.core.errors import InputError
from simicl.core.files import read_table, write_table
from simicl.core.hardware import best_device
from simicl.study.results import Results, changes
from simicl.study.run import Run

pytestmark = pytest.mark.slow
COLOURS = ["red", "green", "blue", "yellow"]
METRIC = "from simicl.api import metric\n@metric({!r})\ndef own(photos):\n    return {}\n"
SEEDS = [0, 1, 2]


@pytest.fixture
def study(stages, tmp_path, tiny_siglip, monkeypatch):
    rng, rows = np.random.default_rng(0), []
    (folder := tmp_path / "own").mkdir()
    for number in range(48):
        colour = COLOURS[number // 2 % 4]
        pixels = np.array(Image.new("RGB", (30, 30), colour)) * 0.8 + rng.random((30, 30, 3)) * 50
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
        told = f"p{number // 2}", colour, "test" if number >= 40 else "train"
        rows += [
            (f"{number}.png", text, *told) for text in (f"a {colour} square", f"it is {colour}")
        ]
    stages.file = folder / "captions.csv"
    stages.rows = pd.DataFrame(rows, columns=["image", "caption", "patient", "kind", "split"])
    stages.rows.to_csv(stages.file, index=False)
    entry = {"layout": "captions", "root": str(folder), "file": "captions.csv"}
    own = {"dataset": "own", "datasets.own": entry | {"keep_copies_together": True}, "folds": 3}
    own |= {"seeds": SEEDS, "methods": ["vanilla", "random"], "retrieval.enabled": False}
    own |= {"features": {"encoder": tiny_siglip, "grid": 0}, "score.simi.encoder": tiny_siglip}
    own |= {"model.width": 16, "model.encoder_layers": 0, "vocabulary.min_count": 1}
    own |= {"train.max_steps": 40, "train.batch_pairs": 10, "train.learning_rate": 0.02}
    stages.fingerprint(
        own | {"evaluate.consensus": 3, "train.warmup_steps": 3, "compute.runs_at_once": 1}
    )
    return stages


def train(study, changed=()):
    """Returns each run's weights."""
    study.fingerprint(changed)
    methods = study.params["methods"]
    study.run("prepare", "noise", *(f"score {m}" for m in methods), "findings")
    study.run(*(f"curriculum {m}" for m in methods), "features", "test_sets", "budget")
    study.run(*(f"train {method}" for method in methods))
    files = Path("data/models").glob("*/*/model.safetensors")
    return {(f.parts[2], int(f.parts[3][4:])): f.read_bytes() for f in files}


def report(study, capsys, changed=()):
    study.fingerprint(changed)
    capsys.readouterr()
    study.run("evaluate", "train_retrieval", "evaluate_retrieval", "report")
    return capsys.readouterr().out.partition("== Scores")


def made(capsys):
    return {
        m: int(n) for m, n in re.findall(r"(\S+): (\d+) run\(s\) to make", capsys.readouterr().err)
    }


def metrics(name):
    return json.loads(Path(f"metrics/{name}.json").read_text())


def plant(method, caption_of):
    for file in Path("data/captions", method).iterdir():
        written = read_table(file)
        write_table(file, written.assign(caption=written["image"].map(caption_of)))


def colour_of(image):
    return COLOURS[int(image.removesuffix(".png")) // 2 % 4]


def test_runs_have_equal_batches_that_cover_their_plans_and_test_every_photo(
    study, monkeypatch, capsys
):
    recorded, after = {}, OnBudget.after

    def recording(rounds, step):
        recorded.setdefault(rounds, []).extend(batches := after(rounds, step))
        return batches

    monkeypatch.setattr(OnBudget, "after", recording)
    half = {"score": "random", "drop": 0.5, "order": "none"}
    train(study, {"methods": ["vanilla", "simi", "half"], "define.half": half, "noise.rate": 0.2})
    assert {np.shape(batches) for batches in recorded.values()} == {(40, 10)}
    for number, batches in enumerate(recorded.values()):
        method, fold = (
            study.params["methods"][number // 3],
            f"fold{number % 3}".removesuffix("fold0"),
        )
        plan = pd.read_parquet(Path("data/plans", method, fold, "plan.parquet"))
        assert len(set(np.ravel(batches))) == (plan["bucket"] > 0).sum()
        assert not plan["image"].isin(study.rows["image"][study.rows["split"] == "test"]).any()

    opening, _, rest = report(study, capsys)
    assert "on 3 rotating folds. They test 40 photos, which count as 20 groups" in opening
    assert "Tested on the file's own test split" in rest
    assert sorted(Results.load(Path("data/evaluations")).scores["simi"].count()) == [1] * 40
    assert (
        metrics("test_sets/own-test/vanilla")["CIDEr"]
        > 1.5 * metrics("baselines")["shuffled"]["CIDEr"]
    )
    assert list(metrics("baselines")) == ["constant", "nearest", "consensus", "shuffled"]
    assert list(metrics("methods/simi"))[-3:] == ["gain", "low", "high"]
    prepared = pd.read_parquet("data/prepared/pairs.parquet")
    assert prepared["caption"].tolist() == study.rows["caption"].tolist()


def test_a_folds_test_captions_reach_neither_its_weights_nor_the_budget(study, monkeypatch, capsys):
    changed = {"methods": ["filter"], "seeds": [0, 1], "noise.rate": 0.3, "train.max_steps": "auto"}
    monkeypatch.setattr("simicl.study.budget.FEWEST_STEPS", 5)
    monkeypatch.setattr("simicl.study.budget.MOST_PASSES", 1)
    before, budget = train(study, changed), json.loads(Path("data/budget.json").read_text())
    assert list(budget["tried"])[:2] == ["5", "10"]

    tested = pd.read_parquet("data/prepared/folds.parquet")["fold0"] == "test"
    study.rows.assign(caption=study.rows["caption"].mask(tested, "a zebra")).to_csv(
        study.file, index=False
    )
    shutil.rmtree(study.file.parents[1] / "store/embeddings-v1/runs")  # so that it is trained again
    after = train(study)
    assert json.loads(Path("data/budget.json").read_text()) == budget
    assert [after[run] == before[run] for run in sorted(before)] == [True, False]


def test_no_run_is_trained_twice_and_a_damaged_one_is_made_again(study, capsys):
    weights = train(study, {"seeds": [0, 3]})
    assert made(capsys) == {"vanilla": 2, "random": 2}
    same = {"methods": ["vanilla", "same", "bootstrap"], "define.same": {"score": "random", "L": 1}}
    train(study, same | {"curriculum.L": 5, "seeds": [0]})
    assert made(capsys) == {"vanilla": 0, "same": 0, "bootstrap": 1}

    study.rows.loc[95, "caption"] = "a corrected test caption"
    study.rows.to_csv(study.file, index=False)
    train(study)
    assert not any(made(capsys).values())
    for file in study.file.parents[1].glob("store/*/runs/*/model.safetensors"):
        file.write_bytes(b"damaged")
    assert train(study, {"methods": ["vanilla"]})["vanilla", 0] == weights["vanilla", 0]


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [2, "ray"])
def test_runs_side_by_side_are_those_made_in_turn(study, at_once, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or the workers starve beside other tests
    in_turn = train(study, {"methods": ["vanilla"]})
    shutil.rmtree(tmp_path / "store/embeddings-v1/runs")
    monkeypatch.setattr("simicl.study.run.Run._train", None)  # in this process
    assert train(study, {"compute.runs_at_once": at_once}) == in_turn


class Deadly(Run):
    def trained(self):
        if self.seed == SEEDS[-1]:
            while len(list(Path(os.environ["SIMICL_CACHE"]).glob("*/runs/[!.]*/captions.*"))) < 3:
                time.sleep(0.1)
            os._exit(1)
        return super().trained()


@pytest.mark.slow
def test_a_worker_that_dies_is_an_error_that_loses_no_finished_run(study, monkeypatch, capsys):
    train(study, {"methods": ["vanilla"], "seeds": [9]})
    study.fingerprint({"seeds": SEEDS, "compute.runs_at_once": 2})
    best_device.cache_clear()  # as in a stage's own process, so that the workers are forked
    with monkeypatch.context() as patch, pytest.raises(InputError, match="was killed"):
        patch.setattr("simicl.study.runs.Run", Deadly)
        study.run("train vanilla")
    capsys.readouterr()
    train(study)
    assert made(capsys) == {"vanilla": 1}


def test_random_draws_an_order_for_each_seed(study, monkeypatch):
    orders = []
    monkeypatch.setattr(
        "simicl.stages.train.finish", lambda runs, name: orders.extend(runs) or 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        train(study, {"methods": ["random"], "seeds": [0, 3, 6]})
    buckets = [tuple(run.plan.pairs["bucket"]) for run in orders]
    assert len(set(buckets)) == 3 and len({tuple(sorted(own)) for own in buckets}) == 1


def test_a_stage_that_runs_alone_reads_todays_parameters(study):
    study.run("prepare")
    Path("params.yaml").write_text(
        Path("params.yaml").read_text().replace("rate: 0.0,", "rate: 0.5,")
    )
    study.run("noise")
    assert pd.read_parquet("data/training/pairs.parquet")["swapped"].mean() == pytest.approx(
        0.5, abs=0.05
    )


def test_planted_captions_get_the_answer_that_they_should(study, capsys):
    train(study, {"train.max_steps": 5})
    plant("vanilla", lambda image: f"a {COLOURS[int(image[:-4]) % 2]} square")
    plant("random", lambda image: f"it is {COLOURS[int(image[:-4]) % 2]}")
    opening = report(study, capsys)[0]
    assert opening.lstrip().startswith("There is no winner") and "recipes/pretrained.txt" in opening
    assert "Copying captions from the nearest photos scores higher" in opening

    plant("vanilla", lambda image: f"a {colour_of(image)} square".replace("red", "pink"))
    plant("random", lambda image: f"a {colour_of(image)} square")
    before = Results.load(Path("data/evaluations"))
    name = "names <the> co_lour & 100%"
    names = "[kind in text for kind, text in zip(photos['kind'], photos['caption'])]"
    Path("plugins/own.py").write_text(METRIC.format(name, names))
    assert (
        "learnt nothing"
        not in report(study, capsys, {"report.metric": name, "report.by": "kind"})[0]
    )
    found = {kind: own["verdicts"]["random"]["vs_vanilla"] for kind, own in metrics("by").items()}
    assert [kind for kind, own in found.items() if own["verdict"] == "better"] == ["red"]
    assert {kind: own["difference"] for kind, own in found.items() if own["difference"]} == {
        "red": 1
    }
    assert metrics("methods/random")[name] == 1
    further = metrics("test_sets/own-test/random")  # of its four patients, one is red
    assert further["gain"] == 0.25 and further["low"] < 0
    assert (
        r"names \textless{}the\textgreater{} co\_lour \& 100\%"
        in Path("data/report/scores.tex").read_text()
    )
    assert r"names \<the\> co\_lour \& 100%" in Path("data/report/scores.md").read_text()
    assert "names &lt;the&gt; co_lour" in Path("data/report/intervals.svg").read_text()

    after = Results.load(Path("data/evaluations"))
    assert all(verdict.is_identical for verdict in changes(after, after, ("A", "B"))[1])
    metric, verdicts = changes(before, after, ("A", "B"))
    assert metric == "CIDEr" and [verdict.outcome for verdict in verdicts] == ["better"] * 2
    with pytest.raises(InputError, match="A and B did not test the same photos"):
        changes(
            Results(after.metric, after.photos[after.photos["image"] != "0.png"]), after, ("A", "B")
        )

    bad = {
        "[1]": "returned 1 scores",
        "photos['caption']": "returned text",
        "['1'] * len(photos)": "text",
    }
    for returned, message in (bad | {"[None] * len(photos)": "NaN"}).items():
        Path("plugins/own.py").write_text(METRIC.format(name, returned))
        with pytest.raises(InputError, match=rf"metric 'names.*plugins/own.py.*{message}"):
            report(study, capsys)
    train(study)
    assert not any(made(capsys).values())
