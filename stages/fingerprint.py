"""Check the parameters, and record the sizes and times of the files outside the workspace.

DVC cannot depend on those files, so this stage always runs, and the others depend on its records.
The records also carry the parameters that have defaults, which DVC would demand in params.yaml.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from pipeline.curriculum.buckets import check_bucket_count
from pipeline.datasets.noise import NoiseSettings
from pipeline.datasets.source import Source
from pipeline.encoders.bottom_up import region_files
from pipeline.encoders.settings import BOTTOM_UP, possible_paths
from pipeline.errors import InputError
from pipeline.files import write_record, write_table
from pipeline.methods import METHODS

from .schema import Params
from .workspace import (
    DRAWN_PHOTOS,
    FINGERPRINTS,
    TEACHING_SEED,
    TEST_SETS,
    params,
    run,
    scorer_file,
)


def fingerprint(files: Iterable[Path]) -> pd.DataFrame:
    # The change time also moves when a copy keeps the size and modification time.
    stats = ((file, file.stat()) for file in files)
    rows = [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    return pd.DataFrame(rows, columns=["path", "bytes", "modified_ns", "changed_ns"])


def digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(fingerprint(files).to_csv().encode()).hexdigest()


def local_model_files(models: Iterable[str]) -> list[Path]:
    """A model from the hub is no path here, and has none."""
    paths = [Path(path).expanduser() for model in models for path in possible_paths(model)]
    return sorted(file for path in paths for file in (path, *path.glob("*")) if file.is_file())


def used_region_files(settings: Params, name: str, source: Source) -> list[Path]:
    if settings.features.encoder != BOTTOM_UP:
        return []
    if source.regions is None:
        raise InputError(
            f"features.encoder is {BOTTOM_UP}, but datasets.{name}.regions is not set."
        )
    return region_files(source.regions)


def record_dataset(settings: Params) -> None:
    source = settings.datasets[settings.dataset].read(settings.dataset, DRAWN_PHOTOS)
    source.check_splits("train", "val", "test")
    check_bucket_count(settings.curriculum.L, len(source.only("train").pairs))
    write_table(FINGERPRINTS / "dataset.parquet", fingerprint(source.existing_files()))

    regions = used_region_files(settings, settings.dataset, source)
    encoder = local_model_files([settings.features.encoder])
    write_table(FINGERPRINTS / "models.parquet", fingerprint([*encoder, *regions]))


def record_test_sets(settings: Params) -> None:
    records = {}
    for name in settings.test_sets:
        entry = settings.datasets[name]
        source = entry.read_test_set(name, TEST_SETS / name / "photos")
        source.check_splits("test")
        files = [*source.existing_files(), *used_region_files(settings, name, source)]
        records[name] = {"entry": entry.model_dump(), "files": digest(files)}
    write_record(FINGERPRINTS / "test_sets.json", {"test_sets": records})


def record_scorers(settings: Params) -> None:
    for name, method in METHODS.items():
        own = settings.score.of(method.scorer)
        record = {"settings": own.model_dump(), "files": digest(local_model_files(own.models()))}
        write_record(scorer_file(name), record)
    teaching_seed = settings.seeds[0] if "bootstrap" in settings.methods else None
    write_record(TEACHING_SEED, {"seed": teaching_seed})


def record_noise(settings: Params) -> None:
    noise = settings.noise if settings.noise.rate else NoiseSettings()
    record: dict[str, object] = {"settings": noise.model_dump()}
    if noise.kind == "similar":
        encoder = settings.score.simi.encoder
        record |= {"encoder": encoder, "files": digest(local_model_files([encoder]))}
    write_record(FINGERPRINTS / "noise.json", record)


def record_retrieval(settings: Params) -> None:
    retrieval = settings.retrieval
    training = (
        retrieval.model_dump(exclude={"evaluate"}) if retrieval.enabled else {"enabled": False}
    )
    files = digest(local_model_files([retrieval.encoder or settings.features.encoder]))
    write_record(FINGERPRINTS / "train_retrieval.json", {"settings": training, "files": files})
    write_record(FINGERPRINTS / "evaluate_retrieval.json", retrieval.evaluate.model_dump())


def main() -> None:
    settings = params(Params)
    record_dataset(settings)
    record_test_sets(settings)
    record_scorers(settings)
    record_noise(settings)
    record_retrieval(settings)


if __name__ == "__main__":
    run(main)
