"""What about the pairs weakens a result, as sentences for the user."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from .table import original_of
from .vocabulary import UNKNOWN, Vocabulary, VocabularySettings, split_words

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{4}")
_ENGLISH = {"the", "of", "and", "with", "are", "two"}  # common, and in few other languages
_FOR_ENGLISH = "The metrics and the default scorers are made for English."
FEWEST_PAIRS_FROM_SCRATCH = 10_000
FEWEST_SENTENCES = 10  # to judge a language by


def spacing_notes(captions: Iterable[str]) -> list[str]:
    if not (unspaced := sum(_UNSPACED.search(caption) is not None for caption in captions)):
        return []
    return [
        f"{unspaced} caption(s) have text without spaces between its words, such as Japanese. "
        "Training and the metrics take each run for one word, so put spaces in first."
    ]


def language_notes(captions: Sequence[str]) -> list[str]:
    notes = spacing_notes(captions)
    words = [split_words(caption) for caption in captions]
    other_script = sum(2 * sum(w[0] > "\u024f" for w in own) > len(own) for own in words)
    sentences = [own for own in words if len(own) >= 6]
    english = sum(not _ENGLISH.isdisjoint(own) or own[0] == "a" for own in sentences)
    if other_script:
        notes.append(f"{other_script} caption(s) are not in Latin letters. {_FOR_ENGLISH}")
    elif len(sentences) >= FEWEST_SENTENCES and english < len(sentences) / 3:
        notes.append(f"Most captions do not look like English sentences. {_FOR_ENGLISH}")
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


def scratch_notes(training_pairs: int) -> list[str]:
    if training_pairs >= FEWEST_PAIRS_FROM_SCRATCH:
        return []
    return [
        f"Warning: {training_pairs} training pairs are too few for a good captioner from nothing, "
        f"which takes {FEWEST_PAIRS_FROM_SCRATCH:,} or more. To fine-tune a pretrained one, run: "
        "dvc exp run $(cat recipes/pretrained.txt)"
    ]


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
