"""Workbooks, several views of one report, and files whose fault must be named."""

import base64
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from simicl.commands.options import check_copy
from simicl.core.errors import InputError
from simicl.formats.own_data import read_own_data
from simicl.formats.reading import read_document
from simicl.formats.records import SEVERAL_PHOTOS, Hints, queue_of

CAPTIONS = ['A dog, "Rex"; wet', "Two\nlines", "- a dash", "Né"]


@pytest.fixture(autouse=True)
def _among_photos(flickr, monkeypatch):
    monkeypatch.chdir(flickr / "images")


def read(file, **hints):
    return read_own_data(Path(file), Path(), Hints(**hints))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return Path("a.xlsx")


ROWS = [[f"photo{n:02}.jpg", text, n / 4] for n, text in enumerate(CAPTIONS)]
TABLE = [["My captions"], [], ["Image", "Caption", "q"], *ROWS]


def test_a_workbook_is_read_and_written_as_csv():
    document = read(file := workbook(Notes=[["Made in May"]], Pairs=TABLE)).document
    assert [record.caption for record in document.records] == CAPTIONS
    assert document.records[2].origin == "a.xlsx, line 6" and "'Pairs'" in document.notes[0]
    with pytest.raises(InputError, match=r"Name b\.csv instead"):
        check_copy(file, Path("b.xlsx"), False, [])
    check_copy(file, Path("b.csv"), False, [])
    document.write(Path("b.csv"), queue_of({0: (), 3: ["New"]}))
    written = read("b.csv").document
    assert [record.caption for record in written.records] == [*CAPTIONS[1:3], "New"]
    assert written.other_cells([2]) == {2: {"q": "0.75"}}


def test_a_workbook_s_fault_is_named():
    with pytest.raises(InputError, match=r"several sheets of pairs \(A, B\)"):
        read(workbook(A=TABLE, B=TABLE))
    with pytest.raises(InputError, match="no caption column"):
        read(workbook(A=[["image", "words"], ["photo00.jpg", "A dog"]]))
    Path("a.xlsx").write_bytes(Path("a.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read("a.xlsx")


def test_views_share_their_report_their_split_and_their_fate():
    views = [[f"photo{n:02}.jpg", f"photo{n + 1:02}.jpg"] for n in range(0, 20, 2)]
    rows = [{"images": own, "report": f"Report {n}"} for n, own in enumerate(views)]
    Path("a.json").write_text(json.dumps(rows))
    data = read("a.json")
    pairs = data.usable.pairs
    assert [p[:2] for p in pairs] == [(p, row["report"]) for row in rows for p in row["images"]]
    assert [p.split for p in pairs[::2]] == [p.split for p in pairs[1::2]]
    assert len({p.group for p in pairs}) == 10
    data.document.write(Path("b.json"), queue_of({0: (), 2: (), 3: (), 5: ["New"]}))
    expected = [rows[0], rows[2] | {"report": "New"}, *rows[3:]]
    assert json.loads(Path("b.json").read_text()) == expected

    Path("a.json").write_text(json.dumps([{"images": views[0], "prompt": "Make it blue"}]))
    assert read("a.json").unusable == {0: SEVERAL_PHOTOS}


def test_another_key_of_coco_s_annotations_is_read_and_edited():
    annotation = {"image_id": 1, "caption": "Ein Hund", "English": "A dog"}
    content = {"images": [{"id": 1, "file_name": "photo00.jpg"}], "annotations": [annotation]}
    Path("a.json").write_text(json.dumps(content))
    document = read("a.json", caption_column="english").document
    assert document.records[0].caption == "A dog"
    document.write(Path("b.json"), queue_of({0: ["A cat"]}))
    written = json.loads(Path("b.json").read_text())["annotations"]
    assert written == [annotation | {"English": "A cat"}]
    with pytest.raises(InputError, match=r"no key 'french'.*caption, English"):
        read("a.json", caption_column="french")


@pytest.mark.parametrize("name", ["scans/a.dcm", "scans/IM0001"])
def test_dicom_is_named_with_a_way_to_convert_it(name):
    Path("scans").mkdir()
    Path(name).write_bytes(bytes(128) + b"DICM" + bytes(200))
    Path("a.csv").write_text(f"image,caption\n{Path(name).name},A lung\n")
    with pytest.raises(InputError, match=r"DICOM.*dcmj2pnm"):
        read_own_data(Path("a.csv"), Path("scans"), Hints()).prepare(skip_broken=False)


@pytest.mark.parametrize("folder", [".", "bare"])
@pytest.mark.parametrize("header", ["", "index\timage\tcaption\n"])
def test_base64_in_a_table_is_named(folder, header):
    Path(folder).mkdir(exist_ok=True)
    picture = base64.b64encode(Path("photo00.jpg").read_bytes()).decode()
    (file := Path(folder, "a.tsv")).write_text(f"{header}1\t{picture}\tA dog\n")
    with pytest.raises(InputError, match="as base64"):
        read_own_data(file, Path(folder), Hints())
    if header:  # the way out that it names
        table = pd.read_csv(file, sep="\t")
        table.to_json(file := file.with_suffix(".jsonl"), orient="records", lines=True)
        assert len(read_own_data(file, Path(folder), Hints()).prepare(False).pairs) == 1


def test_captions_that_name_text_files_are_refused():
    Path("a.csv").write_text("image,text\nphoto00.jpg,reports/0.TXT\n")
    with pytest.raises(InputError, match="line 2: the captions are names of text files"):
        read_document(Path("a.csv"), Hints())
