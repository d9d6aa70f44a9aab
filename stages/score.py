"""Score the training pairs with one method's scorer."""

import time
from pathlib import Path

import numpy as np

from pipeline.core.files import read_record, row_last, write_record, write_table
from pipeline.core.methods import METHODS
from pipeline.core.processes import is_worker, rank, world_size
from pipeline.core.progress import tell
from pipeline.curation.mismatch import like_mismatched, mismatched_cosines
from pipeline.curation.repair import best_photos
from pipeline.encoders.cached import CachedEncoder
from pipeline.pairs.table import PairTable
from pipeline.scoring.scorer import Teacher
from pipeline.scoring.scorers import ScoreSettings, score_pairs, scoring_notes

from .workspace import TRAINING, cost_file, params, run, run_workers, scores_file, teacher_file


def main(name: str) -> None:
    started, method, teacher = time.perf_counter(), METHODS[name], None
    training, settings = PairTable.load(TRAINING), params(ScoreSettings, "score").of(method.scorer)
    if is_worker():  # which only fills the store
        if len((own := training.share(rank(), world_size())).pairs):
            score_pairs(method.scorer, own, settings)
        return
    if settings.models():
        run_workers("score", name)
    if method.teacher:
        record = read_record(teacher_file(name))
        teacher = Teacher(Path(record["model"]), Path(record["features"]))
    scores = score_pairs(method.scorer, training, settings, teacher)
    if method.leaves_pairs_out:
        encoder = CachedEncoder(*settings.models())
        scores["mismatched"] = mismatched_cosines(training, encoder)
        wrong = like_mismatched(scores["score"].to_numpy(), scores["mismatched"].to_numpy())
        if method.strategy == "repair":
            scores = scores.join(best_photos(training, wrong, encoder))
        scores["action"] = np.where(wrong, "drop", "keep")
    for note in (notes := scoring_notes(method.scorer, training, settings)):
        tell(note)
    write_table(scores_file(name), row_last(scores))
    write_record(cost_file(name), {"seconds": time.perf_counter() - started, "notes": notes})


if __name__ == "__main__":
    run(main)
