"""Share one method's scored pairs out into buckets."""

from pipeline.curriculum.settings import CurriculumSettings
from pipeline.curriculum.uses import USES
from pipeline.files import read_table
from pipeline.methods import METHODS

from .workspace import curriculum_folder, params, run, scores_file


def main(method: str) -> None:
    settings = params(CurriculumSettings, "curriculum")
    curriculum = USES[METHODS[method].use](read_table(scores_file(method)), settings)
    curriculum.save(curriculum_folder(method))


if __name__ == "__main__":
    run(main)
