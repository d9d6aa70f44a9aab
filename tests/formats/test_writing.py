"""Each format comes back as it was, but for the revisions."""

import json
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simicl.formats.reading import read_document
from simicl.formats.records import Hints, queue_of
from tests.formats.test_as_people_save_them import FILES
from tests.formats.test_reading import BY_PHOTO, PAIRS, SAMPLES

TEXTS = {name: c if isinstance(c, str) else json.dumps(c) for name, c in (SAMPLES | FILES).items()}
del TEXTS["no-extension.txt"]  # which needs the photos
captions = st.sampled_from(["A dog", "=1+1;=2", '"Go", it says; a | b', "犬"])
revisions = st.dictionaries(st.integers(0, 4), st.lists(captions, max_size=2))


def rewritten(source, output, revised):
    read_document(source, Hints()).write(output, queue_of(revised))
    return output


def pairs_in(path):
    return [record[:2] for record in read_document(path, Hints()).records]


def check_round_trip(source, output, revised):
    before = enumerate(pairs_in(source))
    expected = [(image, text) for row, (image, old) in before for text in revised.get(row, [old])]
    if expected:
        assert sorted(pairs_in(rewritten(source, output, revised))) == sorted(expected)


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=25)
@given(revisions)
def test_a_file_holds_just_the_revised_pairs_and_is_the_same_without_any(name, revised):
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, name)).write_bytes(TEXTS[name].encode())
        output = Path(folder, "out", name)
        assert rewritten(source, output, {}).read_bytes() == source.read_bytes()
        check_round_trip(source, output, revised)


def test_other_cells_keep_their_very_characters(tmp_path):
    lines = ["\ufeffMy list;;;", "id;File Name;Text;licence", '007;"a.jpg";One; "CC; BY"', ";;;"]
    lines += ['1.50;b.jpg;"Two\nlines";=A1', '3;c.jpg;Three;""']
    (source := tmp_path / "a.csv").write_bytes("\r\n".join(lines).encode())
    output = rewritten(source, tmp_path / "b.csv", {0: ["New; one"], 1: [], 2: ["-1", "Four"]})
    expected = [
        *lines[:2],
        '007;"a.jpg";"New; one"; "CC; BY"',
        ";;;",
        '3;c.jpg;\'-1;""',
        '3;c.jpg;Four;""',
    ]
    assert output.read_bytes().decode() == "\r\n".join(expected)


@settings(max_examples=15)
@given(revisions, st.booleans())
def test_parquet_keeps_its_schema_and_other_columns(revised, as_lists):
    rows = BY_PHOTO.items() if as_lists else PAIRS
    frame = pd.DataFrame(rows, columns=["image", "caption"]).assign(blob=b"\0", day=pd.Timestamp(0))
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "a.parquet"), Path(folder, "b.parquet")
        frame.astype(
            {"image": "category"} | ({} if as_lists else {"caption": "category"})
        ).to_parquet(source)
        check_round_trip(source, output, revised)
        rewritten(source, output, revised)
        assert pq.read_schema(output).equals(pq.read_schema(source), check_metadata=True)
        assert set(pd.read_parquet(output)["blob"]) <= {b"\0"}


def test_cocos_and_karpathys_bookkeeping_follows(tmp_path):
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 9} for n in range(3)]
    notes = [{"id": 10 + n, "image_id": n, "caption": "Old"} for n in range(2)]
    (source := tmp_path / "a.json").write_text(
        json.dumps({"info": 1, "images": images, "annotations": notes})
    )
    written = json.loads(rewritten(source, tmp_path / "b.json", {0: [], 1: ["A", "B"]}).read_text())
    assert (written["info"], written["images"]) == (1, images[1:])
    assert [(row["id"], row["caption"]) for row in written["annotations"]] == [(11, "A"), (12, "B")]

    sentences = [{"raw": "Old", "tokens": ["old"], "sentid": n} for n in range(2)]
    photo = {"filename": "a.jpg", "split": "restval", "sentids": [0, 1], "sentences": sentences}
    source.write_text(json.dumps({"images": [photo]}))
    (written,) = json.loads(
        rewritten(source, tmp_path / "b.json", {0: [], 1: ["A cat."]}).read_text()
    )["images"]
    assert (written["split"], written["sentids"]) == ("restval", [1])
    assert written["sentences"] == [{"raw": "A cat.", "tokens": ["a", "cat"], "sentid": 1}]


@pytest.mark.parametrize("metadata", [False, True])
def test_a_folder_is_copied_without_the_photos_that_lost_their_captions(tmp_path, metadata):
    files = {"train/a.jpg": "A", "train/b.jpg": "B", "test/c.jpg": "C", "README.md": "Mine"}
    if metadata:
        files["test/metadata.csv"] = "file_name,text\nc.jpg,Three\n"
        files["train/metadata.csv"] = "file_name,text\na.jpg,One\na.jpg,Two\nb.jpg,Gone\n"
    else:
        files |= {"test/c.txt": "Three", "train/a.txt": "One\r\nTwo\r\n", "train/b.txt": "Gone"}
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(text.encode())
    output = rewritten(tmp_path / "in", tmp_path / "out", {1: ["New"], 3: []})
    copied = {
        f.relative_to(output).as_posix(): f.read_bytes().decode() for f in output.rglob("*.*")
    }
    assert copied == {
        name: text.replace("One", "New").replace("b.jpg,Gone\n", "")
        for name, text in files.items()
        if "/b." not in name
    }
