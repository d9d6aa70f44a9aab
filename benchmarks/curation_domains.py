"""The parts of `benchmarks.curation` on data that is not like Flickr's."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau
from sklearn.metrics import f1_score, roc_auc_score

from simicl.api import score_pairs
from simicl.curation.decisions import Decision
from simicl.curation.doubt import wrong_share
from simicl.curation.findings import is_wrong
from simicl.curation.lessons import taught
from simicl.scoring.second_opinion import DEFAULT_VLM
from simicl.scoring.similarity import DEFAULT_ENCODER, FAST_ENCODER

from .curation_data import CurationData
from .domain_data import (
    RATINGS,
    Finder,
    domain,
    expert_ratings,
    from_another_kind,
    magic_captions,
    one_a_photo,
    rated_captions,
    with_far_colours,
    written_captions,
)

Rows = list[dict[str, Any]]
SMALL_FILES, SEEDS = 10, 3
FAR_COLOURS = 0.1
DECISIONS = 40


class Domains:
    """With `tuning`, on the rows that may be chosen on. Otherwise on the rest, or on all."""

    def __init__(self, data: CurationData, tuning: bool, fast: bool) -> None:
        self.data, self.tuning, self.first_seed = data, tuning, 0 if tuning else 100
        self.fast, self.encoder = fast, FAST_ENCODER if fast else DEFAULT_ENCODER

    def published(self) -> Rows:
        """With every drop, to be looked at."""
        rows = []
        for name in ("aerial", "products", "coco"):
            file = self._all(name)
            found = Finder(file["image"], self.encoder)(file)
            gone = found[is_wrong(found)]
            drops = [f"{Path(i).name}: {c}" for i, c in gone[["image", "caption"]].to_numpy()]
            row = {"file": name, "pairs": len(file), "review": (found["action"] == "review").mean()}
            rows.append(row | {"dropped": len(drops), "drops": "\n".join(drops)})
        return rows

    def other_kinds(self) -> Rows:
        """Captions from another kind. Each COCO photo is a kind of its own.

        Rivals never drop a pair, and are costly, so only the files for F1 have them.
        """
        rows = []
        for name in ("aerial", "products", "coco"):
            pool = self._all(name)
            find = Finder(pool["image"], self.encoder)
            small = [one_a_photo(pool, self.first_seed + n, 100) for n in range(SMALL_FILES)]
            sizes = {"100 rows": small, "all rows": [pool]}
            if name == "aerial":
                rest = domain(self.data.folder, name, self.tuning)
                sizes["one a photo"] = [
                    one_a_photo(rest, self.first_seed + n) for n in range(SEEDS)
                ]
            for (size, files), share in ((own, s) for own in sizes.items() for s in (0.1, 0.4)):
                found = pd.concat(
                    find(
                        from_another_kind(file, pool, share, self.first_seed + number),
                        rivals=size == "one a photo",
                    )
                    for number, file in enumerate(files)
                )
                rows.append({"file": name, "size": size, "share": share} | _figures(found))
        return rows

    def both_encoders(self) -> Rows:
        """The share of `clean`'s finds that `--fast` finds too. Neither tries rivals."""
        rows = []
        for name in ("aerial", "products"):
            pool = self._all(name)
            finders = [Finder(pool["image"], own) for own in (DEFAULT_ENCODER, FAST_ENCODER)]
            for share in (0.1, 0.4):
                files = [
                    from_another_kind(one_a_photo(pool, seed), pool, share, seed)
                    for seed in range(self.first_seed, self.first_seed + SEEDS)
                ]
                both = [pd.concat([find(file, rivals=False) for file in files]) for find in finders]
                finds = (both[0]["wrong"] & both[0]["doubted"]).to_numpy()
                for by, found in zip(("clean", "--fast"), both, strict=True):
                    row = {"file": name, "share": share, "by": by, "pairs": len(found)}
                    row["of clean's finds"] = found["doubted"][finds].mean()
                    rows.append(row | _figures(found))
        return rows

    def catalogue(self) -> Rows:
        found = pd.concat(self._catalogues())
        hits = found[found["wrong"] & found["doubted"]]
        blamed = [words[:1] == [word] for words, word in hits[["words", "word"]].to_numpy()]
        offered = hits.dropna(subset="suggestion")[["suggestion", "colour"]].to_numpy()
        more = {
            "first word": np.mean(blamed),
            "shop's colour": np.mean([c in s for s, c in offered]),
        }
        return [_figures(found) | more]

    def shares(self) -> Rows:
        """Whether `doubt` is a chance at any share of captions from another kind."""
        rows = []
        for name in ("aerial", "coco"):
            pool = self._all(name)
            file, find = one_a_photo(pool, self.first_seed), Finder(pool["image"], self.encoder)
            for share in (0.05, 0.4, 0.8):
                found = find(from_another_kind(file, pool, share, self.first_seed), rivals=False)
                rows.append({"file": name} | _calibration(found))
        return rows

    def model_written(self) -> Rows:
        """Each file as it is, and MAGIC's also with other shares of wrong captions."""
        magic = magic_captions(self.data.folder)
        wrong, right = magic[magic["wrong"]], magic[~magic["wrong"]]
        files = {
            "MAGIC": magic,
            "MAGIC, fewer right": pd.concat([wrong, right[: len(wrong) // 4]]).sort_index(),
            "MAGIC, fewer wrong": pd.concat([wrong[:3], right]).sort_index(),
            "rated": rated_captions(self.data.folder, self.data.captions, self.data.test_photos()),
        }
        rows = []
        for name, file in files.items():
            for by, vlm in (("clean", None), ("--thorough", DEFAULT_VLM)):
                found = Finder(file["image"], self.encoder)(file, vlm)
                rows.append({"file": name, "by": by} | _figures(found) | _calibration(found))
        return rows

    def experts(self) -> Rows:
        """Kendall's τ-c of the cosine with each rating, as Hessel et al. (2021) measure it."""
        rated, rows = expert_ratings(self.data.folder, self.data.captions).query("~is_own"), []
        ratings = rated[RATINGS].to_numpy().ravel()
        for prefix in ("", "A photo depicts "):
            scores = score_pairs(rated["image"], prefix + rated["caption"], model=self.encoder)
            tau = kendalltau(scores["score"].repeat(len(RATINGS)), ratings, variant="c").statistic
            rows.append({"prefix": prefix, "ratings": len(ratings), "τ-c": 100 * tau})
        return rows

    def decisions(self) -> Rows:
        """The other pairs, before and after the most doubted are decided by their true labels."""
        pool = self._all("aerial")
        find, seeds = (
            Finder(pool["image"], self.encoder),
            range(self.first_seed, self.first_seed + SEEDS),
        )
        written = (
            written_captions(self.data.folder) if self.tuning else magic_captions(self.data.folder)
        )
        files = {
            "model-written": [Finder(written["image"], self.encoder)(written)],
            "catalogue": self._catalogues(),
            "aerial": [find(from_another_kind(one_a_photo(pool, s), pool, 0.1, s)) for s in seeds],
        }
        rows = []
        for name, own in files.items():
            before, after = [], []
            for found in own:
                seen = found[~is_wrong(found)].nlargest(DECISIONS, "doubt")
                made = {
                    r: Decision("drop" if w else "keep")
                    for r, w in seen[["row", "wrong"]].to_numpy()
                }
                before.append(found.drop(seen.index))
                after.append(taught(found, made).table.drop(seen.index))
            for when, parts in (("before", before), ("after", after)):
                rest = pd.concat(parts).assign(doubted=lambda own: own["action"] != "keep")
                error = float(np.square(rest["doubt"] - rest["wrong"]).mean())
                rows.append({"file": name, "when": when} | _figures(rest) | {"Brier": error})
        return rows

    def _catalogues(self) -> list[pd.DataFrame]:
        file = domain(self.data.folder, "products", self.tuning)
        find = Finder(file["image"], self.encoder)
        return [
            find(with_far_colours(file, FAR_COLOURS, self.first_seed + n)) for n in range(SEEDS)
        ]

    def _all(self, name: str) -> pd.DataFrame:
        if name != "coco":
            return domain(self.data.folder, name, self.tuning or None)
        photos = self.data.tuning_photos() if self.tuning else self.data.coco_photos()
        rows = [
            (str(photo), text)
            for photo in photos
            for text in self.data.captions[photo][: 1 if self.tuning else None]
        ]
        return pd.DataFrame(rows, columns=["image", "caption"]).assign(
            kind=lambda own: own["image"]
        )


def _figures(found: pd.DataFrame) -> dict[str, Any]:
    wrong, doubted, dropped = found["wrong"], found["doubted"], is_wrong(found)
    return {
        "found": doubted[wrong].mean(),
        "precision": wrong[doubted].mean(),
        "F1": f1_score(wrong, doubted),
        "right doubted": doubted[~wrong].mean(),
        "AUROC": roc_auc_score(wrong, found["doubt"]),
        "drops": int(dropped.sum()),
        "drops right": wrong[dropped].mean(),
        "true dropped": int((dropped & ~wrong).sum()),
        "wrong dropped": dropped[wrong].mean(),
    }


def _calibration(found: pd.DataFrame) -> dict[str, Any]:
    """The error is the mean gap between `doubt` and the share wrong, in five bands of `doubt`."""
    gaps = (found["doubt"] - found["wrong"]).groupby((5 * found["doubt"]).clip(upper=4) // 1).sum()
    estimate = wrong_share(found["doubt"].to_numpy())._asdict()
    return {"wrong": found["wrong"].mean(), **estimate, "error": gaps.abs().sum() / len(found)}
