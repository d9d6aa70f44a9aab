"""MC dropout: each query's rank, and the mean and variance of its softmax over the targets.

Memory holds one queries-by-targets mean for each temperature, however many samples there are.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.progress import progress_bar
from .collection import DIRECTIONS, IMAGE_TO_TEXT, Collection
from .hyperparameters import PAPER_TEMPERATURE
from .ranks import blocks, rank_metrics, ranks_of
from .retriever import Retriever, by_direction

MATCHES_KEPT = 10


class Prediction:
    """At one temperature. Welford's update, since at temperature 1 the variance is 1e-12 or so."""

    def __init__(self, queries: int, targets: int, device: torch.device) -> None:
        self.mean = torch.zeros(queries, targets, device=device)
        self._squares = torch.zeros(queries, device=device)
        self._samples = 0

    def add(self, block: slice, probabilities: Tensor, sample: int) -> None:
        """`sample` counts from 1, and `probabilities` is overwritten."""
        change = probabilities.sub_(self.mean[block])
        self.mean[block].add_(change, alpha=1 / sample)
        self._squares[block] += change.square_().sum(1) * ((sample - 1) / sample)
        self._samples = sample

    def entropy(self) -> np.ndarray:
        means = (self.mean[block].cpu().double() for block in blocks(*self.mean.shape))
        return torch.cat([torch.special.entr(mean).sum(1) for mean in means]).numpy()

    def epistemic(self) -> np.ndarray:
        """The variance over the samples, averaged over the targets."""
        return (self._squares.cpu().double() / (self._samples * self.mean.shape[1])).numpy()


class Predictions:
    """One direction's, at several temperatures that share each block of cosines."""

    def __init__(self, temperatures: Sequence[float]) -> None:
        self._temperatures = temperatures
        self._samples = 0
        self.at: dict[float, Prediction] = {}

    def add(self, queries: Tensor, targets: Tensor) -> None:
        shape = (len(queries), len(targets))
        self.at = self.at or {
            t: Prediction(*shape, queries.device) for t in set(self._temperatures)
        }
        self._samples += 1
        for block in blocks(*shape):
            cosines = queries[block] @ targets.T
            for temperature, prediction in self.at.items():
                prediction.add(block, (cosines / temperature).softmax(1), self._samples)


def query_labels(collection: Collection, direction: str) -> pd.DataFrame:
    photo, _ = collection.owners(direction)
    is_text, none = direction != IMAGE_TO_TEXT, [None] * len(photo)
    labels = pd.DataFrame({"direction": direction, "image": np.array(collection.images)[photo]})
    rows = collection.rows if is_text and collection.rows is not None else none
    captions = collection.captions if is_text else none
    return labels.assign(caption=pd.array(captions, dtype="str"), row=pd.array(rows, dtype="Int64"))


def averaged_queries(
    retriever: Retriever,
    collection: Collection,
    temperatures: Mapping[str, Sequence[float]] | None = None,
) -> pd.DataFrame:
    """With the weights averaged: `rank`, the highest `cosine`, its `margin` over the next, and
    the entropy of that one pass's `softmax`. Its rows are in the order of `sampled_queries`'.
    """
    frames = []
    for direction, (queries, targets) in by_direction(retriever.embed(collection)).items():
        cosines = queries @ targets.T
        top = cosines.topk(2).values.cpu().numpy()
        rank = ranks_of(cosines, *collection.owners(direction))
        rows = query_labels(collection, direction).assign(
            rank=rank, cosine=top[:, 0], margin=top @ [1, -1]
        )
        for t in sorted(set(temperatures[direction])) if temperatures else [PAPER_TEMPERATURE]:
            parts = (
                (cosines[block].cpu().double() / t).softmax(1) for block in blocks(*cosines.shape)
            )
            entropy = torch.cat([torch.special.entr(part).sum(1) for part in parts])
            frames.append(rows.assign(temperature=t, softmax=entropy.numpy()))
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
    rows = pd.concat(frames, ignore_index=True)
    return rows if retriever.has_epistemic else rows.assign(epistemic=np.nan)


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
