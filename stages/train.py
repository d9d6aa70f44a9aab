"""Train one method's captioners, one for each seed, and caption their test photos."""

from simicl.captioning.hyperparameters import Decoding
from simicl.core.files import read_record, write_bytes
from simicl.core.processes import is_worker
from simicl.core.stored_folders import copy_out
from simicl.curriculum.plan import Plan
from simicl.encoders.features import FOR_CAPTIONER
from simicl.pairs.table import PairTable
from simicl.study.folds import OWN_TEST
from simicl.study.run import CURVE_FILE, Test
from simicl.study.runs import Study, finish

from .budget import study_of
from .workspace import (
    BUDGET,
    TEST_SETS,
    Record,
    captions_file,
    curve_file,
    in_fold,
    model_folder,
    plan_folder,
    run,
    workers,
)


def tests_of(study: Study, tested: PairTable) -> list[Test]:
    """Those photos, any test split of the user's own beside the folds, and the further sets."""
    tables = {"": tested, OWN_TEST: study.folds.only(0, OWN_TEST)}
    tests = [Test(name, own.images(), study.features, study.digest) for name, own in tables.items()]
    for name, digest in read_record(TEST_SETS / FOR_CAPTIONER)["sha256"].items():
        images = PairTable.load(TEST_SETS / name).images()
        tests.append(Test(name, images, TEST_SETS / name / "features", digest))
    return [test for test in tests if test.images]


def main(record: Record, method: str) -> None:
    study, steps, runs = study_of(record), read_record(BUDGET)["steps"], []
    decoding = Decoding.model_validate(record["decoding"])
    for seed in record["seeds"]:
        fold = study.folds.of_seed(seed)
        plan = Plan.load(in_fold(plan_folder(method), fold))
        if record["is_random"]:
            plan = plan.reshuffled(seed, record["drops_at_random"])
        tests = tests_of(study, study.folds.only(fold, "test"))
        runs.append(study.run(plan, seed, steps, decoding, tests))
    with workers("train", method, are_needed=not all(own.is_trained for own in runs)):
        finish(runs, method)
    if is_worker():
        return
    for own in runs:
        copy_out(trained := own.trained(), model_folder(method, own.seed), CURVE_FILE)
        write_bytes(curve_file(method, own.seed), (trained / CURVE_FILE).read_bytes())
        write_bytes(captions_file(method, own.seed), own.captioned().read_bytes())


if __name__ == "__main__":
    run("train", main)
