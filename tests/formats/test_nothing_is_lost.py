"""With no revision the output is the input, and with one drop nothing else changes."""

import base64
import csv
import gzip
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from decimal import Decimal
from functools import partial
from pathlib import Path

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from simicl.core.errors import InputError
from simicl.formats.own_data import read_own_data
from simicl.formats.reading import read_document
from simicl.formats.records import Hints, queue_of
from simicl.formats.shards import own_folder
from simicl.pairs import tar_files
from simicl.pairs.photos import located


def png(number):
    Image.new("RGB", (4, 4), (number, 0, 0)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def read(source, **hints):
    return read_own_data(source, own_folder(source), Hints(**hints))


def write_files(folder, files):
    """A Path stands for a link."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_tar(path, files, mode="w"):
    """A Path stands for a symbolic link, and a list of one name for a hard one."""
    with tarfile.open(path, mode) as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.mode, header.uname = 0o640, "me"
            if isinstance(content, Path):
                header.type, header.linkname = tarfile.SYMTYPE, str(content)
            elif isinstance(content, list):
                header.type, header.linkname = tarfile.LNKTYPE, content[0]
            elif content is None:
                header.type = tarfile.DIRTYPE
            else:
                content = content.encode() if isinstance(content, str) else content
                header.size = len(content)
            tar.addfile(header, io.BytesIO(content) if header.size else None)
    return path


def contents(path):
    """All that a program could tell of it."""
    if path.is_dir():
        return {
            own.name: (own.lstat().st_mode, own.readlink() if own.is_symlink() else contents(own))
            for own in path.iterdir()
        }
    if ".tar" in path.name:
        with tarfile.open(path) as tar:
            return [
                (m.get_info() | {"chksum": 0}, m.isfile() and tar.extractfile(m).read())
                for m in tar
            ]
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return table.to_pylist(), table.schema.types, pq.read_metadata(path).metadata.get(b"by")
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


# Each writes rows of a number, a caption and another cell, and returns what simicl is given.
def as_csv(folder, rows, name="a.csv", **style):
    csv.writer(text := io.StringIO(), **style).writerows(
        [("image", "caption", "size"), *((f"{n}.png", caption, cell) for n, caption, cell in rows)]
    )
    return write_files(folder, {name: text.getvalue()}) / name


def as_token(folder, rows):
    lines = (f'{n}.png#0\t"{caption.replace(chr(34), 2 * chr(34))}"\n' for n, caption, _ in rows)
    return write_files(folder, {"a.token": "".join(lines)}) / "a.token"


def as_json(build, name="a.json", **style):
    def write(folder, rows):
        content = build([{"image": f"{n}.png", "caption": c, "size": s} for n, c, s in rows])
        lines = content if name.endswith(".jsonl") else [content]
        text = "".join(json.dumps(line, **style) + "\n" for line in lines)
        return write_files(folder, {name: text.replace('"EXACT"', "0.10000000000000000001")}) / name

    return write


def chat(row):
    turns = [{"from": "human", "value": "<image>"}, {"from": "gpt", "value": row.pop("caption")}]
    return row | {"conversations": turns, "score": "EXACT"}


def inline(row):
    picture = base64.b64encode(png(int(row["image"][0]))).decode()
    return chat(row) | {"image": f"data:image/png;base64,{picture}"}


def as_gzip(folder, rows):
    (folder / "a.csv.gz").write_bytes(gzip.compress(as_csv(folder, rows).read_bytes()))
    return folder / "a.csv.gz"


def coco(rows):
    images = [{"id": row["image"], "file_name": row["image"]} for row in rows]
    notes = [{"image_id": row.pop("image")} | row for row in rows]
    return {"info": "EXACT", "images": images, "annotations": notes}


def karpathy(rows):
    def photo(row):
        sentence = {"raw": row["caption"], "size": row["size"]}
        return {"filename": row["image"], "split": "train", "sentences": [sentence]}

    return {"images": list(map(photo, rows))}


def as_parquet(folder, rows, image=lambda n: f"{n}.png", kind=pa.string()):  # noqa: B008
    numbers, captions, cells = zip(*rows, strict=True)
    texts = {"caption": pa.array(captions, kind), "size": pa.array(cells, kind)}
    table = pa.table({"image": list(map(image, numbers))} | texts)
    with pq.ParquetWriter(folder / "a.parquet", table.schema) as writer:
        writer.write_table(table, 2)
        writer.add_key_value_metadata({"by": "me"})
    return folder / "a.parquet"


def sample_files(rows):
    files = {".hidden": "mine", "README.txt": "Mine", "empty": ""}
    files |= {f"v1.{n}.png": png(n) for n, *_ in rows}
    files |= {f"v1.{n}.json": json.dumps({"size": cell}) for n, _, cell in rows}
    return files | {f"v1.{n}.txt": caption for n, caption, _ in reversed(rows)}


def as_folder(folder, rows, ending):
    files = {name: own for name, own in sample_files(rows).items() if name.endswith(".png")}
    for n, caption, cell in rows:
        about = json.dumps({"caption": caption, "size": cell})
        files[f"v1.{n}{ending}"] = caption if ending == ".txt" else about
    write_files(folder / "set", files | {".git/HEAD": "x", "link": Path(".git")})
    (folder / "set/.git/HEAD").chmod(0o600)
    return folder / "set"


def as_metadata(folder, rows):
    write_files(folder / "set", {f"{n}.png": png(n) for n, *_ in rows})
    return as_csv(folder / "set", rows, "metadata.csv").parent


FORMATS = {
    "csv": as_csv,
    "tsv": partial(as_csv, name="a.tsv", delimiter="\t", quoting=csv.QUOTE_ALL),
    "token": as_token,
    "jsonl": as_json(list, "a.jsonl"),
    "json": as_json(list, indent="\t", ensure_ascii=False),
    "compact": as_json(lambda rows: {"n": "EXACT", "data": rows}, separators=(",", ":")),
    "keyed": as_json(lambda rows: {row.pop("image"): row for row in rows}, indent=1),
    "chat": as_json(lambda rows: list(map(chat, rows))),
    "base64": as_json(lambda rows: list(map(inline, rows)), "a.jsonl"),
    "gzip": as_gzip,
    "coco": as_json(coco),
    "karpathy": as_json(karpathy),
    "parquet": as_parquet,
    "views": partial(as_parquet, kind=pa.string_view()),
    "pictures": partial(as_parquet, image=lambda n: {"bytes": png(n), "path": None}),
    "picture-lists": partial(as_parquet, image=lambda n: [{"bytes": png(n), "path": None}]),
    "tar": lambda folder, rows: write_tar(folder / "a.tar", sample_files(rows)),
    "tar.xz": lambda folder, rows: write_tar(folder / "a.tar.xz", sample_files(rows), "w:xz"),
    "txt": partial(as_folder, ending=".txt"),
    "json-beside": partial(as_folder, ending=".json"),
    "metadata": as_metadata,
}
cells = st.sampled_from(["A dog", "NA", "007", '"Go", it says; a | b', "犬", "1e400"])


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cells, cells), min_size=2, max_size=5), st.integers(0, 4))
def test_the_output_is_what_would_have_been_saved_without_the_dropped_row(
    tmp_path, kind, texts, at
):
    def saved(rows):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        return FORMATS[kind](write_files(folder, {f"{n}.png": png(n) for n, *_ in rows}), rows)

    rows, at = [(n, *own) for n, own in enumerate(texts)], at % len(texts)
    document = read(source := saved(rows)).document
    assert [record.caption for record in document.records] == [caption for _, caption, _ in rows]
    if kind not in ("token", "txt"):
        other = document.other_cells([at])[at]
        assert other["size"] == rows[at][2] and set(other) <= {"size", "split", "score"}

    document.write(same := source.with_name(f"same-{source.name}"), queue_of({}))
    assert contents(same) == contents(source)
    assert source.is_dir() or kind == "gzip" or same.read_bytes() == source.read_bytes()
    document.write(less := source.with_name(f"less-{source.name}"), queue_of({at: []}))
    expected = saved(rows[:at] + rows[at + 1 :])
    if kind == "json" and expected.read_bytes().isascii():  # it stays as unescaped as it was
        assert json.loads(less.read_bytes()) == json.loads(expected.read_bytes())
    else:
        assert contents(less) == contents(expected)


def revised(source, revisions, name="out"):
    output = source.with_name(name + "".join(source.suffixes))
    read_document(source, Hints()).write(output, queue_of(revisions))
    return output


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_an_edited_json_row_keeps_its_numbers_and_repeated_keys(tmp_path, name):
    row = '{"image": "a.jpg", "text": "Old", "n": [1e400, 1.10, -0.0, 1E5], "tag": 1, "tag": 2}'
    (source := tmp_path / name).write_text(text := f"[{row}]" if name == "a.json" else row)
    assert revised(source, {0: ["New"]}).read_text() == text.replace("Old", "New")


def test_a_repeated_key_loses_no_caption(tmp_path):
    (source := tmp_path / "a.json").write_text('{"a.jpg": "1", "b.jpg": "2", "a.jpg": ["3"]}')
    assert [record.caption for record in read_document(source, Hints()).records] == ["1", "2", "3"]
    assert revised(source, {1: []}).read_text() == '{"a.jpg": "1", "a.jpg": ["3"]}'
    for text in (
        '[{"image": "a", "caption": "1", "caption": "2"}]',
        '{"x": [{}], "x": [{"a": 1}]}',
    ):
        source.write_text(text)
        with pytest.raises(InputError, match=r"has the key '(caption|x)' twice"):
            read_document(source, Hints())


@pytest.mark.parametrize("index", [pd.RangeIndex(9, 0, -3), pd.RangeIndex(3, name="id"), [*"xyz"]])
def test_pandas_index_comes_back(tmp_path, index):
    frame = pd.DataFrame({"image": [*"abc"], "text": [*"ABC"], "price": Decimal("1.10")}, index)
    frame.attrs = {"licence": "CC0"}
    frame.to_parquet(source := tmp_path / "a.parquet", compression="zstd")
    written = pd.read_parquet(output := revised(source, {1: []}))
    pd.testing.assert_frame_equal(written, frame.iloc[[0, 2]], check_index_type=False)
    assert written.attrs == frame.attrs
    assert pq.read_metadata(output).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize("column", ["caption", "other"])
def test_a_huge_dictionary_cell_is_refused_without_unpacking_it(tmp_path, column):
    huge = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 2**21])
    table = pa.table({"image": ["a.jpg"] * 5000, "caption": ["A"] * 5000} | {column: huge})
    pq.write_table(table, source := tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(InputError, match=f"column {column} repeats a cell of 2,097,152 bytes"):
        revised(source, {0: []})
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


@pytest.mark.parametrize("cell", [["a"] * 10_001, str(["a"] * 300_000)], ids=["list", "text"])
def test_a_huge_list_is_refused(tmp_path, cell):
    (source := tmp_path / "a.jsonl").write_text(json.dumps({"image": "a", "captions": cell}))
    with pytest.raises(InputError, match=r"line 1: a .* and the limit is"):
        read_document(source, Hints())


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays(tmp_path):
    source = as_csv(tmp_path, [(0, "A dog", "x" * 200_000)])
    script = f"""
import csv, pathlib
limit = csv.field_size_limit()
from simicl.formats.reading import Hints, read_document
assert read_document(pathlib.Path({str(source)!r}), Hints()).records[0].caption == "A dog"
assert csv.field_size_limit() == limit < 200_000
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("text", "captions"),
    [
        ('{\n "a": "A dog",\n "b": [\n ]\n}\n', 1),
        ("# A dog\n\nIt is wet.\n\n---\n", 1),
        ("A dog\n- wet\n- brown", 1),
        ("A wet dog runs along the\nbeach. It is brown.\n", 1),
        ("a dog, wet,\r\nbrown, beach", 1),
        ("A dog runs.\nA wet dog.\n", 2),
        ("a dog runs\n\na wet dog\nDog", 3),
    ],
)
def test_lines_are_one_caption_or_share_a_whole(tmp_path, text, captions):
    records = read(write_files(tmp_path, {"a.png": png(0), "a.txt": text})).records
    assert len(records) == captions
    if captions == 1:
        assert records[0].caption == text.strip() and not records[0].whole
    else:
        assert {record.whole for record in records} == {str(tmp_path / "a.txt")}
        assert read(tmp_path).rows_without({0}) == []


