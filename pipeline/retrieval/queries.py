"""A row for each query of a collection: its rank and how unsure the model was."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..progress import progress_bar
from .collection import DIRECTIONS, IMAGE_TO_TEXT, Collection
from .mc_dropout import Prediction, Predictions
from .ranks import rank_metrics, ranks_of
from .retriever import Retriever, by_direction

MATCHES_KEPT = 10


def query_labels(collection: Collection, direction: str) -> pd.DataFrame:
    photo, _ = collection.owners(direction)
    captions = [None] * len(photo) if direction == IMAGE_TO_TEXT else collection.captions
    labels = {"direction": direction, "image": np.array(collection.images)[photo]}
    return pd.DataFrame(labels | {"caption": pd.array(captions, dtype="str")})


def averaged_queries(retriever: Retriever, collection: Collection) -> pd.DataFrame:
    """With the weights averaged: `rank`, and the `margin` between the two highest cosines."""
    frames = []
    for direction, (queries, targets) in by_direction(retriever.embed(collection)).items():
        cosines = queries @ targets.T
        top = cosines.topk(2).values.cpu().numpy()
        rank = ranks_of(cosines, *collection.owners(direction))
        frames.append(query_labels(collection, direction).assign(rank=rank, margin=top @ [1, -1]))
    return pd.concat(frames, ignore_index=True)


def sampled_queries(
    retriever: Retriever,
    collection: Collection,
    temperatures: Mapping[str, Sequence[float]],
    counts: Sequence[int],
) -> pd.DataFrame:
    """MC dropout, with rows for each direction's temperatures and each count of samples."""
    predictions = {direction: Predictions(temperatures[direction]) for direction in DIRECTIONS}
    frames = []
    with progress_bar("MC dropout", max(counts), "sample") as bar:
        for count, embeddings in enumerate(retriever.sample(collection, max(counts)), start=1):
            for direction, sides in by_direction(embeddings).items():
                predictions[direction].add(*sides)
                if count in counts:
                    frames += [
                        _rows(prediction, collection, direction).assign(
                            temperature=t, samples=count
                        )
                        for t, prediction in sorted(predictions[direction].at.items())
                    ]
            bar.update()
    return pd.concat(frames, ignore_index=True)


def _rows(prediction: Prediction, collection: Collection, direction: str) -> pd.DataFrame:
    targets = collection.captions if direction == IMAGE_TO_TEXT else collection.images
    top = prediction.mean.topk(min(MATCHES_KEPT, len(targets)))
    rows = query_labels(collection, direction).assign(
        rank=ranks_of(prediction.mean, *collection.owners(direction)),
        entropy=prediction.entropy(),
        epistemic=prediction.epistemic(),
    )
    rows["matches"] = pd.Series(list(np.array(targets, dtype=object)[top.indices.cpu().numpy()]))
    rows["probabilities"] = pd.Series(list(top.values.cpu().numpy()))
    return rows


def over_folds(
    collection: Collection, size: int, measure: Callable[[Collection], pd.DataFrame]
) -> pd.DataFrame:
    """Each query once, with its `fold`."""
    frames = []
    for number, (fold, borrowed) in enumerate(collection.folds(size), start=1):
        rows = measure(fold)
        frames.append(rows[~rows["image"].isin(fold.images[:borrowed])].assign(fold=number))
    return pd.concat(frames, ignore_index=True)


def fold_means(queries: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Each direction's metrics. A short last fold weighs in by its own photos."""
    means = {}
    for direction in DIRECTIONS:
        folds = queries[queries["direction"] == direction].groupby("fold")
        metrics = pd.DataFrame([rank_metrics(fold["rank"].to_numpy()) for _, fold in folds])
        values = np.average(metrics, axis=0, weights=folds["image"].nunique())
        means[direction] = dict(zip(metrics.columns, values.round(2).tolist(), strict=True))
    return means
