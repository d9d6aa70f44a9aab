"""Find how many steps every method gets."""

from dataclasses import asdict
from pathlib import Path

from simicl.captioning.hyperparameters import Recipe
from simicl.core.files import read_record, write_record
from simicl.core.processes import is_worker
from simicl.core.progress import tell
from simicl.curriculum.plan import Plan
from simicl.encoders.features import FOR_CAPTIONER
from simicl.pairs.table import PairTable
from simicl.study.budget import find_budget
from simicl.study.folds import Folds
from simicl.study.run import key_of
from simicl.study.runs import Study

from .workspace import BUDGET, FEATURES, PREPARED, TRAINING, Record, compute_settings, run, workers


def study_of(record: Record, features: Path = FEATURES) -> Study:
    """The record's `runs` is all that decides them, beside the data."""
    digest = read_record(features / FOR_CAPTIONER)["sha256"]
    recipe = Recipe.model_validate(record["runs"]["recipe"])
    origin = key_of({key: own for key, own in record["runs"].items() if key != "recipe"})
    return Study(Folds.load(PREPARED), features, digest, recipe, origin, compute_settings())


def main(record: Record) -> None:
    study, plain = study_of(record), Plan.of(PairTable.load(TRAINING).pairs)
    asked = study.recipe.train.max_steps
    with workers("budget", are_needed=asked == "auto"):
        budget = find_budget(study, plain)
    if is_worker():
        return
    write_record(BUDGET, asdict(budget))
    if budget.tried:
        tell(f"Every run takes {budget.steps} steps, since twice as many gain too little.")
    elif asked not in ("auto", budget.steps):
        tell(
            f"Warning: train.max_steps ({asked}) is less than one pass over the pairs, so every "
            f"run takes {budget.steps} steps. For fewer, train on a part of the data set."
        )


if __name__ == "__main__":
    run("budget", main)
