"""Check the parameters, and record the sizes and times of the files outside the workspace.

DVC cannot depend on those files, so this stage always runs, and the others depend on its record.
"""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from pipeline.curriculum.buckets import check_bucket_count
from pipeline.files import write_table

from .schema import Params
from .workspace import DRAWN_PHOTOS, FINGERPRINTS, params, run


def fingerprint(files: Iterable[Path]) -> pd.DataFrame:
    # The change time also moves when a copy keeps the size and modification time.
    stats = ((file, file.stat()) for file in files)
    rows = [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    return pd.DataFrame(rows, columns=["path", "bytes", "modified_ns", "changed_ns"])


def main() -> None:
    settings = params(Params)
    source = settings.datasets[settings.dataset].read(settings.dataset, DRAWN_PHOTOS)
    check_bucket_count(settings.curriculum.L, sum(pair.split == "train" for pair in source.pairs))
    write_table(FINGERPRINTS / "dataset.parquet", fingerprint(source.existing_files()))

    # A model from the hub is no folder here, and adds no rows.
    models = {settings.features.encoder, settings.score.simi.encoder}
    files = sorted(file for model in models for file in Path(model).expanduser().glob("*"))
    write_table(FINGERPRINTS / "models.parquet", fingerprint(filter(Path.is_file, files)))


if __name__ == "__main__":
    run(main)
