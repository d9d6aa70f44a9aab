"""Score the training pairs with one method's scorer."""

import time
from pathlib import Path

from pipeline.core.files import read_record, row_last, write_record, write_table
from pipeline.core.methods import METHODS
from pipeline.core.processes import is_worker, rank, world_size
from pipeline.core.progress import tell
from pipeline.encoders.cached import GRIDS_WANTED
from pipeline.pairs.table import PairTable
from pipeline.scoring.scorer import Teacher
from pipeline.scoring.scorers import ScoreSettings, score_pairs, scoring_notes

from .workspace import TRAINING, cost_file, params, run, run_workers, scores_file, teacher_file


def main(name: str) -> None:
    GRIDS_WANTED.add(params(str, "features", "encoder"))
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
    notes = scoring_notes(method.scorer, training, settings)
    if method.leaves_pairs_out:
        from pipeline.curation.repair import with_findings  # SciPy, which the others need not load

        (encoder,) = settings.models()
        scores, of_findings = with_findings(scores, training, encoder, method.strategy == "repair")
        notes += of_findings
    for note in notes:
        tell(note)
    write_table(scores_file(name), row_last(scores))
    write_record(cost_file(name), {"seconds": time.perf_counter() - started, "notes": notes})


if __name__ == "__main__":
    run(main)
