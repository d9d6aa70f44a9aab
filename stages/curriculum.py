"""Share one method's scored pairs out into buckets."""

from pipeline.core.files import read_table
from pipeline.core.methods import METHODS
from pipeline.curriculum.strategies import STRATEGIES, CurriculumSettings

from .workspace import curriculum_folder, params, run, scores_file


def main(method: str) -> None:
    settings = params(CurriculumSettings, "curriculum")
    curriculum = STRATEGIES[METHODS[method].strategy](read_table(scores_file(method)), settings)
    curriculum.save(curriculum_folder(method))


if __name__ == "__main__":
    run(main)
