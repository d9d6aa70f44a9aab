"""Write every photo's pooled vector and patch grid, and any pretrained captioner's tokens."""

from pipeline.core.processes import is_worker, rank, world_size
from pipeline.encoders.cached import CachedEncoder
from pipeline.encoders.cached_vlm import CachedVlm
from pipeline.encoders.checkpoints import BOTTOM_UP
from pipeline.encoders.features import FeatureSettings, extract_features
from pipeline.pairs.table import PairTable

from .workspace import FEATURES, PREPARED, params, pretrained_captioner, run, run_workers


def main() -> None:
    table, settings = PairTable.load(PREPARED), params(FeatureSettings, "features")
    captioner = pretrained_captioner()
    if is_worker():  # which only fills the store
        photos = table.share(rank(), world_size()).photos()
        if settings.encoder != BOTTOM_UP:
            CachedEncoder(settings.encoder).grids.fill(photos)
        if captioner:
            CachedVlm(captioner).photos.fill(photos)
        return
    if settings.encoder != BOTTOM_UP or captioner:
        run_workers("features")
    extract_features(table, settings, FEATURES, captioner)


if __name__ == "__main__":
    run(main)
