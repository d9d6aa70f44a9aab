"""Score the training pairs with one method's scorer."""

from pathlib import Path

from pipeline.datasets.table import PairTable
from pipeline.files import read_record, write_table
from pipeline.methods import METHODS
from pipeline.scoring.scorers import Teacher, score_pairs
from pipeline.scoring.settings import ScoreSettings

from .workspace import PREPARED, params, run, scores_file, teacher_file


def main(method: str) -> None:
    training = PairTable.load(PREPARED).only("train")
    teacher = None
    if METHODS[method].teacher:
        record = read_record(teacher_file(method))
        teacher = Teacher(Path(record["model"]), Path(record["features"]))
    scores = score_pairs(METHODS[method].scorer, training, params(ScoreSettings, "score"), teacher)
    write_table(scores_file(method), scores)


if __name__ == "__main__":
    run(main)
