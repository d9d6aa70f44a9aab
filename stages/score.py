"""Score the training pairs with one method's scorer."""

from pipeline.datasets.table import PairTable
from pipeline.files import write_table
from pipeline.methods import METHODS
from pipeline.scoring.scorers import score_pairs
from pipeline.scoring.settings import ScoreSettings

from .workspace import PREPARED, params, run, scores_file


def main(method: str) -> None:
    training = PairTable.load(PREPARED).only("train")
    scores = score_pairs(METHODS[method].scorer, training, params(ScoreSettings, "score"))
    write_table(scores_file(method), scores)


if __name__ == "__main__":
    run(main)
