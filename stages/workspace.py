"""What the stages share: the workspace's paths, its parameters, and how errors are shown."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import typer
from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.compute import ComputeSettings
from pipeline.errors import InputError, bullet_list
from pipeline.progress import tell

PARAMS = Path("params.yaml")
FINGERPRINTS = Path("data/fingerprints")
PREPARED = Path("data/prepared")
DRAWN_PHOTOS = PREPARED / "photos"
TRAINING = Path("data/training")
FEATURES = Path("data/features")
TEST_SETS = Path("data/test_sets")
TEST_SET_INDEX = TEST_SETS / "test_sets.json"
RETRIEVAL_TRAINED = Path("data/retrieval/trained")
RETRIEVAL_MODEL = Path("data/retrieval/model")
RETRIEVAL_EVALUATION = Path("data/retrieval/evaluation")
CHECKPOINTS = Path("data/checkpoints")
REPORT = Path("data/report/index.html")
METRICS = Path("metrics")

# Under data/models/vanilla, so that the folder exists for `teacher` when vanilla is not trained.
TEACHING_SEED = Path("data/models/vanilla/teaching.json")

Section = TypeVar("Section")


def scorer_file(method: str) -> Path:
    return Path(f"data/scorers/{method}/scorer.json")


def teacher_file(method: str) -> Path:
    return scorer_file(method).with_name("teacher.json")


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
    values = _read_params()
    for depth, key in enumerate(keys, start=1):
        if not isinstance(values, dict) or key not in values:
            raise InputError(f"{PARAMS}: {'.'.join(keys[:depth])} is missing.")
        values = values[key]
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            place = ".".join(map(str, (*keys, *problem["loc"])))
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                cause += f", not {problem['input']!r}"
            problems.append(f"{place}: {cause}" if place else cause)
        raise InputError(f"{PARAMS} is not valid:{bullet_list(problems)}") from error


def compute_settings() -> ComputeSettings:
    """No stage depends on these: they change how it runs, and not what it computes."""
    return params(ComputeSettings, "compute") if "compute" in _read_params() else ComputeSettings()


@cache
def _read_params() -> Any:
    try:
        return YAML(typ="safe", pure=True).load(PARAMS)  # DVC's parser, to which 3e-4 is a number
    except YAMLError as error:
        raise InputError(f"{PARAMS} is not valid YAML: {error}") from error


def run(main: Callable[..., None]) -> None:
    try:
        typer.run(main)
    except (InputError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
