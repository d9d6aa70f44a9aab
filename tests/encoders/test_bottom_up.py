import base64
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from simicl.core.errors import InputError
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.pairs.table import PairTable, Place

IMAGES = [f"val2014/COCO_val2014_{number:012}.jpg" for number in (42, 7, 1000)]
RNG = np.random.default_rng(0)
REGIONS = {n: RNG.random((count, 6), np.float32) for n, count in ((42, 10), (7, 100), (1000, 36))}


def row(name, regions):
    cells = (np.zeros((len(regions), 4), np.float32), regions)
    encoded = [base64.b64encode(cell.tobytes()).decode() for cell in cells]
    return "\t".join([str(name), "640", "480", str(len(regions)), *encoded]) + "\n"


ROWS = [row(name, regions) for name, regions in sorted(REGIONS.items())]


@pytest.fixture
def imported(tmp_path):
    table = PairTable(
        pd.DataFrame({"image": IMAGES * 2, "id": ["0", "1", "2"] * 2}), Place(tmp_path)
    )

    def run(source):
        settings = FeatureSettings(encoder="bottom-up", grid=4)
        extract_features(
            replace(table, place=Place(tmp_path, source)), settings, tmp_path / "features"
        )
        return ImageFeatures(tmp_path / "features")

    return run


def check(features):
    rows = features.rows_of(IMAGES[::-1])
    padded, mask = features.regions(rows), features.mask(rows)
    assert padded.shape == (3, 100, 6)
    for position, expected in enumerate(reversed(REGIONS.values())):
        np.testing.assert_allclose(padded[position][mask[position]], expected, atol=1e-3)
        np.testing.assert_allclose(features._pooled[rows[position]], expected.mean(0), atol=1e-3)
    assert features.regions(features.rows_of(IMAGES[:1])).shape == (1, 10, 6)


@pytest.mark.parametrize(
    "text",
    [
        "".join(ROWS),
        "\ufeff" + "".join(ROWS).replace("\n", "\r\n\r\n"),
        "image_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures\n" + "".join(ROWS).rstrip(),
        "".join([row(5, REGIONS[7]), *ROWS, ROWS[0]]),
    ],
)
def test_a_tsv_file(imported, tmp_path, text):
    (tmp_path / "features.tsv").write_bytes(text.encode())
    check(imported(tmp_path / "features.tsv"))


def test_a_folder_of_tsv_parts(imported, tmp_path):
    for number, text in enumerate(ROWS):
        (tmp_path / f"karpathy_train.tsv.{number}").write_text(text)
    check(imported(tmp_path))


@pytest.mark.parametrize("names", [[42, 7, 1000], [0, 1, 2], [image[8:-4] for image in IMAGES]])
def test_npz_files_under_each_usual_naming(imported, tmp_path, names):
    for name, regions in zip(names, REGIONS.values(), strict=True):
        np.savez_compressed(tmp_path / f"{name}.npz", feat=regions)
    check(imported(tmp_path))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("", r"(?s)no features for 1 photo.*000000001000.jpg"),
        (ROWS[2][:-50], "line 3: its features cannot be read"),
        (ROWS[2].replace("\t36\t", "\t35\t"), "line 3: its features cannot be read"),
        (ROWS[2].replace("\t", ","), "line 3: expected tabs"),
        (row(1000, REGIONS[42][:, :5].copy()), "line 3: its features are 5 wide, but .* are 6"),
        (row(1000, REGIONS[42] * np.nan), "line 3: a feature is not a number"),
    ],
)
def test_a_bad_row_is_named(imported, tmp_path, last, message):
    (tmp_path / "features.tsv").write_text(ROWS[0] + ROWS[1] + last)
    with pytest.raises(InputError, match=message):
        imported(tmp_path / "features.tsv")
    assert not list(tmp_path.glob("features/*"))


def test_a_bad_archive_is_named(imported, tmp_path):
    for name, regions in REGIONS.items():
        np.savez(tmp_path / f"{name}.npz", x=regions)
    with pytest.raises(InputError, match=r"42.npz: .* no array 'feat', only x"):
        imported(tmp_path)
    (tmp_path / "42.npz").write_text("cut short")
    with pytest.raises(InputError, match=r"42.npz: its features cannot be read"):
        imported(tmp_path)
