"""Each kind of file that was once misread or refused."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from simicl.core.errors import InputError
from simicl.formats.own_data import AMBIGUOUS, EMPTY, read_own_data
from simicl.formats.photo_names import PhotoIndex
from simicl.formats.predictions import read_matched
from simicl.formats.records import Hints

PAIRS = [("7.jpg", "A dog, wet"), ("7.jpg", "It's a dog"), ("b c.jpg", "A cat")]
BY_PHOTO = {"7.jpg": ["A dog, wet", "It's a dog"], "b c.jpg": ["A cat"]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes files: a photo for None, and otherwise text or JSON."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for number, (name, content) in enumerate(files.items()):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (8, 8), (9 * number, 0, 0)).save(name, "PNG")
            else:
                text = content if isinstance(content, str) else json.dumps(content)
                Path(name).write_bytes(text.encode())

    return write


def read(file, photos=".", **options):
    return read_own_data(Path(file), Path(photos), Hints(), **options)


def pairs_of(data):
    return [pair[:2] for pair in data.usable.pairs]


def cells(write):
    return pd.DataFrame(
        {"image": list(BY_PHOTO), "text": [*map(write, BY_PHOTO.values())]}
    ).to_csv()


def chat(captions, speaker, names, text):
    turns = [
        turn for caption in captions for turn in zip(names, ("Describe it.", caption), strict=True)
    ]
    return [{speaker: name, text: said} for name, said in turns]


FILES = {
    "python-list.csv": cells(repr),
    "numpy-list.csv": cells(np.array),
    "json-list.csv": cells(json.dumps),
    "caption-first.csv": "".join(f'"{caption}",{image}\n' for image, caption in PAIRS),
    "no-extension.txt": "".join(f"{image[:-4]};{caption}\n" for image, caption in PAIRS),
    "textcaps.json": {
        "name": "x",
        "data": [{"image_path": f"train/{i}", "caption_str": c} for i, c in PAIRS],
    },
    "llava.json": [
        {"image": i, "conversations": chat(c, "from", ("human", "gpt"), "value")}
        for i, c in BY_PHOTO.items()
    ],
    "chat.json": [
        {"image": i, "conversations": chat(c, "role", ("user", "assistant"), "content")}
        for i, c in BY_PHOTO.items()
    ],
    "keyed.json": BY_PHOTO,
    "keyed-objects.json": {i: {"captions": c, "tags": "x"} for i, c in BY_PHOTO.items()},
    "objects.json": [
        {"image": i, "sentences": [{"raw": t} for t in c]} for i, c in BY_PHOTO.items()
    ],
    "tokens.json": {
        "images": [
            {"filename": i, "split": "train", "sentences": [{"tokens": t.split()} for t in c]}
            for i, c in BY_PHOTO.items()
        ]
    },
    "lines.json": "\ufeff" + "\r\n".join(json.dumps({"image": i, "text": c}) for i, c in PAIRS),
    "list.jsonl": json.dumps([{"image": i, "text": c} for i, c in PAIRS], indent=1),
    "ids.json": [
        {"image_id": i, "caption": c} for i, (_, c) in zip((7.0, 7.0, "b c"), PAIRS, strict=True)
    ],
    "padded.csv": 'image_id,caption\n0007,"A dog, wet"\n0007,It\'s a dog\nb c,A cat\n',
    "vizwiz.json": {
        "images": [{"id": ord(i[0]), "file_name": i} for i in BY_PHOTO],
        "annotations": [
            {"image_id": 55.0, "caption": "Too blurred", "is_precanned": True},
            *({"image_id": ord(i[0]), "caption": c, "is_rejected": False} for i, c in PAIRS),
        ],
    },
}


@pytest.mark.parametrize("name", FILES)
def test_check_and_evaluate_read_the_same_pairs(folder, name):
    folder(dict.fromkeys(BY_PHOTO) | {name: FILES[name]})
    assert pairs_of(read(name)) == PAIRS

    folder(
        {"said.jsonl": '{"image_id": "007", "caption": ["x"]}\n{"image_id": "b c", "caption": "y"}'}
    )
    matched = read_matched(Path("said.jsonl"), Path(name), Hints(), only_predicted=False)
    assert {matched.captions[key]: own for key, own in matched.references.items()} == {
        "x": BY_PHOTO["7.jpg"],
        "y": BY_PHOTO["b c.jpg"],
    }


def test_text_in_brackets_stays_text(folder):
    texts = ["[sic] a dog", "[1, 2]", '["Stop"] it says', "['tis"]
    folder({"a.jpg": None, "a.json": [{"image": "a.jpg", "text": text} for text in texts]})
    assert [caption for _, caption in pairs_of(read("a.json"))] == texts


def test_rows_count_broken_and_flagged_pairs(folder):
    rows = [{"caption": None}, {"caption": "Spam", "is_rejected": True}, {"caption": "A dog"}]
    folder({"a.jpg": None, "a.json": [{"image": "a.jpg"} | row for row in rows]})
    source = (data := read("a.json")).source(skip_broken=True)
    assert [pair.row for pair in source.pairs] == [2]
    assert data.unusable == {0: EMPTY, 1: "is_rejected"}
    assert source.notes == [
        "Left out 1 caption(s) that the file marks is_rejected.",
        "Skipped 1 pair(s) for 1 empty caption(s).",
    ]


def test_no_line_above_the_rows_of_a_file_without_a_header_is_lost_silently(folder):
    folder({"a.jpg": None, "b.jpg": None, "a.csv": "My pets\na.jpg\nb.jpg,A cat\n"})
    data = read("a.csv")
    assert [record[:2] for record in data.records] == [("a.jpg", ""), ("b.jpg", "A cat")]
    assert data.usable.notes == ["Took 1 line(s) at the top of a.csv for a title."]


def test_every_sidecar_is_read_or_counted(folder):
    photos = ["p/Ab.jpg", "p/ab.jpg", "p/e\u0301.jfif", "p/both.png", "away/far.jpe"]
    texts = {"p/Ab.txt": "1", "p/ab.txt": "2", "p/\u00e9.caption": "3", "p/both.txt": "4"}
    texts |= {"p/both.caption": "unread", "p/alone.txt": "unread", "away/far.jpe.TXT": "5"}
    folder(dict.fromkeys(photos) | texts)
    Path("p/link").symlink_to("../away")
    Path("away/loop").symlink_to("../p")
    data = read("p", "p")
    assert {caption: image for image, caption in pairs_of(data)} == {
        "1": "Ab.jpg",
        "2": "ab.jpg",
        "3": "e\u0301.jfif",
        "4": "both.png",
        "5": "link/far.jpe",
    }
    assert data.usable.notes == [
        "1 photo(s) have both .txt and .caption files, and only .txt was read.",
        "1 caption file(s) have no photo, and were not read: alone.txt.",
    ]


def test_a_photo_that_cannot_be_opened_is_named_and_can_be_skipped(folder):
    folder({"a.jpg": None, "a.txt": "A dog", "b.dng": "raw", "b.txt": "A cat"})
    with pytest.raises(InputError, match=r"b.dng .* Convert it to JPEG"):
        read(".").prepare(skip_broken=False)
    assert read(".").prepare(skip_broken=True).captions() == ["A dog"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_latin_1_name_is_counted_and_stops_nothing(folder, capsys):
    odd = os.fsdecode(b"caf\xe9")
    folder({"a.jpg": None, "a.txt": "A dog", f"{odd}.jpg": None, f"{odd}.txt": "A cup"})
    assert pairs_of(read(".")) == [("a.jpg", "A dog")]
    assert "2 file(s) in . whose names are not UTF-8" in capsys.readouterr().err


def test_folders_give_the_splits_and_each_may_have_its_metadata(folder):
    for split in ("Train", "dev", "test"):
        folder(
            {
                f"d/{split}/1.jpg": None,
                f"d/{split}/metadata.jsonl": {"file_name": "1.jpg", "text": split},
            }
        )
    assert {p.caption: (p.image, p.split) for p in read("d", "d").usable.pairs} == {
        "Train": ("Train/1.jpg", "train"),
        "dev": ("dev/1.jpg", "val"),
        "test": ("test/1.jpg", "test"),
    }
    assert (
        "fits Train/1.jpg and dev/1.jpg"
        in read("d/dev/metadata.jsonl", "d").skippable[AMBIGUOUS][0]
    )


def test_one_folder_named_test_is_no_split(folder):
    folder(
        {f"test/{n}.{end}": text for n in range(20) for end, text in (("jpg", None), ("txt", "A"))}
    )
    assert "train" in {pair.split for pair in read(".").usable.pairs}


def test_copies_share_a_drawn_split_and_never_change_a_given_one(folder):
    folder({f"{number}.png": None for number in range(20)})
    for number in range(20):
        shutil.copy(f"{number}.png", f"copy{number}.png")
    names = [f"{prefix}{number}.png" for prefix in ("", "copy") for number in range(20)]

    def splits(given, together):
        pd.DataFrame({"image": names, "text": "A", "split": given}).to_csv("a.csv")
        table = read("a.csv", keep_copies_together=together).prepare(skip_broken=False)
        return table.pairs["split"].tolist()

    apart, together = splits("", False), splits("", True)
    assert apart[:20] != apart[20:] and together == apart[:20] * 2
    assert splits([""] * 20 + ["val"] * 20, True) == ["val"] * 40
    given = ["train"] * 20 + ["test"] * 10 + ["val"] * 10
    assert splits(given, True) == given


def test_a_name_that_leads_out_of_the_folder_is_noted(folder):
    folder({"p/a.jpg": None, "secret.jpg": None, "a.csv": "a.jpg,A\n../secret.jpg,B\n"})
    assert "such as ../secret.jpg, lie outside" in read("a.csv", "p").usable.notes[0]


def test_many_folders_may_hold_one_name(tmp_path):
    photos = [f"{number}/frame.bmp" for number in range(4000)]
    found = PhotoIndex(tmp_path, photos).match(f"videos/{photo}" for photo in photos).found
    assert list(found.values()) == photos
