"""What about the pairs weakens a result, as sentences for the user."""

from collections.abc import Sequence

import pandas as pd

from ..core.scripts import is_unspaced
from .languages import is_foreign
from .table import original_of
from .vocabulary import UNKNOWN, Vocabulary, VocabularySettings, split_words

CAPTIONS_SAMPLED, NOTABLE_SHARE = 2000, 0.01  # for their language


def language_notes(captions: Sequence[str]) -> list[str]:
    notes = []
    if unspaced := sum(map(is_unspaced, captions)):
        notes.append(
            f"{unspaced} caption(s) have text without spaces between its words, such as Japanese. "
            "Training and the metrics take each run for one word, so put spaces in first."
        )
    foreign = is_foreign(captions[:: len(captions) // CAPTIONS_SAMPLED + 1])
    if foreign.sum() > NOTABLE_SHARE * len(foreign):
        notes.append(
            f"{foreign.mean():.0%} of the captions do not look like English. "
            "The metrics and the default scorers are made for English."
        )
    return notes


def vocabulary_notes(
    captions: Sequence[str], settings: VocabularySettings, unknown_share: float
) -> list[str]:
    """About the training captions."""
    vocabulary = Vocabulary.count(captions, settings)
    clipped = sum(len(split_words(caption)) > settings.max_words for caption in captions)
    encoded = map(vocabulary.encode, captions)
    unknown = sum(not own or own.count(UNKNOWN) > unknown_share * len(own) for own in encoded)
    notes = []
    if clipped:
        notes.append(
            f"{clipped} of {len(captions)} training captions were clipped to {settings.max_words} "
            "words (vocabulary.max_words)."
        )
    if unknown:
        notes.append(
            f"{unknown} of {len(captions)} training captions are mostly unknown words: over "
            f"{unknown_share:.0%} (report.unknown_share) occur fewer than {settings.min_count} "
            "times (vocabulary.min_count)."
        )
    return notes


def reference_notes(test_pairs: pd.DataFrame) -> list[str]:
    references = test_pairs["image"].value_counts()
    if not (single := int((references == 1).sum())):
        return []
    return [
        f"{single} of {len(references)} test photos have one reference caption. Scores are then "
        "noisier, and not comparable with published ones, which use five."
    ]


def sets_of_copies(pairs: pd.DataFrame, across_splits: bool = False) -> list[str]:
    """Each photo's copies with their splits. Those in several splits leak between them."""
    photos = pairs.drop_duplicates("image")
    family = original_of(photos)
    differing = photos["split" if across_splits else "image"].groupby(family).transform("nunique")
    labels = (photos["image"] + " (" + photos["split"] + ")")[differing > 1]
    return [" = ".join(copies) for _, copies in labels.groupby(family, sort=False)]


def photos_seen_in_training(test_set: pd.DataFrame, training: pd.DataFrame) -> int:
    """By content or by file name, since data sets re-encode the photos that they share."""
    photos = test_set.drop_duplicates("image")
    names, trained = (rows["image"].str.rpartition("/")[2] for rows in (photos, training))
    return int((photos["sha256"].isin(training["sha256"]) | names.isin(trained)).sum())
