"""Share one method's scored pairs out into buckets."""

from pipeline.curriculum.buckets import USES, CurriculumSettings
from pipeline.curriculum.plan import Curriculum
from pipeline.files import read_table
from pipeline.methods import METHODS

from .workspace import curriculum_folder, params, run, scores_file


def main(method: str) -> None:
    settings = params(CurriculumSettings, "curriculum")
    scores = read_table(scores_file(method))
    buckets = USES[METHODS[method].use](scores["difficulty"].to_numpy(), settings.L)
    curriculum = Curriculum(scores.assign(bucket=buckets), METHODS[method].pacing)
    curriculum.save(curriculum_folder(method))


if __name__ == "__main__":
    run(main)
