"""Write what the captioner and retrieval read of each photo: a grid or tokens, and a vector."""

from pathlib import Path

from simicl.core.files import files_digest, write_record
from simicl.core.processes import is_worker, rank, world_size
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.checkpoints import BOTTOM_UP
from simicl.encoders.features import (
    FOR_CAPTIONER,
    FeatureSettings,
    captioner_files,
    extract_features,
)
from simicl.pairs.table import PairTable

from .workspace import FEATURES, PREPARED, Record, run, run_workers


def write_features(record: Record, folder: Path) -> None:
    settings = FeatureSettings.model_validate(record["settings"])
    extract_features(PairTable.load(PREPARED), settings, folder, record["captioner"])
    write_record(folder / FOR_CAPTIONER, {"sha256": files_digest(captioner_files(folder))})


def main(record: Record) -> None:
    settings, captioner = FeatureSettings.model_validate(record["settings"]), record["captioner"]
    if is_worker():  # which only fills the store
        photos = PairTable.load(PREPARED).share(rank(), world_size()).photos()
        if settings.encoder != BOTTOM_UP:
            encoder = CachedEncoder(settings.encoder)
            (encoder.grids if settings.grid and not captioner else encoder.photos).fill(photos)
        if captioner and (model := CachedVlm(captioner)).keeps_tokens:
            model.photos.fill(photos)
        return
    if settings.encoder != BOTTOM_UP or captioner:
        run_workers("features")
    write_features(record, FEATURES)


if __name__ == "__main__":
    run("features", main)
