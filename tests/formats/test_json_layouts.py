import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.formats.layouts import LAYOUTS
from simicl.pairs.splits import draw_split


@pytest.fixture
def write(tmp_path):
    def run(name, content=None):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))

    return run


@pytest.fixture
def entry(tmp_path):
    return lambda layout, **keys: LAYOUTS[layout](layout=layout, **{"root": str(tmp_path)} | keys)


def karpathy_photo(name, split, *captions, **more):
    return {"filename": name, "split": split, "sentences": [{"raw": c} for c in captions], **more}


def annotations(numbers, **more):
    return {
        "images": [{"id": n, "file_name": f"{n}.jpg", **more} for n in numbers],
        "annotations": [{"image_id": n, "caption": f"Photo\n{n} "} for n in numbers for _ in "ab"],
    }


@pytest.mark.parametrize("layout", ["karpathy", "coco"])
@pytest.mark.parametrize("folders", [("train2014", "val2014"), ("images", "images")])
def test_karpathys_coco(write, entry, tmp_path, layout, folders):
    photos = [
        karpathy_photo("a.jpg", "train", " One. ", "Two\nlines", filepath="train2014", cocoid=9),
        karpathy_photo("b.jpg", "restval", "NA", filepath="val2014", cocoid=8),
        karpathy_photo("bare.jpg", "val", filepath="val2014"),
        karpathy_photo("c.jpg", "Test", "Three", filepath="val2014", cocoid=7, imgid=3),
    ]
    write("dataset_coco.json", {"images": photos})
    for name in (f"{folders[0]}/a.jpg", f"{folders[1]}/b.jpg", f"{folders[1]}/c.jpg"):
        write(name)
    source = entry(layout).read("coco", tmp_path)
    assert [(source.ids[p.image], p.caption, p.split) for p in source.pairs] == [
        ("9", "One.", "train"),
        ("9", "Two\nlines", "train"),
        ("8", "NA", "train"),
        ("7", "Three", "test"),
    ]
    assert len(source.existing_photos()) == 3
    assert source.notes == ["Left out 1 photo(s) that have no sentences."]
    assert [p.caption for p in entry(layout).read_test_set("coco", tmp_path).pairs] == ["Three"]
    with pytest.raises(InputError, match=r"dataset_coco.json: the val split is empty"):
        source.check_splits("train", "val")


@pytest.mark.parametrize(
    ("sample", "layout", "photo", "pairs", "number"),
    [
        ("dataset_coco.first_record", "coco", "val2014/COCO_val2014_000000391895.jpg", 5, "391895"),
        ("dataset_flickr8k.first_record", "karpathy", "images/2513260012_03d33305cf.jpg", 5, "0"),
        ("nocaps_val.documented_example", "coco", "val/0013ea2087020901.jpg", 1, "0"),
    ],
)
def test_the_real_files_first_records(
    shared, write, entry, tmp_path, sample, layout, photo, pairs, number
):
    shutil.copy(shared / f"formats/{sample}.json", tmp_path)
    write(photo)
    source = entry(layout).read("mine", tmp_path)
    assert len(source.pairs) == pairs
    assert source.existing_photos() == [tmp_path / photo]
    assert list(source.ids.values()) == [number]


def test_cocos_own_train_and_val_files(write, entry, tmp_path):
    for part, numbers in (("train2017", range(5)), ("val2017", range(5, 45))):
        write(f"annotations/captions_{part}.json", annotations(numbers))
        for number in numbers:
            write(f"{part}/{number}.jpg")
    write("annotations/instances_val2017.json")
    source = entry("coco").read("coco", tmp_path)
    assert {p.image for p in source.only("train").pairs} == {f"train2017/{n}.jpg" for n in range(5)}
    assert min(len(source.only(split).pairs) for split in ("val", "test")) > 25
    assert source.pairs[-1][:2] == ("val2017/44.jpg", "Photo\n44")
    assert len(source.existing_photos()) == 45
    assert [pair.row for pair in source.pairs] == list(range(90))
    assert len(entry("coco").read_test_set("coco", tmp_path).pairs) == 80


