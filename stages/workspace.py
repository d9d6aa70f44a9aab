"""What the stages share: the workspace's paths, and how a stage is run."""

import gc
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from simicl.core.errors import InputError, plain_errors
from simicl.core.files import read_record, text_digest
from simicl.core.params import PARAMS_FILE, main_workspace, read_params, read_yaml, section
from simicl.core.processes import ComputeSettings, is_worker
from simicl.core.workspace_paths import EVALUATIONS as EVALUATIONS
from simicl.core.workspace_paths import FEATURES as FEATURES
from simicl.core.workspace_paths import PLANS
from simicl.core.workspace_paths import PREPARED as PREPARED
from simicl.core.workspace_paths import RETRIEVAL_MODEL as RETRIEVAL_MODEL
from simicl.core.workspace_paths import RETRIEVAL_TRAINED as RETRIEVAL_TRAINED
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.checkpoints import pinned
from simicl.pairs.table import PairTable

Record = dict[str, Any]

FINGERPRINTS = Path("data/fingerprints")
FINGERPRINTED = FINGERPRINTS / "params.json"  # a hash of the values that the records were made of
LISTED = FINGERPRINTS / "dataset"  # the pairs as the caption file has them
LISTED_TEST_SETS = FINGERPRINTS / "test_sets"
COLUMNS = PREPARED / "columns.parquet"  # the user's other ones
DRAWN_PHOTOS = PREPARED / "photos"
TRAINING = Path("data/training")
FINDINGS = Path("data/findings")
FINDINGS_COST = Path("data/costs/_findings.json")  # no method's name begins so
TEST_SETS = Path("data/test_sets")
TEST_SET_INDEX = TEST_SETS / "test_sets.json"
BUDGET = Path("data/budget.json")
BASELINES = Path("data/baselines")  # laid out alike
UNTUNED_FOLDER = Path("data/untuned")  # laid out as one run's evaluation
RETRIEVAL_EVALUATION = Path("data/retrieval/evaluation")
REPORT = Path("data/report/index.html")
METRICS = Path("metrics")
PLOT_TEMPLATE = REPORT.with_name("curves.vl.json")

# It is no stage's output, and outlasts a queued experiment.
DIGESTS = main_workspace() / "data/digests.json"


def record_file(stage: str, method: str = "") -> Path:
    return FINGERPRINTS / (f"{stage}/{method}.json" if method else f"{stage}.json")


def column_file(method: str) -> Path:
    return FINGERPRINTS / "columns" / f"{method}.parquet"


def in_fold(folder: Path, fold: int) -> Path:
    """Fold 0 has the folder itself, as a study with one fixed split does."""
    return folder / f"fold{fold}" if fold else folder


def training_tables() -> list[PairTable]:
    """Each fold's."""
    folders = takewhile(Path.is_dir, (in_fold(TRAINING, fold) for fold in count()))
    return [*map(PairTable.load, folders)]


def scores_file(method: str, fold: int = 0) -> Path:
    return Path(
        "data/scores", f"folds/{method}/fold{fold}.parquet" if fold else f"{method}.parquet"
    )


def cost_file(method: str) -> Path:
    return Path(f"data/costs/{method}.json")


def curriculum_folder(method: str) -> Path:
    return Path(f"data/curricula/{method}")


def writing_cost_file(method: str) -> Path:
    return curriculum_folder(method) / "writing.json"


def plan_folder(method: str) -> Path:
    return PLANS / method


def model_folder(method: str, seed: int) -> Path:
    return Path(f"data/models/{method}/seed{seed}")


def curve_file(method: str, seed: int) -> Path:
    return Path(f"data/curves/{method}/seed{seed}.parquet")


def captions_file(method: str, seed: int) -> Path:
    return Path(f"data/captions/{method}/seed{seed}.parquet")


def evaluation_folder(method: str, seed: int) -> Path:
    return EVALUATIONS / method / f"seed{seed}"


def embed_with_grids(table: PairTable, encoder: str) -> None:
    """If `features` needs this encoder's grids too, so that no photo is embedded twice."""
    features = read_record(record_file("features"))
    settings = features["settings"]
    if encoder == settings["encoder"] and settings["grid"] and not features["captioner"]:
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


@contextmanager
def workers(stage: str, *arguments: str, are_needed: bool) -> Iterator[None]:
    """Around training, which any workers do first and together. It is then found in the store."""
    if not is_worker():
        if are_needed:
            run_workers(stage, *arguments)
        yield
        return
    from simicl.training.distributed import process_group

    with process_group():
        yield


def params_digest() -> str:
    return text_digest(repr(read_yaml(Path(PARAMS_FILE))))


def call(stage: str, main: Callable[..., None], *arguments: str) -> None:
    """With the stage's record, which is all that it sees of params.yaml and of the hub."""
    if stage == "fingerprint":  # which writes the records
        return main()
    if not FINGERPRINTED.is_file() or read_record(FINGERPRINTED)["sha256"] != params_digest():
        import_module(".fingerprint", __package__).main()  # which `--single-item` has skipped
    record = read_record(record_file(stage, *arguments))
    with pinned(record.get("commits", {})):
        return main(record, *arguments)


def run(stage: str, main: Callable[..., None]) -> None:
    with plain_errors():
        call(stage, main, *takewhile("--".__ne__, sys.argv[1:]))  # the rest is there for DVC
    gc.freeze()  # or Python would sweep all of torch's objects once more as it ends
