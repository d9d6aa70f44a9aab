import shlex
import shutil
from pathlib import Path

import pytest

from pipeline.formats.own_data import read_own_data
from pipeline.formats.records import Hints
from pipeline.pairs.table import PAIRS_FILE
from pipeline.report.gallery import review_command


@pytest.mark.parametrize("of_a_study", [False, True])
def test_a_pages_hint_works_as_typed(simicl, tiny_siglip, of_a_study):
    if of_a_study:
        table = read_own_data(Path("captions.csv"), Path("images"), Hints()).prepare(False)
        table.save(Path("data/training"))
        command = review_command(Path("data/training", PAIRS_FILE), model=tiny_siglip)
    else:
        file = Path(shutil.copy("captions.csv", "my $ file's.csv"))
        command = review_command(file, images="images", model=tiny_siglip, image_column=None)
    program, *words = shlex.split(command)
    assert program == "simicl" and simicl(*words).exit_code == 0
    assert Path("review.html").is_file()
