"""Write every photo's pooled vector and patch grid."""

from pipeline.core.processes import is_worker, rank, world_size
from pipeline.encoders.cached import CachedEncoder
from pipeline.encoders.checkpoints import BOTTOM_UP
from pipeline.encoders.features import FeatureSettings, extract_features
from pipeline.pairs.table import PairTable

from .workspace import FEATURES, PREPARED, params, run, run_workers


def main() -> None:
    table, settings = PairTable.load(PREPARED), params(FeatureSettings, "features")
    if is_worker():  # which only fills the store
        own = table.share(rank(), world_size())
        CachedEncoder(settings.encoder).photos.fill(own.photos())
        return
    if settings.encoder != BOTTOM_UP:
        run_workers("features")
    extract_features(table, settings, FEATURES)


if __name__ == "__main__":
    run(main)
