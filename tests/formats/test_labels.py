"""Splits and groups are read alike in every format."""

import io
import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from simicl.core.errors import InputError
from simicl.formats.own_data import read_own_data
from simicl.formats.reading import read_document
from simicl.formats.records import Hints

SPLITS = ["train"] * 20 + ["val"] * 2 + ["test"] * 2
PATIENTS = [f"p{n // 3}" for n in range(24)]


def picture():
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "png")
    return file.getvalue()


def as_tar(rows, path):
    with tarfile.open(path, "w") as tar:
        for n, row in enumerate(rows):
            for ending, content in (("png", picture()), ("json", json.dumps(row).encode())):
                (header := tarfile.TarInfo(f"{n}.{ending}")).size = len(content)
                tar.addfile(header, io.BytesIO(content))


def as_coco(rows, path):
    others = [{k: v for k, v in row.items() if k not in ("image", "caption")} for row in rows]
    images = [{"id": n, "file_name": rows[n]["image"], **own} for n, own in enumerate(others)]
    annotations = [{"image_id": n, "caption": row["caption"]} for n, row in enumerate(rows)]
    path.write_text(json.dumps({"images": images, "annotations": annotations}))


def as_keys(rows, path):
    path.write_text(json.dumps({"version": 1, "images": {row.pop("image"): row for row in rows}}))


def as_sidecars(rows, path):
    for row in rows:
        (path / row.pop("image")).with_suffix(".json").write_text(json.dumps(row))


WRITERS = {
    "a.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path, index=False),
    "a.jsonl": lambda rows, path: path.write_text("\n".join(map(json.dumps, rows))),
    "a.parquet": lambda rows, path: pd.DataFrame(rows).to_parquet(path),
    "coco.json": as_coco,
    "keys.json": as_keys,
    "a.tar": as_tar,
    ".": as_sidecars,
}


@pytest.fixture
def read(tmp_path):
    def read(file="a.csv", asked=None, names=None, **columns):
        names = names or [f"{n}.png" for n in range(len(next(iter(columns.values()))))]
        rows = [
            {"image": name, "caption": f"text {n}", **{k: own[n] for k, own in columns.items()}}
            for n, name in enumerate(names)
        ]
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        WRITERS[file](rows, tmp_path / file)
        return read_own_data(tmp_path / file, tmp_path, Hints(group_column=asked))

    return read


def of_pairs(data, field):
    pairs = sorted(data.usable.pairs, key=lambda pair: int(pair.caption.split()[1]))
    return [getattr(pair, field).removeprefix("group ") for pair in pairs]


def said(data):
    return " ".join(data.usable.notes)


@pytest.mark.parametrize("file", WRITERS)
def test_every_format_gives_splits_groups_and_other_columns(read, file):
    patients = [f"p{n // 2}" for n in range(24)]
    data = read(file, Partition=SPLITS, PatientID=patients, kind=["CT"] * 24)
    assert (of_pairs(data, "given"), of_pairs(data, "group")) == (SPLITS, patients)
    assert "'PatientID'" in said(data) and "--group-column" in said(data)
    assert data.document.other_cells([0])[0]["kind"] == "CT"


@pytest.mark.parametrize(
    "columns",
    [
        {"set": ["Training"] * 20 + ["validate"] * 2 + ["test_set"] * 2},
        {"group": ["train2017"] * 20 + ["val2017"] * 2 + ["test2017"] * 2},
        {f"is_{own}": [int(split == own) for split in SPLITS] for own in ("train", "val", "test")},
        {own: ["x" * (split == own) for split in SPLITS] for own in ("val", "test")},
        {own: [split == own for split in SPLITS] for own in ("train", "val")},
    ],
    ids=lambda columns: "-".join(columns),
)
def test_splits_under_other_names(read, columns):
    data = read(**columns)
    assert of_pairs(data, "given") == SPLITS and not any(of_pairs(data, "group"))


@pytest.mark.parametrize(
    "columns",
    [
        {"set": ["Star Wars", "Technic", "City", "Duplo", "Ideas", "test"] * 4},
        {"valid": [True, False, False] * 8},
        {"is_valid": [True, True, False] * 8},
        {"test": ["blood", "urine"] * 12},
        {"type": ["test"] * 24},
    ],
    ids=lambda columns: "-".join(columns),
)
def test_columns_that_only_look_like_splits(read, columns):
    data = read(**columns)
    assert not any(of_pairs(data, "given")) and not data.conflicts and not said(data)


