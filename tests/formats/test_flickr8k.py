import csv
import io
import shutil
from collections import Counter

import pytest

from simicl.core.errors import InputError

CAPTIONS = "Flickr8k.token.txt"


def content(source):
    return [pair[:3] for pair in source.pairs]


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


def as_spreadsheet(delimiter, quoting=csv.QUOTE_MINIMAL):
    def save(text):
        saved = io.StringIO()
        writer = csv.writer(saved, delimiter=delimiter, quoting=quoting)
        writer.writerows(line.split("\t") for line in text.splitlines())
        return saved.getvalue()

    return save


def test_the_real_files(shared, read_flickr):
    source = read_flickr(shared / "flickr8k")
    assert Counter(pair.split for pair in source.pairs) == {
        "train": 30000,
        "val": 5000,
        "test": 5000,
    }
    assert (len(source.files), len(source.existing_photos())) == (4, 8000)
    assert source.notes == ["Left out the captions of 92 photo(s) that are in no list."]
    with (shared / "flickr8k/captions.txt").open() as file:
        kaggle = {(row["image"], row["caption"].strip()) for row in csv.DictReader(file)}
    assert {(pair.image, pair.caption) for pair in source.pairs} <= kaggle


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n\t\n;\n"),
        lambda text: text.replace("\t", "    "),
        lambda text: text.rstrip(),
        lambda text: "My data set\n\nimage\tcaption\n" + text,
        as_spreadsheet("\t"),
        as_spreadsheet(","),
        lambda text: as_spreadsheet(";")(text).replace("\r", ";;\r"),
        as_spreadsheet(";", csv.QUOTE_ALL),
    ],
)
def test_files_as_people_save_them_give_the_same_pairs(flickr, read_flickr, save):
    edit(flickr / CAPTIONS, lambda text: text + 'photo00.jpg#3\t"Red" , it says ; "red"\n')
    clean = content(read_flickr())
    assert ("photo00.jpg", '"Red" , it says ; "red"', "train") in clean
    for file in flickr.glob("*.txt"):
        edit(file, save)
    assert content(read_flickr()) == clean


def test_the_lists_decide_the_letter_case_of_a_photos_name(flickr, read_flickr):
    clean = content(read_flickr())
    edit(flickr / CAPTIONS, lambda text: text.replace("photo00.jpg#1", "PHOTO00.JPG#1"))
    assert content(read_flickr()) == clean


def test_odd_captions_stay_as_they_are(flickr, read_flickr):
    odd = ["NA", "007", "=2 dogs", "犬が走る", "number #1 of 2", "one\u2028two", ", a comma"]
    edit(flickr / CAPTIONS, lambda text: text + "".join(f"photo00.jpg#9\t{c}\n" for c in odd))
    assert [pair.caption for pair in read_flickr().pairs[-len(odd) :]] == odd


def test_the_folders_of_the_official_archives_are_found(flickr, read_flickr):
    clean = content(read_flickr())
    (flickr / "Flickr8k_Dataset").mkdir()
    (flickr / "images").rename(flickr / "Flickr8k_Dataset/Flicker8k_Dataset")
    (flickr / "Flickr8k_text").mkdir()
    for file in list(flickr.glob("*.txt")):
        file.rename(flickr / "Flickr8k_text" / file.name.lower())
    source = read_flickr()
    assert content(source) == clean
    assert len(source.existing_photos()) == 20


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (CAPTIONS, lambda t: t + "a caption alone\n", r"token.txt, line 61: expected PHOTO#NUMBER"),
        (CAPTIONS, lambda t: t.replace("#0", "", 1), r"token.txt, line 1: expected PHOTO#NUMBER"),
        (CAPTIONS, lambda t: t + "photo01.jpg#3\t \n", r"token.txt, line 61: the caption is empty"),
        (CAPTIONS, lambda t: t + "photo01.jpg#3\tRed\tchecked\n", r"line 61: a third column"),
        (CAPTIONS, lambda t: t.replace("photo13", "x"), r"(?s)no caption.*devImages.txt, line 2"),
        ("Flickr_8k.devImages.txt", lambda t: "\n", r"devImages.txt: the val split is empty"),
        ("Flickr_8k.testImages.txt", lambda t: "photo16.jpg", r"test split has only 1 photo"),
        (
            "Flickr_8k.testImages.txt",
            lambda t: t + "photo02.jpg\n",
            r"testImages.txt, line 5: photo02.jpg is also in .*trainImages.txt, line 3",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_row(flickr, read_flickr, file, change, message):
    edit(flickr / file, change)
    with pytest.raises(InputError, match=message):
        read_flickr()


def test_text_that_is_not_utf8_is_named(flickr, read_flickr):
    with (flickr / CAPTIONS).open("ab") as file:
        file.write("photo00.jpg#3\tA café\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 61: not UTF-8"):
        read_flickr()


def test_missing_parts_are_named(flickr, read_flickr):
    (flickr / "images/photo01.jpg").unlink()
    (flickr / "images/photo19.jpg").unlink()
    with pytest.raises(InputError, match=r"(?s)2 photo.*photo01.jpg.*line 4.*photo19.jpg.*line 58"):
        read_flickr().existing_photos()
    shutil.rmtree(flickr / "images")
    with pytest.raises(InputError, match="holds no images or"):
        read_flickr()
    with pytest.raises(InputError, match=r"datasets.mine.root: there is no folder .*absent"):
        read_flickr(flickr / "absent")