def test_a_folders_links_lead_where_they_did_and_nothing_outside_changes(tmp_path):
    outside = {"far/c.png": png(2), "far/c.txt": "C", "far/d.png": png(3), "far/d.txt": "D"}
    write_files(tmp_path, outside | {"docs/secret": "S"})
    files = {"a.png": png(0), "a.txt": "A", "b.png": Path("a.png"), "b.txt": Path("a.txt")}
    files |= {"more": Path("../far"), "docs": Path("../docs"), "dead": Path("nowhere")}
    source = write_files(tmp_path / "in", files)
    (source / "void").mkdir(mode=0o750)
    (tmp_path / "far/d.txt").chmod(0o600)
    before = contents(tmp_path / "far")
    read(source).document.write(output := tmp_path / "deep/out", queue_of({0: [], 2: [], 3: ["E"]}))
    assert [(r.image, r.caption) for r in read(output).records] == [
        ("b.png", "A"),
        ("more/d.png", "E"),
    ]
    assert (output / "b.png").read_bytes() == png(0) and contents(tmp_path / "far") == before
    assert (output / "docs").readlink() == Path("../../docs")
    assert (output / "dead").readlink() == Path("nowhere")
    assert [(output / name).stat().st_mode & 0o777 for name in ("void", "more/d.txt")] == [
        0o750,
        0o600,
    ]


