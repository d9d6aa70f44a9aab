"""Peak memory and time of MC dropout in one gallery of COCO's test size, on generated data.

python -m benchmarks.mc_dropout
"""

import resource
import sys
import time

import numpy as np
import typer

from simicl.core.hardware import keep_freed_memory, make_repeatable
from simicl.retrieval.collection import DIRECTIONS, Collection
from simicl.retrieval.hyperparameters import PAPER_TEMPERATURE, VseSettings
from simicl.retrieval.mc_dropout import sampled_queries
from simicl.retrieval.training import new_retriever

CAPTIONS_PER_PHOTO = 5


def main(photos: int = 5000, samples: int = 50, joint_width: int = 512) -> None:
    keep_freed_memory()
    make_repeatable(0)
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(photos), CAPTIONS_PER_PHOTO)
    captions = [" ".join(map(str, words)) for words in rng.integers(0, 9000, (len(owners), 11))]
    vectors = rng.standard_normal((photos, 768), dtype=np.float32)
    gallery = Collection([f"{number}.jpg" for number in range(photos)], vectors, captions, owners)
    retriever = new_retriever(gallery, VseSettings(joint_width=joint_width), {})

    started = time.perf_counter()
    temperatures = dict.fromkeys(DIRECTIONS, (PAPER_TEMPERATURE, 0.03))  # as on the test split
    sampled_queries(retriever, gallery, temperatures, [samples])
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"{photos} photos, {len(captions)} captions, M = {samples}")
    print(f"{seconds:.0f} s, and a peak of {peak / 1e9:.2f} GB for the whole process")


if __name__ == "__main__":
    typer.run(main)
