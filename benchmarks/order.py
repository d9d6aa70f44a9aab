"""The time and memory of `simicl order` on many pairs, scored by a column.

python -m benchmarks.order [PAIRS] [ENDING]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CAPTIONS_A_PHOTO = 5


def write_pairs(file: Path, pairs: int) -> None:
    """The photos are empty files, since a column's score opens none. JSON Lines hold chats."""
    names = [f"{number // CAPTIONS_A_PHOTO:08}.jpg" for number in range(pairs)]
    for name in names[::CAPTIONS_A_PHOTO]:
        file.with_name(name).touch()
    captions = [f"A brown dog runs through the tall grass beside lake {n}" for n in range(pairs)]
    scores = np.random.default_rng(0).random(pairs).round(5)
    table = pa.table({"image": names, "caption": captions, "hard": scores})
    if file.suffix == ".parquet":
        pq.write_table(table, file)
    elif file.suffix == ".csv":
        table.to_pandas().to_csv(file, index=False)
    else:
        with file.open("w") as lines:
            for name, caption, score in zip(names, captions, scores.tolist(), strict=True):
                said = {"user": "<image>Describe this image.", "assistant": caption}
                turns = [{"role": role, "content": text} for role, text in said.items()]
                print(json.dumps({"messages": turns, "images": [name], "hard": score}), file=lines)


def main(pairs: str = "1000000", ending: str = "jsonl") -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(file := Path(folder, f"pairs.{ending}"), int(pairs))
        command = ["simicl", "order", file.name, "-o", f"out.{ending}", "--method", "column:hard"]
        started = time.perf_counter()
        subprocess.run([*command, "--epochs", "3"], cwd=folder, check=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{time.perf_counter() - started:.0f} s, {usage.ru_utime:.0f} CPU-seconds, "
            f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB"  # Linux counts in KiB
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
