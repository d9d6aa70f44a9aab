"""What the stages share: the workspace's paths, and how a stage is run."""

import gc
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from simicl.core.errors import InputError, plain_errors
from simicl.core.files import read_record
from simicl.core.params import main_workspace, read_params, section
from simicl.core.processes import ComputeSettings, is_worker
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.checkpoints import pinned
from simicl.pairs.table import PairTable

Record = dict[str, Any]

FINGERPRINTS = Path("data/fingerprints")
LISTED = FINGERPRINTS / "dataset"  # the pairs as the caption file has them
LISTED_TEST_SETS = FINGERPRINTS / "test_sets"
PREPARED = Path("data/prepared")
DRAWN_PHOTOS = PREPARED / "photos"
TRAINING = Path("data/training")
FINDINGS = Path("data/findings")
FINDINGS_COST = Path("data/costs/_findings.json")  # no method's name begins so
FEATURES = Path("data/features")
TEST_SETS = Path("data/test_sets")
TEST_SET_INDEX = TEST_SETS / "test_sets.json"
# In those two folders: a hash of what the captioner reads. `train` and `evaluate` depend on it, and
# so not on the other features.
FOR_CAPTIONER = "for_captioner.json"
UNTUNED = Path("data/untuned")  # laid out as an evaluation folder
RETRIEVAL_TRAINED = Path("data/retrieval/trained")
RETRIEVAL_MODEL = Path("data/retrieval/model")
RETRIEVAL_EVALUATION = Path("data/retrieval/evaluation")
REPORT = Path("data/report/index.html")
METRICS = Path("metrics")
PLOT_TEMPLATE = REPORT.with_name("curves.vl.json")

# These are no stage's outputs, and outlast a queued experiment.
CHECKPOINTS = main_workspace() / "data/checkpoints"
DIGESTS = main_workspace() / "data/digests.json"


def record_file(stage: str, method: str = "") -> Path:
    return FINGERPRINTS / (f"{stage}/{method}.json" if method else f"{stage}.json")


def column_file(method: str) -> Path:
    return FINGERPRINTS / "columns" / f"{method}.parquet"


def teacher_file(scorer: str) -> Path:
    return Path(f"data/teachers/{scorer}/teacher.json")


def scores_file(method: str) -> Path:
    return Path(f"data/scores/{method}.parquet")


def cost_file(method: str) -> Path:
    return Path(f"data/costs/{method}.json")


def curriculum_folder(method: str) -> Path:
    return Path(f"data/curricula/{method}")


def writing_cost_file(method: str) -> Path:
    return curriculum_folder(method) / "writing.json"


def plan_folder(method: str) -> Path:
    return Path(f"data/plans/{method}")


def model_folder(method: str, seed: int) -> Path:
    return Path(f"data/models/{method}/seed{seed}")


def curve_file(method: str, seed: int) -> Path:
    return Path(f"data/curves/{method}/seed{seed}.parquet")


def evaluation_folder(method: str, seed: int, test_set: str = "") -> Path:
    """`test_set` is NAME or NAME/DOMAIN, and empty for the data set's own test split."""
    return Path(f"data/evaluations/{method}/seed{seed}", test_set)


def embed_with_grids(table: PairTable, encoder: str) -> None:
    """If `features` needs this encoder's grids too, so that no photo is embedded twice."""
    features = read_record(record_file("features"))
    if encoder == features["settings"]["encoder"] and not features["captioner"]:
        CachedEncoder(encoder).grids.fill(table.photos())


def compute_settings() -> ComputeSettings:
    """These are in no record: they change how a stage runs, and not what it computes."""
    return section({"compute": {}} | read_params(), ComputeSettings, "compute")


def run_workers(stage: str, *arguments: str) -> bool:
    """Runs the stage again under torchrun, unless one process is asked for or this is a worker."""
    settings = compute_settings()
    if is_worker() or (settings.processes == 1 and not settings.launcher):
        return False
    launcher = settings.launcher or [
        *(sys.executable, "-m", "torch.distributed.run", "--standalone"),
        *("--local-addr=127.0.0.1", f"--nproc-per-node={settings.processes}"),
    ]
    if subprocess.run([*launcher, "-m", f"simicl.stages.{stage}", *arguments]).returncode:
        raise InputError(f"A worker of {stage} failed. Its message is above torchrun's.")
    return True


def call(stage: str, main: Callable[..., None], *arguments: str) -> None:
    """With the stage's record, which is all that it sees of params.yaml and of the hub."""
    if stage == "fingerprint":  # which writes the records
        return main()
    method = arguments[0] if stage in ("score", "curriculum") else ""
    record = read_record(record_file(stage, method))
    with pinned(record.get("commits", {})):
        return main(record, *arguments)


def run(stage: str, main: Callable[..., None]) -> None:
    with plain_errors():
        call(stage, main, *sys.argv[1:])
    gc.freeze()  # or Python would sweep all of torch's objects once more as it ends
