"""Train VSE++ or the adapter, and the paper's baseline, which has no dropout on the text side."""

from pathlib import Path

from simicl.core.files import files_digest, write_bytes, write_record, write_table
from simicl.core.progress import tell
from simicl.core.stored_folders import copy_out, stored_folder
from simicl.encoders.checkpoints import is_vgg
from simicl.pairs.table import PairTable
from simicl.retrieval.collection import Collection, PhotoVectors, photo_vectors
from simicl.retrieval.hyperparameters import RetrievalSettings
from simicl.study.folds import Folds
from simicl.study.run import CURVE_FILE, key_of

from .workspace import (
    FEATURES,
    PREPARED,
    RETRIEVAL_TRAINED,
    TRAINING,
    Record,
    compute_settings,
    run,
)


def trained_retriever(
    record: Record, name: str, training: PairTable, validation: PairTable, vectors: Path
) -> Path:
    """The folder in the store of the `model`, or of the `baseline`."""
    settings, model = (own := RetrievalSettings.model_validate(record["settings"])).train, own.model
    if name == "baseline":
        model = model.model_copy(update={"text_dropout": 0.0})
    pairs = [table.pairs[["image", "caption"]].to_dict("list") for table in (training, validation)]
    key = key_of(record, name, pairs, files_digest(vectors.iterdir()))

    def train(folder: Path) -> None:
        from simicl.core.hardware import make_repeatable
        from simicl.encoders.vgg import Vgg, weights_file
        from simicl.retrieval.training import fit, new_retriever
        from simicl.training.checkpoint import checkpoints

        stored = PhotoVectors.load(vectors)
        learnt, checked = (Collection.of(table.pairs, stored) for table in (training, validation))
        encoder = stored.recipe["encoder"]
        fc7 = Vgg(weights_file(encoder)).fc7() if is_vgg(encoder) else None
        make_repeatable(settings.seed)
        retriever = new_retriever(learnt, model, stored.recipe, fc7)
        with checkpoints(key, compute_settings().checkpoint_seconds) as checkpoint:
            checked = checked.photos(0, settings.validation_photos)
            curve = fit(retriever, learnt, checked, settings, checkpoint())
            retriever.save(folder)
            write_table(folder / CURVE_FILE, curve)

    return stored_folder(key, train)


def main(record: Record) -> None:
    settings = RetrievalSettings.model_validate(record["settings"])
    write_record(RETRIEVAL_TRAINED / "settings.json", record["settings"])
    if not settings.enabled:
        tell("Retrieval is switched off.")
        return
    folds, vectors = Folds.load(PREPARED), RETRIEVAL_TRAINED / "vectors"
    photo_vectors(folds.table, settings.encoder, FEATURES).save(vectors)
    tables = PairTable.load(TRAINING), folds.only(0, "val")
    for name in ["model", "baseline"][: 1 + settings.train.baseline]:
        trained = trained_retriever(record, name, *tables, vectors)
        copy_out(trained, RETRIEVAL_TRAINED / name, CURVE_FILE)
        write_bytes(
            RETRIEVAL_TRAINED / f"{name}-curve.parquet", (trained / CURVE_FILE).read_bytes()
        )


if __name__ == "__main__":
    run("train_retrieval", main)
