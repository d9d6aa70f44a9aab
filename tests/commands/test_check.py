import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from simicl.core.errors import InputError

CHECK = ("check", "captions.csv", "--images", "images")


def test_warnings_leave_the_status_0_and_captions_are_unchanged(simicl, add_rows):
    shutil.copy("images/photo00.jpg", "images/copy.jpg")
    Image.new("CMYK", (9, 9)).save("images/unlisted.jpg")
    add_rows("copy.jpg, 犬が野原を走る ", "photo03.jpg,Photo 3", 'photo04.jpg,"Two\r\n  lines"')
    result = simicl(*CHECK, "-o", "pairs.parquet")
    assert result.exit_code == 0
    for text in (
        "Read 63 pairs with 21 photos",
        "duplicate photos:\n  photo00.jpg",
        "photo03.jpg (captions.csv, line 63) repeats captions.csv, line 13",
        "no caption:\n  unlisted.jpg",
        "1 caption(s) have text without spaces",
    ):
        assert text in result.stdout
    captions = pd.read_parquet("pairs.parquet")["caption"].tolist()
    assert captions[-3:] == ["犬が野原を走る", "Photo 3", "Two\r\n  lines"]


def test_every_error_is_listed_at_once_and_skipping_is_counted(simicl, add_rows, flickr):
    for number in range(25):
        (flickr / f"images/bad{number}.jpg").write_text("broken")
    add_rows("absent.jpg,Gone", "photo00.jpg,", *(f"bad{number}.jpg,Bad" for number in range(25)))
    result = simicl(*CHECK)
    assert result.exit_code == 1
    assert "absent.jpg (captions.csv, line 62)" in result.stdout
    assert "empty caption(s):\n  photo00.jpg (captions.csv, line 63)" in result.stdout
    assert result.stdout.count("not a picture") == 25

    result = simicl(*CHECK, "--skip-broken", "-o", "pairs.parquet")
    assert result.exit_code == 0 and "Skipped 27 pair(s)" in result.stdout
    assert len(pd.read_parquet("pairs.parquet")) == 60


def test_a_photo_in_two_splits_is_an_error_and_too_few_pairs_a_warning(simicl, flickr):
    rows = "image,caption,split\nphoto00.jpg,A,train\nphoto00.jpg,B,test\n"
    (flickr / "captions.csv").write_text(rows)
    result = simicl(*CHECK, "--skip-broken")
    assert result.exit_code == 1 and "line 3: photo00.jpg is in two splits" in result.stdout
    (flickr / "captions.csv").write_text(rows.replace("test", "train"))
    result = simicl(*CHECK)
    assert result.exit_code == 0 and "too few pairs to split" in result.stdout


def test_an_output_never_replaces_the_input(simicl):
    simicl(*CHECK, "-o", "pairs.parquet")
    with pytest.raises(InputError, match="an input or another output"):
        simicl("check", "pairs.parquet", "--images", "images", "-o", "pairs.parquet")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], {"torch", "pandas", "pydantic"}), (CHECK, {"torch", "transformers"})],
)
def test_help_and_check_import_nothing_slow(simicl, pytestconfig, words, unwanted):
    program = (
        f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r})\n"
        "from simicl.commands.main import app\n"
        f"app({list(words)!r}, standalone_mode=False); print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "typer" in imported and not unwanted & imported


def test_a_columns_name_cannot_send_codes_to_the_terminal(simicl, flickr):
    (flickr / "captions.csv").write_text("image,\x1b]0;owned\x07\x1b[2J\nphoto00.jpg,A\n")
    command = [Path(sys.executable).with_name("simicl"), *CHECK]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "no caption column" in result.stderr and "owned" in result.stderr
    assert "\x1b" not in result.stderr and "\x07" not in result.stderr
