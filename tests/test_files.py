import pandas as pd
import pytest

from pipeline import files
from pipeline.errors import InputError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), files.atomic_path(path) as temporary:
        temporary.write_text("ha")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_captions_stay_text_in_a_table(tmp_path):
    frame = pd.DataFrame({"caption": ["NA", "007", "=2 dogs", "犬が走る", "null"]})
    files.write_table(tmp_path / "t.parquet", frame)
    assert files.read_table(tmp_path / "t.parquet")["caption"].tolist() == frame["caption"].tolist()


@pytest.mark.parametrize(
    ("write", "read", "content"),
    [
        (files.write_table, files.read_table, pd.DataFrame({"a": [1]})),
        (files.write_record, files.read_record, {"a": 1}),
    ],
)
def test_an_artefact_of_a_later_format_is_refused(tmp_path, monkeypatch, write, read, content):
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT_VERSION", 99)
        write(tmp_path / "artefact", content)
    with pytest.raises(InputError, match="artefact has format version 99"):
        read(tmp_path / "artefact")
