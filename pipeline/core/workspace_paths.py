"""The folders of a workspace that commands read, and stages write."""

from pathlib import Path

PREPARED = Path("data/prepared")
FEATURES = Path("data/features")
PLANS = Path("data/plans")
EVALUATIONS = Path("data/evaluations")
RETRIEVAL_TRAINED = Path("data/retrieval/trained")
RETRIEVAL_VECTORS = RETRIEVAL_TRAINED / "vectors"
RETRIEVAL_MODEL = Path("data/retrieval/model")
