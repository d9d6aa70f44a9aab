"""The study on real photos, as a user runs it: its time, and its verdict's level.

python -m benchmarks.study DATA [PART...]

DATA holds aerial, birds, coco, products and flickr8k. The parts are `times` and `calibration`.
Workspaces and stores stay in --folder, where later parts and runs find them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from PIL import Image
from ruamel.yaml import YAML
from tabulate import tabulate

from simicl.study.results import Results
from simicl.study.verdict import error_rate_among, judge
from simicl.workspace.creation import change
from simicl.workspace.sizing import CLIP

FILES = {"aerial": "captions.csv", "products": "titles.csv", "coco": "captions.json"}
FILES |= {"birds": "captions.csv", "flickr8k": "captions.txt"}
TIMED = [("products", 5), ("aerial", 15), ("products", 15), ("coco", 15), ("birds", 15)]
FOLDS, RUNS_A_FOLD, DRAWS, GAIN, CROPPED_PHOTOS = 5, 4, 1000, 3, 250
PLAIN: dict[str, Any] = {"methods": ["vanilla"], "seeds": [*range(FOLDS * RUNS_A_FOLD)]}
PLAIN |= {"features.encoder": CLIP.name, "datasets.own.total_photos": None}


class Workspace:
    def __init__(self, folder: Path, store: Path | None = None) -> None:
        self.folder, self.store = folder, store or folder.with_name(f"{folder.name}-store")
        self.log = folder.with_name(f"{folder.name}.log")

    def run(self, *command: object) -> str:
        self.measured(*command)
        return self.log.read_text()

    def measured(self, *command: object) -> tuple[float, float]:
        """Seconds, and the megabytes of its largest process."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "SIMICL_CACHE": str(self.store)}
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            words, started = [*map(str, command)], time.perf_counter()
            job = subprocess.Popen(words, cwd=self.folder, env=environment, stdout=log, stderr=log)
            _, job.returncode, usage = os.wait4(job.pid, 0)
        if job.returncode:
            sys.exit(f"{command[0]} failed. See {self.log}.")
        return time.perf_counter() - started, usage.ru_maxrss / 1024

    def init(self, file: Path, *options: object, images: Path | None = None) -> str:
        if (self.folder / "params.yaml").is_file():
            return ""
        data = "--captions", file, "--images", images or file.with_name("images")
        return self.run("simicl", "init", ".", *data, *options)

    def change(self, changes: Mapping[str, Any]) -> None:
        params = YAML().load(self.folder / "params.yaml")
        change(params, changes)
        YAML().dump(params, self.folder / "params.yaml")

    def repro(self, changes: Mapping[str, Any], *targets: str) -> None:
        self.change(changes)
        self.run("dvc", "repro", *targets)

    def json(self, name: str) -> Any:
        return json.loads((self.folder / f"{name}.json").read_text())

    def gaps(self) -> dict[str, str]:
        verdicts = self.json("metrics/verdict")
        return {
            method: "{difference:+.1f} ({low:+.1f} to {high:+.1f})".format(**own["vs_vanilla"])
            for method, own in verdicts.items()
        }


def times(data: Path, folder: Path) -> None:
    for name, minutes in TIMED:
        study, started = Workspace(folder / f"{name}-{minutes}"), time.perf_counter()
        if said := study.init(data / name / FILES[name], "--minutes", minutes):
            study.run("dvc", "repro")
            chosen = re.findall(r"on (.* photos), which (\w+)|about (\d+) minutes", said)
            row = {
                "data": name,
                "allowed": minutes,
                "chosen": " ".join(chosen[0]),
                "guess": chosen[1][2],
            }
            show([row | {"minutes": (time.perf_counter() - started) / 60} | study.gaps()])


def flickr(data: Path, folder: Path) -> Workspace:
    study = Workspace(folder / "flickr8k")
    study.init(data / "flickr8k" / FILES["flickr8k"])
    study.repro(PLAIN | {"datasets.own.total_photos": 2500, "vocabulary.min_count": 4}, "evaluate")
    return study


def cropped(data: Path, folder: Path) -> Workspace:
    """Three crops of each of some photos share its first caption, and nothing else says so."""
    rows = pd.read_csv(data / "flickr8k/captions.txt").drop_duplicates("image")[:CROPPED_PHOTOS]
    (photos := folder / "crops/images").mkdir(parents=True, exist_ok=True)
    crops = rows.loc[rows.index.repeat(3)].reset_index(drop=True)
    for number, name in enumerate(crops["image"]):
        with Image.open(data / "flickr8k/images" / name) as photo:
            corner, side = 16 * (number % 3), min(photo.size) - 32
            photo.crop((corner, corner, corner + side, corner + side)).save(
                photos / f"{number}.jpg"
            )
    crops.assign(image=crops.index.astype("str") + ".jpg").to_csv(
        photos.with_name("a.csv"), index=False
    )
    study = Workspace(folder / "cropped")
    study.init(photos.with_name("a.csv"))
    study.repro(PLAIN, "evaluate")
    return study


def share_found(study: Workspace, runs: int, gain: float, methods: int) -> str:
    """Two methods are drawn from the real runs of each fold. A gain scales all scores."""
    results = Results.load(study.folder / "data/evaluations")
    scores, groups, rng = results.scores["vanilla"], results.groups(), np.random.default_rng(0)
    factor, each, outcomes = 1 + gain / scores.mean(axis=1).mean(), runs // FOLDS, []
    for _ in range(DRAWS):
        turns = np.array([rng.permutation(RUNS_A_FOLD)[: 2 * each] for _ in range(FOLDS)])
        seeds = (FOLDS * turns + np.arange(FOLDS)[:, None]).reshape(FOLDS, 2, each)
        first, second = (scores.loc[seeds[:, n].ravel()].reset_index(drop=True) for n in (0, 1))
        verdict = judge("", "", factor * first - second, groups, error_rate_among(methods - 1))
        outcomes.append(verdict.outcome == "better" if gain else verdict.outcome != "cannot tell")
    return f"{np.mean(outcomes):.1%}"


def calibration(data: Path, folder: Path) -> None:
    studies = {"flickr8k": flickr(data, folder), "three crops": cropped(data, folder)}
    cases = [(name, 0, 2) for name in studies] + [("flickr8k", GAIN, methods) for methods in (2, 4)]
    show(
        [
            {"data": name, "true gain": gain, "methods listed": methods}
            | {f"{runs} runs": share_found(studies[name], runs, gain, methods) for runs in (5, 10)}
            for name, gain, methods in cases
        ]
    )


def show(rows: list[dict[str, Any]]) -> None:
    print(tabulate(rows, "keys", floatfmt=".1f"), end="\n\n", flush=True)


def main(
    data: Path,
    parts: Annotated[list[str] | None, typer.Argument()] = None,
    folder: Path | None = None,
) -> None:
    every = {"times": times, "calibration": calibration}
    folder = folder or Path(tempfile.mkdtemp(prefix="simicl-study-"))
    print(f"The workspaces lie in {folder}.")
    for part in parts or every:
        every[part](data.resolve(), folder.resolve())


if __name__ == "__main__":
    typer.run(main)
