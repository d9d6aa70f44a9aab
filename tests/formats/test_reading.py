import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.formats import records
from simicl.formats.export import SUFFIXES, export_table
from simicl.formats.reading import read_document
from simicl.formats.records import Hints, check_record

PAIRS = [
    ("a.jpg", "NA"),
    ("a.jpg", "007"),
    ("b.jpg", "=2 dogs"),
    ("b.jpg", "犬が走る"),
    ("c.jpg", '"Stop", it says; then | go'),
]
BY_PHOTO = {image: [caption for i, caption in PAIRS if i == image] for image, _ in PAIRS}


def delimited(header=("image", "caption"), rows=PAIRS, **options):
    csv.writer(text := io.StringIO(), **options).writerows([header, *rows] if header else rows)
    return text.getvalue()


def json_lines(rows):
    return "\n".join(map(json.dumps, rows))


@pytest.fixture
def read(tmp_path):
    def run(name, text=None, **columns):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        hints = Hints(**{f"{role}_column": column for role, column in columns.items()})
        found = read_document(tmp_path / name, hints).records
        for record in found:
            check_record(record)
        return [record[:2] for record in found]

    return run


SAMPLES = {
    "plain.csv": delimited(),
    "excel.CSV": "\ufeffsep=;\r\nMy photos;;\r\n;;\r\n" + delimited(delimiter=";") + ";;\r\n\r\n",
    "titled.csv": "Captions, second draft\n\n" + delimited((" File Name", "TEXT ")),
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "headless.csv": delimited(None),
    "joined.csv": delimited(rows=PAIRS[:2]) + delimited(rows=PAIRS[2:]),
    "indexed.csv": pd.DataFrame(PAIRS, columns=["image_path", "Description"]).to_csv(),
    "wide.csv": delimited(
        ["photo", "caption 1", "caption_2"], [[i, *c] for i, c in BY_PHOTO.items()]
    ),
    "captions.txt": delimited(),
    "quoted.tsv": delimited(delimiter="\t"),
    "raw.tsv": "caption\timage\n" + "".join(f"{c}\t{i}\n" for i, c in PAIRS),
    "results.token": "Title\n" + "".join(f"{i}#{n}\t{c}\r\n" for n, (i, c) in enumerate(PAIRS)),
    "token.txt": "".join(f"{i}#{n}\t{c}\n" for n, (i, c) in enumerate(PAIRS)),
    "metadata.jsonl": "\ufeff" + json_lines({"file_name": i, "text": c} for i, c in PAIRS) + "\n\n",
    "blip.json": json.dumps([{"image": i, "caption": c, "image_id": 7} for i, c in PAIRS]),
    "lavis.json": json.dumps([{"Image": i, "Caption": c} for i, c in BY_PHOTO.items()]),
    "coco.json": json.dumps(
        {
            "images": [{"id": ord(i[0]), "file_name": i} for i in BY_PHOTO],
            "annotations": [{"image_id": ord(i[0]), "caption": f" {c}\n"} for i, c in PAIRS],
        }
    ),
    "karpathy.json": json.dumps(
        {
            "images": [
                {"filename": i, "split": "restval", "sentences": [{"raw": c} for c in own]}
                for i, own in BY_PHOTO.items()
            ]
        }
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_kind_of_file_gives_the_same_pairs(read, name):
    assert read(name, SAMPLES[name]) == PAIRS


def test_parquet_with_hugging_faces_image_column_and_lists(read, tmp_path):
    rows = [{"image": {"bytes": b"..", "path": i}, "captions": c} for i, c in BY_PHOTO.items()]
    pd.DataFrame(rows).to_parquet(tmp_path / "pairs.parquet")
    assert read("pairs.parquet") == PAIRS


def test_a_folder_gives_its_txt_files_or_else_its_metadata(read, tmp_path):
    for name, (image, captions) in zip(
        ["a.txt", "B.TXT", "c.jpg.txt"], BY_PHOTO.items(), strict=True
    ):
        (tmp_path / image).touch()
        (tmp_path / name).write_bytes(("\ufeff" + "\r\n\r\n".join(captions)).encode())
    (tmp_path / "README.txt").write_text("No caption")
    assert read(".") == PAIRS
    (tmp_path / "metadata.csv").write_text("file_name,text\na.jpg,Another\n")
    assert read(".") == [("a.jpg", "Another")]


def test_kaggles_flickr_files(shared):
    def read(name):
        return read_document(shared / name, Hints()).records

    *whole, broken = read("formats/results.sample.csv")
    assert [r[:2] for r in whole] == [
        r[:2] for r in read("formats/results_20130124.head.token")[:3]
    ]
    assert (broken.image, broken.caption[:6]) == ("2199200615.jpg", "A dog ")
    kaggle, official = (
        {r[:2] for r in read(f"flickr8k/{n}")} for n in ("captions.txt", "Flickr8k.token.txt")
    )
    assert {image for image, _ in kaggle ^ official} == {"2258277193_586949ec62.jpg.1"}


def test_options_name_unusual_columns(read):
    text = "Sommer, 2024\n" + delimited(("Bild", "Beschreibung"), delimiter=";")
    assert read("de.csv", text, image="bild", caption="Beschreibung") == PAIRS
    with pytest.raises(InputError, match=r"no image column. Its columns: Bild, Beschreibung. Name"):
        read("de.csv")


def test_a_stray_quote_in_a_tsv_swallows_no_row(read):
    text = 'image\tcaption\na.jpg\t"Open\nb.jpg\tMiddle\nc.jpg\tA 12"\n'
    assert read("raw.tsv", text) == [("a.jpg", '"Open'), ("b.jpg", "Middle"), ("c.jpg", 'A 12"')]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "image,caption\n\na.jpg,One, two\n", "a.csv, line 3 has more cells"),
        (
            "a.csv",
            'image,caption\na.jpg,"Open\nb.jpg,A 12"\n',
            "line 2: a cell opens with a double",
        ),
        ("a.csv", 'image,caption\na.jpg,"Two\nlines"\nb.jpg,"Open\n', "line 4: a cell opens"),
        ("a.csv", "image,text,comment\na.jpg,A,B\n", r"several caption columns \(text, comment\)"),
        ("a.csv", "image,caption,Caption\na.jpg,A,B\n", "several caption columns"),
        ("a.csv", "image,caption\n", "holds no captions"),
        ("a.csv", "", "has no header"),
        ("a.csv", f"image,caption\na.jpg,{'x' * 200_000}\n", "line 2: .* the limit is 10,000"),
        ("a.jsonl", '{"image": "a.jpg", "text": "A"}\n{"image', "line 2 is not valid JSON"),
        ("a.jsonl", '{"image": "a.jpg", "text": {"en": "A"}}', "line 1: expected text"),
        ("a.jsonl", '{"image": "a.jpg", "text": "\\ud83d"}', "line 1: .* half of a Unicode"),
        ("a.json", '["a.jpg"]', r"record \[0\] is not an object"),
        ("a.json", '"a.jpg"', "neither a list of pairs"),
        ("a.parquet", "image,caption", "not a whole Parquet file"),
        ("a.ods", "", "Save it as .csv"),
        ("absent.csv", None, "There is no caption file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_is_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_a_file_past_the_limit_is_not_opened(read, monkeypatch):
    monkeypatch.setattr(records, "LARGEST_FILE", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read("plain.csv", SAMPLES["plain.csv"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.sampled_from([*"a犬'=+-@\",;|\t\r\n\u2028 ", "\nb.jpg,", ";=1+1;"]), min_size=1)
        .map(lambda parts: "".join(parts).strip())
        .filter(bool),
        min_size=1,
    ),
    st.sampled_from(SUFFIXES),
)
def test_a_cleaned_file_reads_back_whole_and_holds_no_formula(read, tmp_path, captions, suffix):
    pairs = [("-1.jpg", caption) for caption in captions]
    export_table(tmp_path / f"a{suffix}", pd.DataFrame(pairs, columns=["image", "caption"]))
    assert read(f"a{suffix}") == pairs
    for separator in ",;" if suffix == ".csv" else "":  # a spreadsheet's, by its country
        with (tmp_path / "a.csv").open(newline="", encoding="utf-8-sig") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