def test_numbered_partitions_are_named_and_two_flags_conflict(read):
    assert "'partition' gives no splits" in said(read(partition=[0, 1, 2]))
    assert "it says 'Prüfung'" in said(read(set=["Training", "Prüfung"]))
    assert "'test and train'" in read(train=[1, 1, 0], test=[0, 1, 1]).conflicts[0]


def test_the_coarsest_group_is_taken_unless_told_otherwise(read):
    columns = {"study_id": [n // 2 for n in range(36)], "subject_id": [n // 6 for n in range(36)]}
    assert len(set(of_pairs(read(**columns), "group"))) == 6
    assert len(set(of_pairs(read(asked="Study ID", **columns), "group"))) == 18
    assert not any(of_pairs(data := read(asked="none", **columns), "group")) and not said(data)
    with pytest.raises(InputError, match=r"'patient'.*study_id, subject_id"):
        read(asked="patient", **columns)


def test_one_id_in_several_spellings_and_photos_without_any(read):
    ids = [own for n in range(7, 15) for own in (f"{n}", f"{n}.0", f"00{n}")] + ["", "NaN", "n/a"]
    data = read(video=ids)
    assert of_pairs(data, "group") == [f"{n}" for n in range(7, 15) for _ in range(3)] + [""] * 3
    assert "3 photo(s), such as 24.png, have no group" in said(data)


@pytest.mark.parametrize(
    ("columns", "is_told"),
    [
        ({"group": ["cat", "dog", "cow", "hen", "eel", "fox"] * 10}, False),
        ({"subject": list("abcdefghijkl") * 2}, False),
        ({"patient": range(24)}, False),
        ({"patient": [1, 2, 3] * 8}, True),
        ({"group": [*range(6)] * 10}, True),
    ],
)
def test_classes_and_single_photos_are_no_groups(read, columns, is_told):
    data = read(**columns)
    assert not any(of_pairs(data, "group")) and ("--group-column" in said(data)) == is_told


def test_the_files_splits_win_over_a_guessed_group_only(read):
    data = read(split=SPLITS, patient=PATIENTS)
    assert of_pairs(data, "split") == SPLITS and not data.conflicts
    assert "cut through 2 group(s)" in said(data)
    assert read(asked="patient", split=SPLITS, patient=PATIENTS).conflicts


def test_a_column_of_the_captions_groups_no_photos(read):
    data = read(names=[f"{n // 2}.png" for n in range(48)], person=[f"w{n % 7}" for n in range(48)])
    assert not any(of_pairs(data, "group")) and not data.conflicts


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [
        ("video{}_frame{}.jpg", 8),
        ("Patient-{}/{}.jpg", 8),
        ("xQz{}k/frame_{}.jpg", 8),
        ("Groove_Billed_Ani_000{}_167{}.jpg", 0),
        ("102245433{}_6af2c1449{}.jpg", 0),
        ("COCO_val2014_0000000{}{}.jpg", 0),
        ("showcase{}_{}.jpg", 0),
    ],
)
def test_groups_in_the_photos_names(read, pattern, groups):
    data = read(names=[pattern.format(n // 3, n % 3) for n in range(24)])
    assert len(set(of_pairs(data, "group")) - {""}) == groups
    assert bool(said(data)) == bool(groups)


def test_lists_by_split_are_read_and_written_back_in_place(tmp_path):
    lists = {
        key: [{"image": f"{key}{n}.png", "caption": f"{n}"} for n in range(2)]
        for key in ("train", "dev")
    }
    (file := Path(tmp_path, "a.json")).write_text(json.dumps({"info": 1, **lists}))
    document = read_document(file, Hints())
    assert [record.split for record in document.records] == ["train", "train", "val", "val"]
    document.write(tmp_path / "b.json", iter([[], None, None, ["new"]]))
    lists["dev"][1]["caption"] = "new"
    expected = {"info": 1, "train": lists["train"][1:], "dev": lists["dev"]}
    assert json.loads((tmp_path / "b.json").read_text()) == expected
