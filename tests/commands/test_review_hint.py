import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.shard_data import write_shards
from simicl.formats.own_data import CaptionFile
from simicl.pairs.source import prepare_pairs
from simicl.report.gallery import review_command, study_review_command


@pytest.mark.parametrize("of_a_study", [False, True])
@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_pages_hint_works_as_typed(simicl, tiny_siglip, of_a_study, is_sharded):
    file, images = Path(shutil.copy("captions.csv", "my $ file's.csv")), Path("images")
    if is_sharded:
        rows = pd.read_csv(file).to_numpy()
        file = images = Path("shards")
        write_shards(file, [(Path("images", name).read_bytes(), text) for name, text in rows], 30)
    command = review_command(file, images=not is_sharded and images, model=tiny_siglip)
    if of_a_study:
        entry = {"layout": "captions", "root": str(images), "file": str(file.resolve())}
        Path("params.yaml").write_text(json.dumps({"datasets": {"own": entry}}))
        prepare_pairs(CaptionFile(**entry).read("own", Path())).save(Path("data/training"))
        command = study_review_command(Path("data/training"), str(tiny_siglip))
        assert is_sharded or "data/training/pairs.parquet" in command
    program, *words = shlex.split(command)
    result = simicl(*words)
    assert program == "simicl" and "Read 60 pairs" in result.stdout
    assert "missing" not in result.stdout and Path("review.html").is_file()
