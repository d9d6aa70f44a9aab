"""How well each caption fits its photo, beside how well it fits the file's other photos."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.vectors import TINY, unit
from ..encoders.cached import CachedEncoder
from ..pairs.sentences import pieces
from ..pairs.table import PairTable, original_of
from ..scoring.fitted import FittedJudge, PhotoVectors
from .forms import wording

OFFSETS = (-2, -1, 1, 2)  # the rows whose photos a shifted caption may belong to
NEIGHBOURS = [f"neighbour {offset}" for offset in OFFSETS]
PHOTOS_FOR_EACH_HOME, MOST_HOMES = 50, 3  # among many photos, the one best is partly luck
PHOTOS_FOR_EACH_BETTER = 400  # so that `best` does not rise with the size of a file
MOST_PEERS = 8
AT_ONCE = 2048


@dataclass(frozen=True)
class Evidence:
    """The columns are cosines, but for `fitted`, which is the fitted judge's score.

    `own` is with the pair's photo; `usual`, `spread` and `best` are the mean, standard deviation
    and (nearly) the highest with other photos; `top` is the very highest, and `next` the one after
    `best`; `home` is with those that the fitted judge likes best; and NEIGHBOURS are with the
    photos of nearby rows.
    """

    encoder: CachedEncoder
    photos: PhotoVectors
    judge: FittedJudge
    pieces: pd.DataFrame  # a row for each sentence, with its `text` and its `pair`
    # For each pair, in standard deviations, how like its photo is to others with the same caption.
    likeness: np.ndarray

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The means over a caption's sentences, and NaN for an empty caption."""
        means = self.pieces.drop(columns="text").groupby("pair").mean()
        return means.reindex(range(len(self.likeness)))


def gather(encoder: CachedEncoder, table: PairTable) -> Evidence:
    captions = enumerate(table.captions())
    rows = [(pair, text) for pair, caption in captions if caption for text in pieces(caption)]
    parts = pd.DataFrame(rows, columns=["pair", "text"])
    texts, pair_of_piece = parts["text"].tolist(), parts["pair"].to_numpy()
    encoder.captions.fill(texts)  # first, so that a model with no text side is refused early
    families = original_of(table.pairs).factorize()[0]
    photos = PhotoVectors(encoder, table.photos(), families, np.unique(pair_of_piece))
    judge = FittedJudge.of(encoder, photos, texts, pair_of_piece)
    references, numbers = photos.of(photos.sample), pd.Index(table.pairs["row"])
    neighbours = np.column_stack([numbers.get_indexer(numbers + offset) for offset in OFFSETS])
    homes = min(MOST_HOMES, len(references) // PHOTOS_FOR_EACH_HOME + 1)
    rank = len(references) // PHOTOS_FOR_EACH_BETTER + 1
    ranks = [-rank, -1, -min(rank + 1, len(references))]

    names = ["own", "fitted", "usual", "spread", "best", "top", "next", "home", *NEIGHBOURS]
    columns = np.full((len(names), len(texts)), np.nan)
    for positions, block in encoder.captions.blocks(texts, "pooled"):
        block, pairs = unit(block), pair_of_piece[positions]
        own, places = photos.of(pairs), photos.place_in_sample(pairs)
        columns[:2, positions] = np.vecdot(block, own), judge.fits(own, block, places)

        others = np.ma.array(block @ references.T, mask=places[:, None] == range(len(references)))
        liked = np.where(others.mask, -np.inf, judge.fits_with_sample(others.data, block))
        home = np.take_along_axis(others, liked.argpartition(-homes)[:, -homes:], 1).mean(1)
        highest = np.ma.masked_invalid(np.partition(others.filled(-np.inf), ranks)[:, ranks]).T
        for row, summary in enumerate((others.mean(1), others.std(1), *highest, home), 2):
            columns[row, positions] = np.ma.filled(summary, np.nan)
        beside = np.vecdot(block[:, None], photos.of(neighbours[pairs]))
        columns[-len(OFFSETS) :, positions] = np.where(neighbours[pairs] >= 0, beside, np.nan).T

    parts[names] = columns.T
    return Evidence(encoder, photos, judge, parts, _likeness(table.pairs, photos, judge))


def _likeness(pairs: pd.DataFrame, photos: PhotoVectors, judge: FittedJudge) -> np.ndarray:
    """NaN where no other photo has the caption. It finds a class that the judge never met."""
    words = pairs["caption"].map(wording)
    members = pd.DataFrame({"text": words.factorize()[0], "family": photos.families})
    members = members[words != ""].iloc[np.argsort(pairs["sha256"][words != ""], kind="stable")]
    distinct = members.drop_duplicates()
    distinct = distinct[distinct["text"].duplicated(keep=False)].sort_values("text", kind="stable")
    by_text = distinct.groupby("text")
    place, size = by_text.cumcount().to_numpy(), by_text["family"].transform("size").to_numpy()
    sample, positions = judge.centred(photos.of(photos.sample)), distinct.index.to_numpy()
    spread = (
        max((sample @ sample.T)[~np.eye(len(sample), dtype=bool)].std(), TINY) if size.any() else 1
    )

    likeness, steps = np.empty(len(distinct)), np.arange(1, MOST_PEERS + 1)
    for start in range(0, len(distinct), AT_ONCE):
        own = np.arange(start, min(start + AT_ONCE, len(distinct)))[:, None]
        peers = positions[own - place[own] + (place[own] + steps) % size[own]]
        cosines = np.vecdot(*(judge.centred(photos.of(p)) for p in (positions[own], peers)))
        counts = steps < size[own]
        likeness[own[:, 0]] = (cosines * counts).sum(1) / np.sqrt(counts.sum(1)) / spread
    found = members.merge(distinct.assign(likeness=likeness), how="left").set_axis(members.index)
    return found["likeness"].reindex(pairs.index).to_numpy()
