"""What the stages share: the workspace's paths, its parameters, and how a stage is run."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import typer

from pipeline.core.errors import InputError
from pipeline.core.files import read_record
from pipeline.core.params import Section, main_workspace, read_params, section
from pipeline.core.processes import ComputeSettings, is_worker
from pipeline.core.progress import tell

FINGERPRINTS = Path("data/fingerprints")
LISTED = FINGERPRINTS / "dataset"  # the pairs as the caption file has them
LISTED_TEST_SETS = FINGERPRINTS / "test_sets"
PREPARED = Path("data/prepared")
DRAWN_PHOTOS = PREPARED / "photos"
TRAINING = Path("data/training")
FINDINGS = Path("data/findings")
FEATURES = Path("data/features")
TEST_SETS = Path("data/test_sets")
TEST_SET_INDEX = TEST_SETS / "test_sets.json"
UNTUNED = Path("data/untuned")  # laid out as an evaluation folder
RETRIEVAL_TRAINED = Path("data/retrieval/trained")
RETRIEVAL_MODEL = Path("data/retrieval/model")
RETRIEVAL_EVALUATION = Path("data/retrieval/evaluation")
REPORT = Path("data/report/index.html")
METRICS = Path("metrics")

# Under data/models/vanilla, so that the folder exists for `teacher` when vanilla is not trained.
TEACHING_SEED = Path("data/models/vanilla/teaching.json")

# These are no stage's outputs, and outlast a queued experiment.
CHECKPOINTS = main_workspace() / "data/checkpoints"
DIGESTS = main_workspace() / "data/digests.json"


def scorer_file(method: str) -> Path:
    return FINGERPRINTS / "scorers" / f"{method}.json"


def teacher_file(method: str) -> Path:
    return Path(f"data/teachers/{method}/teacher.json")


def scores_file(method: str) -> Path:
    return Path(f"data/scores/{method}.parquet")


def cost_file(method: str) -> Path:
    return Path(f"data/costs/{method}.json")


def curriculum_folder(method: str) -> Path:
    return Path(f"data/curricula/{method}")


def model_folder(method: str, seed: int) -> Path:
    return Path(f"data/models/{method}/seed{seed}")


def curve_file(method: str, seed: int) -> Path:
    return Path(f"data/curves/{method}/seed{seed}.parquet")


def evaluation_folder(method: str, seed: int, test_set: str = "") -> Path:
    """`test_set` is NAME or NAME/DOMAIN, and empty for the data set's own test split."""
    return Path(f"data/evaluations/{method}/seed{seed}", test_set)


def params(kind: type[Section], *keys: str) -> Section:
    """The part of params.yaml under `keys`, validated as `kind`."""
    return section(_read_params(), kind, *keys)


def pretrained_captioner() -> str | None:
    """The name of the model whose image tokens the features include."""
    return read_record(FINGERPRINTS / "features.json").get("captioner")


def compute_settings() -> ComputeSettings:
    """No stage depends on these: they change how it runs, and not what it computes."""
    return params(ComputeSettings, "compute") if "compute" in _read_params() else ComputeSettings()


@cache
def _read_params() -> Any:
    return read_params()


def run_workers(stage: str, *arguments: object) -> bool:
    """Runs the stage again under torchrun, unless one process is asked for or this is a worker."""
    settings = compute_settings()
    if is_worker() or (settings.processes == 1 and not settings.launcher):
        return False
    launcher = settings.launcher or [
        *(sys.executable, "-m", "torch.distributed.run", "--standalone"),
        *("--local-addr=127.0.0.1", f"--nproc-per-node={settings.processes}"),
    ]
    if subprocess.run([*launcher, "-m", f"stages.{stage}", *map(str, arguments)]).returncode:
        raise InputError(f"A worker of {stage} failed. Its message is above torchrun's.")
    return True


def run(main: Callable[..., None]) -> None:
    try:
        typer.run(main)
    except (InputError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
