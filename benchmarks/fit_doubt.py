"""Fit the weights of pipeline/curation/doubt.json. It reads no test set's labels.

python -m benchmarks.fit_doubt [--data DIR] [--encoder NAME] [--quick-only]

The second opinion is fitted beside the default encoder alone.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from simicl.core.files import write_json
from simicl.curation.doubt import WEIGHTS_FILE, fitted_for, weights
from simicl.curation.judgement import judge
from simicl.curation.opinion import OF_A_WORD, OF_THE_ENCODER, against_the_right, opinion_signals
from simicl.curation.rivals import SIGNALS, rival_signals, trusted_groups
from simicl.curation.suspicion import asked_pieces
from simicl.pairs.rival_words import LISTED_WORDS
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER, CurationData
from .domain_data import Finder, domain, with_far_colours, written_captions

QUICK = ["cosine", "margin", "sentences"]
OPINION = ["yes", "worst_word", "mean_gain", "sentences"]
QUICK_FILES, THOROUGH_FILES, CATALOGUES = 6, 2, 2
SEEN_BY_THE_ENCODER = ["", "similar", "long"]  # the near misses, since others have their own rules


class Judged:
    """A labelled file. `fault` is empty for a right pair."""

    def __init__(self, rows: pd.DataFrame, encoder: str = DEFAULT_ENCODER) -> None:
        self.rows = rows = rows[rows["fault"] != "copy"].reset_index(drop=True)
        self.table = Finder(rows["image"]).table(rows)
        self.judged = judge(self.table, encoder)

    def labelled(self, pieces: pd.DataFrame, faults: list[str]) -> pd.DataFrame:
        pieces = pieces.join(self.rows["fault"], on="pair")
        is_last = ~pieces.duplicated("pair", keep="last")
        is_wrong = (pieces["fault"] != "") & ((pieces["fault"] != "long") | is_last)
        return pieces.assign(wrong=is_wrong)[pieces["fault"].isin(faults)]

    def rivals(self) -> pd.DataFrame:
        """Where the caption is right, or the word is the one that was changed."""
        evidence = self.judged.evidence
        rows = rival_signals(evidence, trusted_groups(evidence)).join(
            self.rows[["fault", "wrong_words"]], on="pair"
        )
        rows["wrong"] = [word in own for word, own in rows[["word", "wrong_words"]].to_numpy()]
        return rows[rows["wrong"] | (rows["fault"] == "")]

    def opinion(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        asked = asked_pieces(self.table, self.judged)
        return opinion_signals(self.table.photos(), asked, LISTED_WORDS)


def fit(kind: str, parts: list[pd.DataFrame], names: list[str], as_ratio: bool = True) -> None:
    """As a ratio, the log-odds are less those of the rows' own share of wrong ones."""
    rows = pd.concat(parts)
    model = LogisticRegression(max_iter=1000).fit(rows[names], rows["wrong"])
    intercept = model.intercept_[0] - as_ratio * logit(rows["wrong"].mean())
    found = {"intercept": intercept} | dict(zip(names, model.coef_[0], strict=True))
    write_json(WEIGHTS_FILE, weights() | {kind: {k: round(float(w), 4) for k, w in found.items()}})
    weights.cache_clear()


def fit_second_opinion(source: CurationData, mixed: list[Judged]) -> None:
    snli, written = source.tuning_sentences(), written_captions(source.folder)
    true = mixed[0].rows[mixed[0].rows["fault"] == ""]
    details = Judged(pd.concat([source.tuning_details(), true]))
    files = [
        *mixed,
        details,
        Judged(snli.assign(fault=np.where(snli["label"] == "wrong", "written", ""))),
        Judged(written.assign(fault=np.where(written["wrong"], "written", ""))),
    ]
    # A sentence's signals include its worst word, so the words' weights come first.
    pieces, words = details.opinion()
    words = words.join(pieces["pair"], on="piece").join(details.rows, on="pair")
    words["wrong"] = [word in own for word, own in words[["word", "wrong_words"]].to_numpy()]
    fit("words", [words[words["fault"] == "detail"]], OF_A_WORD, as_ratio=False)

    faults, asked = [*SEEN_BY_THE_ENCODER, "detail", "written"], [f.opinion()[0] for f in files]
    fit("opinion", [f.labelled(own, faults) for f, own in zip(files, asked, strict=True)], OPINION)
    both = [f.labelled(against_the_right(own), faults) for f, own in zip(files, asked, strict=True)]
    fit("thorough", both, [*OF_THE_ENCODER, *OPINION])


def main(
    data: Path = DEFAULT_FOLDER, encoder: str = DEFAULT_ENCODER, quick_only: bool = False
) -> None:
    source = CurationData(data)
    with tempfile.TemporaryDirectory() as scratch:
        mixed = [
            Judged(source.mixed(source.tuning_photos(), seed, Path(scratch), encoder), encoder)
            for seed in range(QUICK_FILES)
        ]
    catalogues = []
    for seed in range(CATALOGUES):
        rows = with_far_colours(domain(data, "products", tuning=True), 0.15, seed)
        fault, words = np.where(rows["wrong"], "detail", ""), rows["word"].str.split()
        catalogues.append(Judged(rows.assign(fault=fault, wrong_words=words), encoder))

    pieces = [own.labelled(own.judged.pieces, SEEN_BY_THE_ENCODER) for own in mixed]
    fit(fitted_for("quick", encoder), pieces, QUICK)
    fit(fitted_for("rival", encoder), [own.rivals() for own in (*catalogues, *mixed)], SIGNALS)
    if encoder == DEFAULT_ENCODER and not quick_only:
        fit_second_opinion(source, mixed[:THOROUGH_FILES])
    print(f"Wrote {weights()} to {WEIGHTS_FILE}.")


if __name__ == "__main__":
    typer.run(main)
