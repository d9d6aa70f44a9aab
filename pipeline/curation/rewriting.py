"""New captions from a model, for the photos of wrong pairs (CapFilt, Li et al. 2022).

The findings alone let false captions pass in a domain that the encoder knows badly. So the writer
is first tried on kept pairs, where it must do better than copying from similar photos.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.files import text_digest
from ..core.progress import tell
from ..encoders.cached import CachedEncoder
from ..evaluation.neighbours import Neighbours
from ..evaluation.references import References
from ..formats.entries import held_out_photos
from ..formats.own_data import OwnData
from ..pairs.sentences import as_a_caption
from ..pairs.source import prepare_photos
from ..pairs.table import PairTable, original_of
from . import reasons
from .cleaning import find_in_file
from .doubt import REVIEW_ABOVE
from .findings import Models, find, is_wrong

if TYPE_CHECKING:
    from ..captioning.model_folder import Captions
    from ..captioning.served import ServedCaptioner

# The pairs of a file whose photos are sound, and whose captions go.
WITHOUT_A_CAPTION = [reasons.MISMATCH, reasons.BOILERPLATE, reasons.FILE_NAME, reasons.EMPTY]
# These findings say nothing against a caption.
PASSING = [reasons.FINE, reasons.LEAKED, reasons.LISTED, reasons.COPY]
FEWEST_TRIED, MOST_TRIED, MOST_KEPT = 5, 32, 2000  # photos. The other kept ones are neighbours

# From new captions by the pairs' positions, the findings of all pairs with those in place.
Judge = Callable[[Mapping[int, str]], pd.DataFrame]


class Writer:
    """A captioner that is loaded when it is first needed, and is asked about each photo once."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._written: dict[str, str | None] = {}  # by the photo's hash

    @cached_property
    def _captioner(self) -> "Captions | ServedCaptioner":
        from ..captioning.model_folder import named_captioner  # seconds of imports

        return named_captioner(self._name)

    def captions(self, table: PairTable) -> pd.Series:
        """For each photo's first pair, but for those that a server refuses."""
        pairs = table.pairs.drop_duplicates("image")
        if len(new := pairs[~pairs["sha256"].isin(list(self._written))]):
            asked = replace(table, pairs=new.reset_index(drop=True))
            texts = self._captioner.caption_photos(asked, 1)
            self._written |= zip(new["sha256"], map(texts.get, new["image"]), strict=True)
        return pairs["sha256"].map(self._written).dropna().map(as_a_caption)


def new_captions(
    table: PairTable, writer: Writer | str | None, models: Models, wanted: pd.Series
) -> pd.Series:
    """For a study's training pairs. NaN where a pair gets none."""

    def judge(captions: Mapping[int, str]) -> pd.DataFrame:
        revised = pd.Series(captions, table.pairs.index, "str").fillna(table.pairs["caption"])
        return find(replace(table, pairs=table.pairs.assign(caption=revised)), models).table

    writer = writer if isinstance(writer, Writer) else Writer(writer)
    return _passing(table, wanted, writer, models, judge)


def rewritten(
    found: pd.DataFrame,
    data: OwnData,
    writer: Writer,
    models: Models,
    reference: OwnData | None,
    decided: Collection[int],
) -> pd.DataFrame:
    """The findings of a user's file, with the action `rewrite` where a pair has a `new_caption`.

    A validation or test photo gets none, since a model would then be scored against a model. Nor
    does one whose wrong pair the user has `decided` on.
    """
    is_training = ~found["image"].isin(list(held_out_photos(data)))
    wanted = is_training & found["code"].isin([reason.code for reason in WITHOUT_A_CAPTION])
    settled = found["image"][wanted & found["row"].isin(list(decided))]
    wanted &= ~found["image"].isin([*settled, *found["moved_to"].dropna()])
    if not wanted.any():
        return found.assign(new_caption=pd.Series(dtype="str"))

    def judge(captions: Mapping[int, str]) -> pd.DataFrame:
        records = list(data.records)
        for row, caption in captions.items():
            records[row] = records[row]._replace(caption=caption)
        return find_in_file(replace(data, records=records), models, reference).table

    kept = is_training & ~is_wrong(found) & found["score"].notna()
    kept &= found["image"].isin(sorted(set(found["image"][kept]), key=text_digest)[:MOST_KEPT])
    pairs = found.loc[wanted | kept, ["image", "caption"]]
    photos = prepare_photos(data.usable.place.photo_folder, pairs["image"].unique().tolist())
    pairs = pairs.join(photos.pairs.drop(columns="caption").set_index("image"), on="image")
    new = _passing(replace(photos, pairs=pairs), wanted[pairs.index], writer, models, judge)
    action = found["action"].mask(new.reindex(found.index).notna(), reasons.REWRITE)
    return found.assign(action=action, new_caption=new)


def _passing(
    table: PairTable, wanted: pd.Series, writer: Writer, models: Models, judge: Judge
) -> pd.Series:
    """One caption for each photo, in the place of its first `wanted` pair. The others are kept."""
    kept, asked = (replace(table, pairs=table.pairs[own]) for own in (~wanted, wanted))
    new = pd.Series(index=table.pairs.index, dtype="str")
    if (
        wanted.any()
        and _wins_its_trial(writer, kept, models)
        and len(texts := writer.captions(asked))
    ):
        again = judge(dict(zip(texts.index, texts, strict=True))).loc[texts.index]
        passes = again["code"].isin([reason.code for reason in PASSING])
        passes &= again["doubt"] <= REVIEW_ABOVE
        tell(f"{passes.sum()} of {len(passes)} written caption(s) pass the findings.")
        new.update(texts[passes])
    return new


def _wins_its_trial(writer: Writer, kept: PairTable, models: Models) -> bool:
    """Its captions must be closer to the photos' own than the neighbours' consensus is."""
    photos = kept.pairs.sort_values("sha256", kind="stable")
    photos = photos[~original_of(photos).duplicated()][:MOST_KEPT]  # a copy is no neighbour
    count, written = min(MOST_TRIED, len(photos) // 2), pd.Series()
    if count >= FEWEST_TRIED:
        written = writer.captions(replace(kept, pairs=photos[:count]))
    if len(written) < FEWEST_TRIED:
        tell(
            "Warning: no caption is written, since the writer could not be tried. That needs "
            f"{2 * FEWEST_TRIED} photos with a kept caption, and its answers about {FEWEST_TRIED}."
        )
        return False

    captions, encoder = kept.captions_by_image(), CachedEncoder(models.encoder)
    tried, others = (replace(kept, pairs=p) for p in (photos.loc[written.index], photos[count:]))
    asked, known = (encoder.photos.get(own.photos(), "pooled") for own in (tried, others))
    neighbours = Neighbours(known, [captions[image] for image in others.images()])
    copied = map(neighbours.consensus, neighbours.captions_near(asked))
    references = References({image: captions[image] for image in tried.images()})
    of_writer, of_neighbours = (
        np.array(references.overlaps(dict(zip(tried.images(), texts, strict=True))))
        for texts in (written, copied)
    )
    tell(
        f"On {len(written)} photos with kept captions, the writer's words overlap with those by "
        f"{of_writer.mean():.1f}%, and captions from similar photos by {of_neighbours.mean():.1f}%."
    )
    if not (wins := bool(of_writer.mean() > of_neighbours.mean())):
        worst = int((of_writer - of_neighbours).argmin())
        tell(
            "Warning: no caption is written, since the writer does no better than copying. "
            f"It wrote {written.iloc[worst][:200]!r} for {tried.captions()[worst][:200]!r}. "
            "Name a captioner that was trained on such captions."
        )
    return wins