@pytest.mark.parametrize("cell", ["1.png", "./1.PNG", ["0.png", "1.png"], {"mask": "1.png"}])
def test_a_photo_stays_if_a_kept_row_names_it_in_another_column(tmp_path, cell):
    rows = [{"file_name": f"{n}.png", "text": "A", "width": 2} for n in range(3)]
    rows[0]["conditioning"] = cell
    files = {f"{n}.png": png(n) for n in range(3)}
    source = write_files(
        tmp_path / "in", files | {"metadata.jsonl": "\n".join(map(json.dumps, rows))}
    )
    assert sorted(contents(revised(source, {1: [], 2: []}))) == [
        "0.png",
        "1.png",
        "metadata.jsonl",
    ]


def pairs_in(shard):
    return [(located(own_folder(shard) / p.image), p.caption) for p in read(shard).usable.pairs]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_linked_members_are_read_and_outlive_their_target(tmp_path, mode):
    files = {
        "set": None,
        "set/a.png": png(0),
        "set/b.png": ["set/a.png"],
        "set/c.png": Path("b.png"),
    }
    files |= {"set/a.txt": "A", "set/b.txt": "B", "set/c.txt": ["set/b.txt"]}
    files |= {"set/d.png": Path("../../outside.png"), "set/d.txt": "D"}
    document = read(shard := write_tar(tmp_path / "a.tar", files, mode)).document
    assert [record.caption for record in document.records] == ["A", "B", "B", "D"]
    assert "no file in the tar" in document.inspection.causes["a.tar/set/d.png"]
    assert not document.inspection.destroyed and located(shard / "set/c.png") == png(0)

    document.write(output := tmp_path / "b.tar", queue_of({0: [], 1: ["New"], 3: []}))
    assert pairs_in(output) == [(png(0), "New"), (png(0), "B")]
    document.write(output, queue_of({3: []}))
    assert contents(output) == contents(shard)[:-2]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_oversized_member_is_carried_and_the_rest_is_read(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(tar_files, "LARGEST_PHOTO", 500)
    files = {"a.png": png(0) * 20, "a.txt": "A", "film.mp4": bytes(900), "b.png": png(1)}
    files |= {"b.txt": "B", "c.png": png(2), "c.txt": "C"}
    document = read(shard := write_tar(tmp_path / "a.tar", files, mode)).document
    assert len(document.records) == 3 and not document.damaged
    assert [*document.inspection.causes] == ["a.tar/a.png"] and not document.inspection.destroyed
    document.write(output := tmp_path / "b.tar", queue_of({2: []}))
    assert contents(output) == contents(shard)[:-2]


def test_dots_part_samples_only_where_each_has_its_caption(tmp_path):
    names = ["a.png", "a.mask.png", "a.1.png", "b.v2.png", "c.left.png", "c.right.png", "d.1.png"]
    files = {name: png(n) for n, name in enumerate(names)} | {"a.mask.json": '{"area": 3}'}
    files |= {"a.txt": "A", "a.1.json": '{"caption": "A1"}', "b.v2.png.txt": "B", "c.txt": "C"}
    data = read(write_tar(tmp_path / "s.tar", files))
    assert [(r.image[6:], r.caption, r.no_pair) for r in data.records] == [
        ("a.png", "A", ""),
        ("a.1.png", "A1", ""),
        ("b.v2.png", "B", ""),
        ("c.left.png", "C", "several-photos"),
        ("d.1.png", "", ""),
    ]
    assert set(data.document.other_cells([0])[0]) == {".mask.png", ".mask.json"}


def test_a_saved_data_set_comes_back_and_loads(tmp_path):
    rows = {"image": [{"bytes": png(n), "path": None} for n in range(3)], "text": [*"ABC"]}
    one = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    datasets.DatasetDict({"train": one, "test": one}).save_to_disk(source := tmp_path / "in")
    assert pairs_in(source)[:3] == [(png(n), text) for n, text in enumerate("ABC")]
    read(source).document.write(tmp_path / "out", queue_of({3: [], 4: ["New"]}))
    before, after = (datasets.load_from_disk(tmp_path / name) for name in ("in", "out"))
    assert [list(after[split]["text"]) for split in ("test", "train")] == [[*"ABC"], ["New", "C"]]
    assert after["train"].features == one.features
    assert after["train"]._fingerprint != before["train"]._fingerprint


def test_a_faulty_first_line_is_named_where_the_pictures_are_in_the_file(tmp_path):
    line = json.dumps(inline({"image": "1.png", "caption": "A dog"}))
    (file := tmp_path / "a.jsonl").write_text(f"// mine\n{line}\n")
    with pytest.raises(InputError, match="line 1 is not valid JSON"):
        read_own_data(file, tmp_path, Hints())


def test_a_picture_in_base64_is_found_again_and_a_named_one_is_not_called_missing(tmp_path):
    rows = [inline({"image": f"{n}.png", "caption": text}) for n, text in enumerate("AB")]
    rows += [rows[0] | {"image": rows[1]["image"].partition(",")[2]}, rows[0] | {"image": "a.png"}]
    lines = "\n\n".join(map(json.dumps, rows)).replace("/", "\\/")
    data = read(source := write_files(tmp_path, {"a.jsonl": lines}) / "a.jsonl")
    assert pairs_in(source)[:3] == [(png(0), "A"), (png(1), "B"), (png(1), "A")]
    assert [*data.document.inspection.causes] == ["a.jsonl/6"] and not data.unusable


def test_a_packed_file_that_is_cut_off_is_refused(tmp_path):
    source = as_gzip(tmp_path, [(n, "A dog", n) for n in range(99)])
    source.write_bytes(source.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_document(source, Hints())


@pytest.mark.parametrize("text", ['{"caption": "A', '{"caption": "A", "caption": "B"}', Path("x")])
def test_a_caption_that_cannot_be_read_is_damage_and_no_empty_one(tmp_path, text):
    files = {"a.png": png(0), "a.json": text, "b.png": png(1), "b.json": '{"caption": "B"}'}
    document = read(write_tar(tmp_path / "a.tar", files)).document
    assert [record.caption for record in document.records] == ["B"]
    with pytest.raises(InputError, match=r"a\.json is"):
        document.write(tmp_path / "b.tar", queue_of({}))


def test_joined_files_keep_their_own_keys(tmp_path):
    rows = ['{"image": "a", "caption": "A"}', '{"file_name": "b", "text": "B"}']
    rows.append('{"question_id": 1, "query": "Hi", "response": "C"}')
    (source := tmp_path / "a.jsonl").write_text(text := "\n".join(rows))
    found = [(*r[:2], r.no_pair) for r in read_document(source, Hints()).records]
    assert found == [("a", "A", ""), ("b", "B", ""), ("", "C", "text-only")]
    assert revised(source, {1: ["New"]}).read_text() == text.replace("B", "New")


def test_side_tables_are_inputs(tmp_path):
    write_tar(tmp_path / "0.tar", {"a.png": png(0), "a.txt": "A"})
    write_files(tmp_path, {"0.parquet": "", "0_stats.json": ""})
    assert {path.name for path in read(tmp_path).inputs()} == {"0.tar", "0.parquet", "0_stats.json"}
