import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from simicl.core import files
from simicl.core.errors import InputError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), files.atomic_file(path) as file:
        file.write(b"ha")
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


def test_a_write_removes_what_a_killed_one_left_and_spares_a_running_one(tmp_path):
    abandoned = tmp_path / f".old.{'a' * 32}.partial"
    with files.atomic_file(tmp_path / "running") as running:
        abandoned.touch()
        (tmp_path / ".download.partial").touch()
        files.remove_abandoned_writes.cache_clear()
        files.write_text(tmp_path / "new", "")
        assert Path(running.name).exists()
    assert {file.name for file in tmp_path.iterdir()} == {"running", "new", ".download.partial"}


def test_the_locked_descriptor_is_the_one_that_is_written(tmp_path, monkeypatch):
    locked = []
    monkeypatch.setattr(fcntl, "flock", lambda file, how: locked.append(file))
    with files.atomic_file(tmp_path / "a") as file:
        assert locked == [file]


def test_of_two_runs_into_one_folder_one_is_whole_and_the_other_refused(tmp_path):
    with (
        pytest.raises(InputError, match="another run"),
        files.atomic_folder(tmp_path / "o") as slow,
    ):
        (slow / "slow").touch()
        files.remove_abandoned_writes.cache_clear()
        with files.atomic_folder(tmp_path / "o") as quick:
            (quick / "quick").touch()
        assert os.listdir(slow) == ["slow"]  # noqa: PTH208
    assert [path.name for path in tmp_path.rglob("*")] == ["o", "quick"]


def test_the_folder_of_a_killed_run_goes_with_the_next_write_beside_it(tmp_path):
    killed = f"""
import os, pathlib
from simicl.core.files import atomic_folder
with atomic_folder(pathlib.Path({str(tmp_path / "out")!r})) as folder:
    (folder / "photos").mkdir(mode=0o500)
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert list(tmp_path.iterdir())
    files.write_text(tmp_path / "other", "")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_a_file_is_hashed_again_only_when_it_has_changed(tmp_path):
    photo, hashed, digest = tmp_path / "photo", [], files.file_digest

    def counted(path):
        hashed.append(path)
        return digest(path)

    def in_a_new_run():
        (found,) = (cache := files.DigestCache(tmp_path / "digests.json", counted)).of([photo])
        cache.save()
        return found

    photo.write_text("a")
    assert in_a_new_run() == in_a_new_run() == digest(photo) and len(hashed) == 1
    photo.write_text("ab")
    assert in_a_new_run() == digest(photo)
