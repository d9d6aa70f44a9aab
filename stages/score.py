"""Score the training pairs with one method's scorer."""

import time
from pathlib import Path

from pipeline.compute import is_worker, rank, world_size
from pipeline.curriculum.mismatches import like_mismatched
from pipeline.datasets.table import PairTable
from pipeline.files import read_record, write_record, write_table
from pipeline.methods import METHODS
from pipeline.scoring.rematching import best_photos
from pipeline.scoring.scorers import Teacher, score_pairs
from pipeline.scoring.settings import ScoreSettings
from pipeline.scoring.similarity import mismatched_cosines

from .workers import run_workers
from .workspace import TRAINING, cost_file, params, run, scores_file, teacher_file


def main(method: str) -> None:
    started = time.perf_counter()
    training, settings = PairTable.load(TRAINING), params(ScoreSettings, "score")
    scorer, teacher = METHODS[method].scorer, None
    if is_worker():  # which only fills the store
        if len((own := training.share(rank(), world_size())).pairs):
            score_pairs(scorer, own, settings)
        return
    if settings.of(scorer).models():
        run_workers("score", method)
    if METHODS[method].teacher:
        record = read_record(teacher_file(method))
        teacher = Teacher(Path(record["model"]), Path(record["features"]))
    scores = score_pairs(scorer, training, settings, teacher)
    if METHODS[method].leaves_pairs_out:
        scores["mismatched"] = mismatched_cosines(training, settings.simi)
    if METHODS[method].use == "repair":
        doubted = like_mismatched(scores["score"].to_numpy(), scores["mismatched"].to_numpy())
        scores = scores.join(best_photos(training, doubted, settings.simi))
    write_table(scores_file(method), scores)
    write_record(cost_file(method), {"seconds": time.perf_counter() - started})


if __name__ == "__main__":
    run(main)
