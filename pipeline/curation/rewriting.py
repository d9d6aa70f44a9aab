"""New captions from a model, for the photos of wrong pairs (CapFilt, Li et al. 2022)."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.progress import tell
from ..formats.entries import held_out_photos
from ..formats.own_data import OwnData
from ..pairs.caveats import CAPTIONS_SAMPLED
from ..pairs.languages import MOSTLY, is_foreign
from ..pairs.sentences import as_a_caption
from ..pairs.source import prepare_photos
from ..pairs.table import PairTable
from . import reasons
from .cleaning import find_in_file
from .doubt import REVIEW_ABOVE
from .findings import Models, find

# The pairs of a file whose photos are sound, and whose captions go.
WITHOUT_A_CAPTION = [reasons.MISMATCH, reasons.BOILERPLATE, reasons.FILE_NAME, reasons.EMPTY]
# These findings say nothing against a caption.
PASSING = [reasons.FINE, reasons.LEAKED, reasons.LISTED, reasons.COPY]

# From new captions by the pairs' positions, the findings of all pairs with those in place.
Judge = Callable[[Mapping[int, str]], pd.DataFrame]


def new_captions(
    table: PairTable, writer: str | None, models: Models, wanted: pd.Series
) -> pd.Series:
    """For a study's training pairs. NaN where a pair gets none."""

    def judge(captions: Mapping[int, str]) -> pd.DataFrame:
        revised = pd.Series(captions, table.pairs.index, "str").fillna(table.pairs["caption"])
        return find(replace(table, pairs=table.pairs.assign(caption=revised)), models).table

    return _passing(table.pairs, wanted, table.photo_folder, writer, judge)


def rewritten(
    found: pd.DataFrame,
    data: OwnData,
    writer: str | None,
    models: Models,
    reference: OwnData | None,
    decided: Collection[int],
) -> pd.DataFrame:
    """The findings of a user's file, with the action `rewrite` where a pair has a `new_caption`.

    A validation or test photo gets none, since a model would then be scored against a model. Nor
    does one whose wrong pair the user has `decided` on.
    """
    wanted = found["code"].isin([reason.code for reason in WITHOUT_A_CAPTION])
    settled = found["image"][wanted & found["row"].isin(list(decided))]
    wanted &= ~found["image"].isin([*held_out_photos(data), *settled, *found["moved_to"].dropna()])

    def judge(captions: Mapping[int, str]) -> pd.DataFrame:
        records = list(data.records)
        for row, caption in captions.items():
            records[row] = records[row]._replace(caption=caption)
        return find_in_file(replace(data, records=records), models, reference).table

    new = _passing(found, wanted, data.usable.place.photo_folder, writer, judge)
    return found.assign(action=found["action"].mask(new.notna(), reasons.REWRITE), new_caption=new)


def _passing(
    pairs: pd.DataFrame, wanted: pd.Series, folder: Path, writer: str | None, judge: Judge
) -> pd.Series:
    """One caption for each photo, in the place of its first `wanted` pair."""
    new = pd.Series(index=pairs.index, dtype="str")
    if (images := pairs["image"][wanted].drop_duplicates()).empty:
        return new
    from ..captioning.model_folder import named_captioner  # seconds of imports

    written = named_captioner(writer).caption_photos(prepare_photos(folder, images.tolist()), 1)
    if (texts := images.map(written).dropna().map(as_a_caption)).empty:  # a server may refuse some
        return new
    if _is_mostly_foreign(texts) != _is_mostly_foreign(pairs["caption"]):
        tell("Warning: no written caption is used, since they are not in the captions' language.")
        return new
    again = judge(dict(zip(texts.index, texts, strict=True))).loc[texts.index]
    passes = again["code"].isin([reason.code for reason in PASSING])
    passes &= again["doubt"] <= REVIEW_ABOVE
    tell(f"{passes.sum()} of {len(passes)} written caption(s) pass the findings.")
    return texts[passes].astype("str").reindex(pairs.index)


def _is_mostly_foreign(captions: pd.Series) -> bool:
    return bool(
        is_foreign(captions.tolist()[:: len(captions) // CAPTIONS_SAMPLED + 1]).mean() > MOSTLY
    )
