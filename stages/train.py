"""Train a captioner on one method's plan, with one seed."""

from simicl.captioning.hyperparameters import ModelSettings, TrainSettings
from simicl.captioning.model_folder import Captions
from simicl.captioning.self_critical import train_self_critically
from simicl.captioning.training import Recipe, train_captioner
from simicl.core.files import write_table
from simicl.core.processes import rank
from simicl.curriculum.plan import Plan
from simicl.encoders.features import ImageFeatures
from simicl.evaluation.references import References
from simicl.pairs.table import PAIRS_FILE, PairTable
from simicl.pairs.vocabulary import VocabularySettings
from simicl.training.checkpoint import Checkpoint, run_key
from simicl.training.distributed import process_group

from .workspace import (
    CHECKPOINTS,
    FEATURES,
    FOR_CAPTIONER,
    PREPARED,
    Record,
    compute_settings,
    curve_file,
    model_folder,
    plan_folder,
    record_file,
    run,
    run_workers,
)


def main(record: Record, method: str, seed_text: str) -> None:
    if run_workers("train", method, seed_text):
        return
    model = ModelSettings.model_validate(record["model"])
    settings = TrainSettings.model_validate(record["train"])
    inputs = [record_file("train"), PREPARED / PAIRS_FILE, FEATURES / FOR_CAPTIONER]
    inputs += plan_folder(method).iterdir()
    plan, features, seed = Plan.load(plan_folder(method)), ImageFeatures(FEATURES), int(seed_text)
    validation = References(PairTable.load(PREPARED).only("val").captions_by_image())
    checkpoints: list[Checkpoint] = []

    def checkpoint() -> Checkpoint:
        key = run_key(f"seed {seed}, part {len(checkpoints)}", inputs)
        checkpoints.append(Checkpoint(CHECKPOINTS, key, compute_settings().checkpoint_seconds))
        return checkpoints[-1]

    trained: Captions
    with process_group():
        if model.is_pretrained:
            from simicl.captioning.fine_tuning import fine_tune  # seconds of imports

            trained, curve = fine_tune(
                plan, features, validation, model, settings, seed, checkpoint()
            )
        else:
            recipe = Recipe(
                VocabularySettings.model_validate(record["vocabulary"]), model, settings
            )
            trained, curve = train_captioner(plan, features, validation, recipe, seed, checkpoint())
            if settings.self_critical_steps:
                trained, curve = train_self_critically(
                    trained, curve, plan, features, validation, settings, seed, checkpoint()
                )
    if rank() == 0:
        trained.save(model_folder(method, seed))
        write_table(curve_file(method, seed), curve)
        for finished in checkpoints:
            finished.discard()


if __name__ == "__main__":
    run("train", main)
