"""Write every photo's pooled vector and patch grid."""

from pipeline.datasets.table import PairTable
from pipeline.encoders.extraction import extract_features
from pipeline.encoders.settings import FeatureSettings

from .workspace import FEATURES, PREPARED, params, run


def main() -> None:
    extract_features(PairTable.load(PREPARED), params(FeatureSettings, "features"), FEATURES)


if __name__ == "__main__":
    run(main)
