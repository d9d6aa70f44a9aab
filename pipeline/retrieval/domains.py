"""Whether uncertainty tells queries from another domain from those of the training domain."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ..evaluation.auroc import auroc
from .collection import Collection
from .mc_dropout import averaged_queries, sampled_queries
from .retriever import Retriever

# With the sign that makes more of each stand for more doubt.
MEASURES = {"epistemic": 1, "entropy": 1, "softmax": 1, "cosine": -1, "margin": -1}


def equal_galleries(first: Collection, second: Collection, photos: int) -> list[Collection]:
    """Every measure depends on the number of targets, which must not differ between the domains."""
    photos = min(photos, len(first.images), len(second.images))
    cut = [collection.photos(0, photos) for collection in (first, second)]
    captions = min(len(collection.captions) for collection in cut)
    return [collection.with_captions(captions) for collection in cut]


def domain_queries(
    retriever: Retriever,
    galleries: Sequence[Collection],
    temperatures: Mapping[str, Sequence[float]],
    samples: int,
) -> pd.DataFrame:
    frames = [
        sampled_queries(retriever, gallery, temperatures, [samples])
        .assign(domain=domain)
        .join(averaged_queries(retriever, gallery, temperatures)[["softmax", "cosine", "margin"]])
        for domain, gallery in zip(("in", "out"), galleries, strict=True)
    ]
    return pd.concat(frames, ignore_index=True).drop(columns=["matches", "probabilities"])


def domain_summary(queries: pd.DataFrame) -> pd.DataFrame:
    summary = []
    for keys, rows in queries.groupby(["test_set", "direction", "temperature"]):
        inside, outside = (rows[rows["domain"] == domain] for domain in ("in", "out"))
        row: dict[str, object] = dict(
            zip(["test_set", "direction", "temperature"], keys, strict=True)
        )
        row["queries"] = len(inside)
        row["R@1 in"], row["R@1 out"] = (100 * (r["rank"] == 0).mean() for r in (inside, outside))
        for measure, sign in MEASURES.items():
            if rows[measure].isna().all():  # the model has no such measure
                continue
            doubts = (sign * own[measure].to_numpy() for own in (inside, outside))
            row[f"{measure} AUROC"] = auroc(*doubts)
        summary.append(row)
    return pd.DataFrame(summary)
