"""Write what the captioner and retrieval read of each photo: a grid or tokens, and a vector."""

from simicl.core.files import files_digest, write_record
from simicl.core.processes import is_worker, rank, world_size
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.checkpoints import BOTTOM_UP
from simicl.encoders.features import FeatureSettings, captioner_files, extract_features
from simicl.pairs.table import PairTable

from .workspace import FEATURES, FOR_CAPTIONER, PREPARED, Record, run, run_workers


def main(record: Record) -> None:
    table, captioner = PairTable.load(PREPARED), record["captioner"]
    settings = FeatureSettings.model_validate(record["settings"])
    if is_worker():  # which only fills the store
        photos = table.share(rank(), world_size()).photos()
        if settings.encoder != BOTTOM_UP and record["pooled"]:
            encoder = CachedEncoder(settings.encoder)
            (encoder.photos if captioner else encoder.grids).fill(photos)
        if captioner and (model := CachedVlm(captioner)).keeps_tokens:
            model.photos.fill(photos)
        return
    if settings.encoder != BOTTOM_UP or captioner:
        run_workers("features")
    extract_features(table, settings, FEATURES, captioner, record["pooled"])
    write_record(FEATURES / FOR_CAPTIONER, {"sha256": files_digest(captioner_files(FEATURES))})


if __name__ == "__main__":
    run("features", main)
