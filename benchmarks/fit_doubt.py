"""Fit the weights of pipeline/curation/doubt.json. It reads no test set's labels.

python -m benchmarks.fit_doubt [--data DIR]
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from pipeline.core.files import write_json
from pipeline.curation.doubt import WEIGHTS_FILE, weights
from pipeline.curation.findings import sentence_signals
from pipeline.curation.judgement import judge
from pipeline.pairs.source import Pair, Source, prepare_pairs
from pipeline.pairs.table import Place
from pipeline.scoring.second_opinion import DEFAULT_VLM
from pipeline.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER, CurationData

QUICK = ["cosine", "margin", "sentences"]
THOROUGH = [*QUICK, "yes", "worst_word", "mean_gain"]
WORDS = ["gain", "likelihood", "rival"]
QUICK_FILES, THOROUGH_FILES = 8, 3
OTHER_RULES = ["junk", "vague", "copy"]  # find these faults
MOST_FALSE_DOUBTS = 0.05  # of the right pairs


def signals_of(rows: pd.DataFrame, vlm: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each sentence with `wrong`, and each word with whether it is the wrong one."""
    pairs = [
        Pair(i, c, "", "", n) for n, (i, c) in enumerate(rows[["image", "caption"]].to_numpy())
    ]
    table = prepare_pairs(Source(pairs, Place(Path())))
    pieces, words = sentence_signals(table, judge(table, DEFAULT_ENCODER), vlm)
    pieces = pieces.join(rows[["fault", "wrong_words"]], on="pair")
    is_last = ~pieces.duplicated("pair", keep="last")
    pieces["wrong"] = (pieces["fault"] != "") & ((pieces["fault"] != "long") | is_last)
    if words is not None:
        words = words.join(pieces[["fault", "wrong_words"]], on="claim").query("fault == 'detail'")
        words["wrong"] = [w in own for w, own in words[["word", "wrong_words"]].to_numpy()]
    return pieces[~pieces["fault"].isin(OTHER_RULES)], pd.DataFrame(words)


def fitted(rows: pd.DataFrame, names: list[str]) -> dict[str, float]:
    model = LogisticRegression(max_iter=1000).fit(rows[names], rows["wrong"])
    return {"intercept": model.intercept_[0]} | dict(zip(names, model.coef_[0], strict=True))


def with_threshold(fit: dict[str, float], mixed: pd.DataFrame) -> dict[str, float]:
    """Shifted so that 0 has the best F1 on the mixed files, short of too many false doubts."""
    logits = sum(weight * mixed.get(name, 1) for name, weight in fit.items())
    pairs = mixed.assign(logit=logits).groupby(["file", "pair"])[["logit", "wrong"]].max()
    precision, recall, cuts = precision_recall_curve(pairs["wrong"], pairs["logit"])
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-9))[:-1]
    allowed = cuts > pairs["logit"][~pairs["wrong"]].quantile(1 - MOST_FALSE_DOUBTS)
    # The middle of the cuts that are nearly as good as the best, which alone would be chance.
    cut = np.median(cuts[allowed & (f1 >= f1[allowed].max() - 0.02)])
    return fit | {"intercept": fit["intercept"] - cut}


def main(data: Path = DEFAULT_FOLDER) -> None:
    source = CurationData(data)
    with tempfile.TemporaryDirectory() as scratch:
        files = [source.mixed(source.tuning_photos(), s, Path(scratch)) for s in range(QUICK_FILES)]
        files = [file[file["fault"] != "copy"] for file in files]
    snli = source.tuning_sentences()
    snli = snli.assign(fault=np.where(snli["label"] == "wrong", "snli", ""), wrong_words=None)
    # These stand among a file's true captions, which set what is usual.
    true = files[0][files[0]["fault"] == ""]
    singles = [pd.concat([own, true], ignore_index=True) for own in (snli, source.tuning_details())]

    # A sentence's signals include its worst word, so the words' weights come first.
    _write({"words": fitted(signals_of(singles[1], DEFAULT_VLM)[1], WORDS)})
    mixed = pd.concat(
        signals_of(file, DEFAULT_VLM if number < THOROUGH_FILES else None)[0].assign(file=number)
        for number, file in enumerate(files)
    )
    asked = mixed.dropna(subset="yes")
    everything = pd.concat([asked, *(signals_of(own, DEFAULT_VLM)[0] for own in singles)])
    _write(
        {
            "quick": with_threshold(fitted(mixed, QUICK), mixed),
            "thorough": with_threshold(fitted(everything.dropna(subset="yes"), THOROUGH), asked),
        }
    )
    print(f"Wrote {weights()} to {WEIGHTS_FILE}.")


def _write(new: dict[str, dict[str, float]]) -> None:
    rounded = {k: {name: round(float(w), 4) for name, w in own.items()} for k, own in new.items()}
    write_json(WEIGHTS_FILE, weights() | rounded)
    weights.cache_clear()


if __name__ == "__main__":
    typer.run(main)