def test_one_real_annotation_file_is_split_by_photo_or_tested_whole(shared, entry, tmp_path):
    coco = entry("coco", root=str(shared / "coco"))
    source = coco.read("coco", tmp_path)
    splits = Counter(split for _, split in {(p.image, p.split) for p in source.pairs})
    assert splits.total() == 667 and 45 < splits["val"] < 90 and 45 < splits["test"] < 90
    assert len(coco.read_test_set("coco", tmp_path).only("test").pairs) == 3336


def test_one_annotation_file_keeps_the_splits_that_it_gives(write, entry, tmp_path):
    content, splits = annotations(range(9)), ["test", "val", "train"] * 3
    for photo, split in zip(content["images"], splits, strict=True):
        write(photo["file_name"])
        photo["split"] = split
    write("captions.json", content)
    pairs = entry("coco").read("coco", tmp_path).pairs[::2]
    assert [pair.split for pair in pairs] == [pair.given for pair in pairs] == splits


@given(st.integers(0, 2**40))
def test_drawn_splits_have_their_shares_and_follow_the_seed(seed):
    first, other = ([draw_split(f"{n}.jpg", s) for n in range(1000)] for s in (seed, seed + 1))
    assert Counter(first) == pytest.approx({"train": 800, "val": 100, "test": 100}, abs=55)
    assert first != other


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["annotations"][1].pop("caption"), r"annotations\[1\].caption: is missing"),
        (lambda c: c["annotations"][1].update(caption=" "), r"\[1\]: the caption is empty"),
        (lambda c: c["annotations"][1].update(caption=None), r"\[1\]: the caption is empty"),
        (lambda c: c["annotations"][1].update(caption="\ud83d"), r"\[1\].caption: .* valid string"),
        (lambda c: c["annotations"][2].update(image_id=9), r"\[2\]: no image has the id 9"),
        (lambda c: c["images"].append(c["images"][0]), r"images\[2\]: images\[0\] has the same id"),
        (lambda c: c["images"][0].update(domain="../up"), r"images\[0\].domain"),
        (lambda c: c["annotations"].clear(), "has no annotations"),
        (lambda c: c["images"][0].update(file_name="x.jpg"), r"x.jpg \(.*annotations\[0\]"),
    ],
)
def test_a_bad_annotation_is_named(write, entry, tmp_path, change, message):
    content = annotations([0, 1])
    change(content)
    write("captions.json", content)
    write("1.jpg")
    with pytest.raises(InputError, match=message):
        entry("coco").read("coco", tmp_path).existing_photos()


def test_files_that_cannot_be_found_or_read_are_named(write, entry, tmp_path):
    def refused(message, layout="karpathy", **keys):
        with pytest.raises(InputError, match=message):
            entry(layout, **keys).read("mine", tmp_path)

    refused("but holds none. Name it in datasets.mine.file")
    refused("there is no file", file="absent.json")
    (tmp_path / "dataset_a.json").write_text('{"images":\n[{"filename')
    refused("dataset_a.json is not valid JSON: .* line 2")
    write("dataset_b.json", {"images": [karpathy_photo("a.jpg", "dev", "A")]})
    refused("holds dataset_a.json, dataset_b.json", "coco")
    refused(r"images\[0\].split: Input should be 'train', 'restval'", file="dataset_b.json")
    write(
        "dataset_mine.json", {"images": [karpathy_photo("a.jpg", s, "A") for s in ("val", "test")]}
    )
    refused("no photo such as a.jpg .* datasets.mine.photos")
    write("elsewhere/a.jpg")
    refused(r"images\[1\]: a.jpg is also in another split \(images\[0\]", photos="elsewhere")
