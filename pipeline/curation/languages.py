"""Which captions are clearly not English, and so need an encoder that knows other languages."""

from collections.abc import Sequence

import numpy as np
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ..scoring.similarity import DEFAULT_ENCODER

# For an encoder that knows English alone, the one that takes its place.
MULTILINGUAL = {DEFAULT_ENCODER: "google/siglip2-base-patch16-224"}
# English against the likeliest language. None of 5,400 English captions and sentences was below it.
ENGLISH_ODDS = 0.01
CHARACTERS_READ = 300


def is_foreign(captions: Sequence[str]) -> np.ndarray:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def judge(caption: str) -> bool:
        chances = dict(identifier.rank(caption[:CHARACTERS_READ].lower()))
        return bool(chances["en"] < ENGLISH_ODDS * max(chances.values()))

    verdicts = {caption: judge(caption) for caption in set(captions)}
    return np.array([verdicts[caption] for caption in captions], bool)
