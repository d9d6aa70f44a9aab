"""Train VSE++ or the adapter, and the paper's baseline, which has no dropout on the text side."""

from simicl.core.files import files_digest, write_record, write_table
from simicl.core.progress import tell
from simicl.encoders.checkpoints import is_vgg
from simicl.pairs.table import PAIRS_FILE, PairTable
from simicl.retrieval.collection import Collection, photo_vectors
from simicl.retrieval.hyperparameters import RetrievalSettings

from .workspace import (
    CHECKPOINTS,
    FEATURES,
    PREPARED,
    RETRIEVAL_TRAINED,
    TRAINING,
    Record,
    compute_settings,
    record_file,
    run,
    teacher_file,
)

TAUGHT_SCORERS = ["simi-vse", "uncertainty"]


def train(settings: RetrievalSettings) -> None:
    # Imported here, so that the stage ends at once when it is switched off.
    from simicl.core.hardware import make_repeatable
    from simicl.encoders.vgg import Vgg, weights_file
    from simicl.retrieval.training import fit, new_retriever
    from simicl.training.checkpoint import Checkpoint, run_key

    table = PairTable.load(PREPARED)
    vectors = photo_vectors(table, settings.encoder, FEATURES)
    vectors.save(RETRIEVAL_TRAINED / "vectors")
    training = Collection.of(PairTable.load(TRAINING).pairs, vectors)
    validation = Collection.of(table.only("val").pairs, vectors)
    validation = validation.photos(0, settings.train.validation_photos)
    encoder = vectors.recipe["encoder"]
    fc7 = Vgg(weights_file(encoder)).fc7() if is_vgg(encoder) else None

    models = {"model": settings.model}
    if settings.train.baseline:
        models["baseline"] = settings.model.model_copy(update={"text_dropout": 0.0})
    inputs = [record_file("train_retrieval"), PREPARED / PAIRS_FILE, TRAINING / PAIRS_FILE]
    inputs += (RETRIEVAL_TRAINED / "vectors").iterdir()
    keys = {name: run_key(name, inputs) for name in models}
    seconds = compute_settings().checkpoint_seconds
    checkpoints = {name: Checkpoint(CHECKPOINTS, key, seconds) for name, key in keys.items()}
    for name, model in models.items():
        make_repeatable(settings.train.seed)
        retriever = new_retriever(training, model, vectors.recipe, fc7)
        curve = fit(retriever, training, validation, settings.train, checkpoints[name])
        retriever.save(RETRIEVAL_TRAINED / name)
        write_table(RETRIEVAL_TRAINED / f"{name}-curve.parquet", curve)
    for checkpoint in checkpoints.values():
        checkpoint.discard()


def main(record: Record) -> None:
    settings, teacher = RetrievalSettings.model_validate(record["settings"]), {}
    write_record(RETRIEVAL_TRAINED / "settings.json", record["settings"])
    if settings.enabled:
        train(settings)
        model, vectors = RETRIEVAL_TRAINED / "model", RETRIEVAL_TRAINED / "vectors"
        teacher = {"model": model.as_posix(), "features": vectors.as_posix()}
        teacher["sha256"] = files_digest(model.iterdir())
    else:
        tell("Retrieval is switched off.")
    for scorer in TAUGHT_SCORERS:
        write_record(teacher_file(scorer), teacher)


if __name__ == "__main__":
    run("train_retrieval", main)
