"""Write every photo's pooled vector and patch grid."""

from pipeline.compute import is_worker, rank, world_size
from pipeline.datasets.table import PairTable
from pipeline.encoders.cached import CachedEncoder
from pipeline.encoders.extraction import extract_features
from pipeline.encoders.settings import BOTTOM_UP, FeatureSettings

from .workers import run_workers
from .workspace import FEATURES, PREPARED, params, run


def main() -> None:
    table, settings = PairTable.load(PREPARED), params(FeatureSettings, "features")
    if is_worker():  # which only fills the store
        own = table.share(rank(), world_size())
        CachedEncoder(settings.encoder).store_photos(own.paths_by_digest())
        return
    if settings.encoder != BOTTOM_UP:
        run_workers("features")
    extract_features(table, settings, FEATURES)


if __name__ == "__main__":
    run(main)
