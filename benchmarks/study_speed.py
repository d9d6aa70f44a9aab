"""The time to a verdict, beside benchmarks/stock_study.py, and where that time goes.

python -m benchmarks.study_speed CAPTIONS.csv [PART...]

The file has the columns `image` and `caption`, and the folder `images` lies beside it. The parts
are `race`, `share`, `cores` and `growth`. The first must precede the next two.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from simicl.core.store_folder import store_root

from .study import Workspace, show

STEPS = 200
SETTINGS: dict[str, Any] = {"datasets.own.total_photos": None, "retrieval.enabled": False}
SETTINGS |= {"noise.rate": 0.4, "train.max_steps": STEPS, "evaluate.consensus": 0}


class Race:
    def __init__(self, file: Path, folder: Path, weights: str) -> None:
        self.folder, self.weights, self.file = folder, weights, folder / "captions.csv"
        encoder = f"open_clip:ViT-B-32-quickgelu:{weights}"
        self.settings = SETTINGS | {"features.encoder": encoder, "score.simi.encoder": encoder}
        if not self.file.is_file():  # without any split of its own, so that all photos rotate
            (folder / "images").symlink_to(file.resolve().with_name("images"))
            pd.read_csv(file)[["image", "caption"]].to_csv(self.file, index=False)
        self.study = Workspace(folder / "stored", folder / "store")

    def forget_runs(self) -> None:
        for runs in self.study.store.glob("*/runs"):
            shutil.rmtree(runs)

    def race(self) -> None:
        script = [sys.executable, "-m", "benchmarks.stock_study", str(self.file)]
        script += [str(self.folder / "vectors.pt"), str(STEPS), f"--weights={self.weights}"]
        for name in ("empty", "stored"):
            self.forget_runs()
            study, started = Workspace(self.folder / name, self.study.store), time.perf_counter()
            study.init(self.file)
            study.repro(self.settings)
            between = time.perf_counter()
            subprocess.run(script, check=True)
            ours, theirs = between - started, time.perf_counter() - between
            times = {"simicl": ours, "script": theirs, "ratio": f"{theirs / ours:.2f}"}
            vanilla = study.json("metrics/methods/vanilla")["CIDEr"]
            show([{"store": name} | times | {"vanilla": vanilla} | study.gaps()])

    def share(self) -> None:
        """Training is the time in which some run is between its first step and its last."""
        self.study.run("git", "add", "--all")
        self.study.run("git", "commit", "--allow-empty", "--message=Baseline")
        before = set(self.study.store.glob("*/runs/*/curve.parquet"))
        seconds = self.study.measured("dvc", "exp", "run", "-S", "curriculum.L=5")[0]
        curves = set(self.study.store.glob("*/runs/*/curve.parquet")) - before
        training = covered = 0.0
        for start, end in sorted(map(_span_of, curves)):
            training, covered = training + max(0, end - max(start, covered)), max(covered, end)
        show([{"runs": len(curves), "seconds": seconds, "training": f"{training / seconds:.0%}"}])
        show([{"simicl diff": self.study.measured("simicl", "diff")[0]}])

    def cores(self) -> None:
        seconds = {}
        for count in (1, 2):
            self.forget_runs()
            cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
            stage = "python", "-m", "simicl.stages.train", "vanilla"
            seconds[f"{count} core(s)"] = self.study.measured("taskset", "-c", cores, *stage)[0]
        one, two = seconds.values()
        show([seconds | {"ratio": f"{one / two:.2f}"}])

    def growth(self) -> None:
        """A tenth of the file, and all of it. The store is the user's, so run it twice."""
        pairs, rows = pd.read_csv(self.file), list[dict[str, Any]]()
        photos = pairs["image"].unique()
        for count in (len(photos) // 10, len(photos)):
            part = pairs[pairs["image"].isin(photos[:count])]
            part.to_csv(file := self.folder / f"{count}.csv", index=False)
            firsts = part.groupby("image").nth
            for name, turn in (("a", 0), ("b", -1)):
                firsts(turn).to_csv(self.folder / f"{name}.csv", index=False)
            study = Workspace(self.folder / str(count), store_root().parent)
            data = file, "--images", self.folder / "images"
            row = {"init": study.measured("simicl", "init", ".", "--captions", *data)}
            study.change(self.settings | {"methods": ["vanilla", "simi"]})
            row["dvc repro"] = study.measured("dvc", "repro")
            study.run("git", "add", "--all")
            study.run("git", "commit", "--message=Baseline")
            model = "--model", self.settings["features.encoder"]
            commands = {
                "diff": [],
                "evaluate": ["../a.csv", "--references", file],
                "compare": ["a=../a.csv", "b=../b.csv", "--references", file],
                "order": [*data, *model, "-o", "../ordered.csv"],
            }
            row |= {name: study.measured("simicl", name, *own) for name, own in commands.items()}
            rows.append({"photos": count} | {n: "{:.1f} s, {:.0f} MB".format(*row[n]) for n in row})
        show(rows)


def _span_of(curve: Path) -> tuple[float, float]:
    end = curve.parent.stat().st_mtime  # when its last file was written
    return end - pd.read_parquet(curve)["seconds"].max(), end


def main(
    file: Path,
    parts: Annotated[list[str] | None, typer.Argument()] = None,
    folder: Path | None = None,
    weights: Annotated[str, typer.Option(help="CLIP's tag, or a file.")] = "openai",
) -> None:
    (folder := (folder or Path(tempfile.mkdtemp())).resolve()).mkdir(exist_ok=True)
    race = Race(file, folder, weights)
    for part in parts or ("race", "share", "cores"):
        getattr(race, part)()


if __name__ == "__main__":
    typer.run(main)
