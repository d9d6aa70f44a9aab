"""How well the findings find each kind of fault, on data that nothing was chosen on.

python -m benchmarks.curation [--data DIR] [--part NAME]... [--tuning] [--fast] [--json]

The plain cosine and the text-only baseline each get the threshold that suits them best on the
very file. With an empty store and two cores, all parts take about two hours.
"""

import json
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.pipeline import make_pipeline
from tabulate import tabulate

from simicl.api import clean_pairs, score_pairs
from simicl.curation.findings import is_wrong
from simicl.pairs.source import prepare_photos

from .curation_data import DEFAULT_FOLDER, TEST_SETS, CurationData
from .curation_domains import Domains, Rows
from .mixed_file import copied
from .shards import SIMICL, measured

TEST_SEED = 100
FOREIGN_PHOTOS, FOREIGN_ROWS_AMONG_ENGLISH = 200, 10
COPIES = 500
TIMED_ROWS = 60


class Benchmark(Domains):
    def __init__(self, data: CurationData, scratch: Path, tuning: bool, fast: bool) -> None:
        super().__init__(data, tuning, fast)
        self.scratch = scratch

    def mixed(self) -> Rows:
        """A kind's precision is among its own faults and the right pairs."""
        photos = self.data.tuning_photos() if self.tuning else self.data.test_photos()
        file = self.data.mixed(photos, self.first_seed, self.scratch)
        is_fault = (file["fault"] != "").to_numpy()
        flagged: dict[str, tuple[np.ndarray, dict[str, Any]]] = {}
        rows: Rows = []
        for name, suspicion in self._baselines(file).items():
            precision, recall, cuts = precision_recall_curve(is_fault, suspicion)
            flagged[name] = suspicion >= cuts[np.argmax(_f1(precision, recall)[:-1])], {}
        for name, thorough in (("clean", False), ("--thorough", True)):
            found, seconds = self._timed_findings(file, thorough)
            acted = is_wrong(found) & (file["fault"] != "") & _moved_rightly(found, file)
            more = {"drop and move right": acted.sum() / is_wrong(found).sum(), "seconds": seconds}
            flagged[name] = (found["action"] != "keep").to_numpy(), more
        for kind in [*file["fault"][is_fault].value_counts().index, "all"]:
            own = is_fault if kind == "all" else (file["fault"] == kind).to_numpy()
            for name, (doubted, more) in flagged.items():
                hits = (doubted & own).sum()
                precision, recall = (
                    hits / max(1, hits + (doubted & ~is_fault).sum()),
                    hits / own.sum(),
                )
                row = {"fault": kind, "rows": own.sum(), "by": name, "precision": precision}
                row |= {"recall": recall, "F1": _f1(precision, recall)}
                rows.append(row | (more if kind == "all" else {}))
        return rows

    def details(self) -> Rows:
        """AUROC, and how often the first of `words` is a wrong word."""
        rows = []
        for name in TEST_SETS:
            file = self.data.wrong_details(name)
            wrong = file["label"] == "wrong"
            found, seconds = self._timed_findings(file, thorough=True)
            suspicions = self._baselines(file) | {
                "clean": self._timed_findings(file, thorough=False)[0]["doubt"].to_numpy(),
                "--thorough": found["doubt"].to_numpy(),
            }
            blamed = [
                bool(words) and words[0].lower() in " ".join(truth).lower().split()
                for words, truth in zip(
                    found["words"][wrong], file["wrong_words"][wrong], strict=True
                )
            ]
            row = {"set": name, "sentences": len(file)}
            row |= {by: roc_auc_score(wrong, own) for by, own in suspicions.items()}
            rows.append(row | {"first word": np.mean(blamed), "seconds": seconds})
        return rows

    def clean_data(self) -> Rows:
        """The shares of true captions that are dropped, moved or sent to review."""
        coco = [(str(p), c) for p in self.data.coco_photos() for c in self.data.captions[p]]
        files = {"COCO": pd.DataFrame(coco, columns=["image", "caption"])}
        german, chinese = (self.data.labelled(f"languages/{code}") for code in ("de", "zh"))
        photos = german["image"].unique()[:FOREIGN_PHOTOS]
        for name, file in (("German", german), ("Chinese", chinese)):
            files[name] = file[file["image"].isin(photos)].groupby("image").head(2)
        few = [own.drop_duplicates("image") for own in (files["German"], files["Chinese"])]
        count = FOREIGN_ROWS_AMONG_ENGLISH
        strays = pd.concat([few[0][:count], few[1][-count:]])
        files["those two among English"] = pd.concat(
            [strays, files["COCO"].drop_duplicates("image")]
        )
        files["alt text"] = self.data.labelled("alt-text/pairs", "alt-text")
        rows = []
        for name, file in files.items():
            found, seconds = self._timed_findings(file, thorough=False)
            actions = found["action"][: len(strays) if "among" in name else None]
            shares = {action: (actions == action).mean() for action in ("drop", "move", "review")}
            rows.append({"file": name, "pairs": len(actions), **shares, "seconds": seconds})
        return rows

    def copies(self) -> Rows:
        """Among all of Flickr8k and COCO, copies of photos that are not in the training list."""
        training = set(
            (self.data.folder / "flickr8k/Flickr_8k.trainImages.txt").read_text().split()
        )
        photos, rng = (
            [p for p in self.data.captions if p.is_file()],
            np.random.default_rng(TEST_SEED),
        )
        others = [photo for photo in photos if photo.name not in training]
        made = [copied(others[n], self.scratch, rng) for n in rng.permutation(len(others))[:COPIES]]
        started = time.perf_counter()
        marked = prepare_photos(Path(), [*map(str, photos + made)]).pairs["duplicate_of"].notna()
        row = {"photos": len(photos), "copies": len(made), "found": marked[len(photos) :].mean()}
        called = {"others called copies": int(marked[: len(photos)].sum())}
        return [row | called | {"seconds": time.perf_counter() - started}]

    def timing(self) -> Rows:
        """Whole commands on a small English file, each with an empty store."""
        photos = self.data.coco_photos()[:TIMED_ROWS]
        file = self.scratch / "timed.csv"
        captions = [self.data.captions[photo][0] for photo in photos]
        pd.DataFrame({"image": [p.name for p in photos], "caption": captions}).to_csv(
            file, index=False
        )
        clean = ["clean", "-o", self.scratch / "out.csv"]
        commands = {"score": ["score", "-o", self.scratch / "scores.parquet"], "clean": clean}
        commands["clean --thorough"] = [*clean, "--thorough"]
        return [
            {"command": name, "pairs": len(photos)}
            | measured([*SIMICL, *words, file, "--images", photos[0].parent], self.scratch / name)
            for name, words in commands.items()
        ]

    def _timed_findings(self, file: pd.DataFrame, thorough: bool) -> tuple[pd.DataFrame, float]:
        """The seconds leave out what the store already held."""
        started = time.perf_counter()
        found = clean_pairs(file["image"], file["caption"], thorough=thorough, fast=self.fast)
        return found, time.perf_counter() - started

    def _baselines(self, file: pd.DataFrame) -> dict[str, np.ndarray]:
        """The text-only one is a bag of words, fitted on all that the findings may be fitted on."""
        snli = self.data.wrong_details("snli").query("split == 'val'")
        tuning = self.data.mixed(self.data.tuning_photos(), 0, self.scratch)
        texts = pd.concat([snli["caption"], tuning["caption"]])
        wrong = pd.concat([snli["label"] == "wrong", tuning["fault"] != ""])
        unseen = ~texts.isin(file["caption"]).to_numpy()
        model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
        return {
            "text only": model.fit(texts[unseen], wrong[unseen]).predict_proba(file["caption"])[
                :, 1
            ],
            "cosine": score_pairs(file["image"], file["caption"])["difficulty"].to_numpy(),
        }


def _f1(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-9)


def _moved_rightly(found: pd.DataFrame, file: pd.DataFrame) -> pd.Series:
    is_back = (file["fault"] == "shifted") & (found["moved_to"] == file["image"].shift(-1))
    return (found["action"] != "move") | is_back


PARTS = ["mixed", "details", "clean-data", "copies", "timing"]
PARTS += ["published", "other-kinds", "catalogue", "shares", "model-written", "decisions"]
PARTS += ["both-encoders", "experts"]


def main(
    data: Path = DEFAULT_FOLDER,
    part: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    tuning: Annotated[bool, typer.Option(help="On the rows that may be chosen on.")] = False,
    fast: Annotated[bool, typer.Option(help="As `clean --fast`.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(CurationData(data.absolute()), Path(scratch), tuning, fast)
        results = {name: getattr(benchmark, name.replace("-", "_"))() for name in part or PARTS}
    if as_json:
        print(json.dumps(results, default=lambda number: number.item()))
        return
    for name, rows in results.items():
        print(f"\n{name}\n{tabulate(rows, 'keys', floatfmt='.3f')}")


if __name__ == "__main__":
    typer.run(main)
