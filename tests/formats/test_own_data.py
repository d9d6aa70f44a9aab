from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.formats import own_splits
from simicl.formats.own_data import CaptionFile
from simicl.formats.photo_names import PhotoIndex
from simicl.formats.records import Record
from simicl.pairs.caveats import language_notes, reference_notes, vocabulary_notes
from simicl.pairs.source import prepare_pairs
from simicl.pairs.vocabulary import VocabularySettings

PRESENT = ["Cafe\u0301.JPG", "cats/1.jpg", "dogs/1.jpg", "dogs/2.jpg", "3.jpg", "4.jpg", "4.png"]


def find_photos(names, folder, present):
    return PhotoIndex(folder, present).match(names).found


def complete_splits(records, seed):
    placements, conflicts = own_splits.complete_splits(records, seed)
    return {photo: placement.split for photo, placement in placements.items()}, conflicts


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("café.jpg", PRESENT[0]),
        (".\\Cats\\1.jpg", "cats/1.jpg"),
        ("2.jpg", "dogs/2.jpg"),
        ("C:\\Users\\me\\photos\\3.jpg", "3.jpg"),
        ("3", "3.jpg"),
        *((name, None) for name in ("1.jpg", "cats/2.jpg", "4", "", "x" * 5000, "a\0b")),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_name_finds_the_one_photo_that_it_can_mean(tmp_path, name, photo):
    assert find_photos([name], tmp_path, PRESENT).get(name) == photo


def test_two_names_do_not_share_a_guessed_photo(tmp_path):
    assert find_photos(["cats/3.jpg", "dogs/3.jpg"], tmp_path, PRESENT) == {}
    assert find_photos(["cats/3.jpg", "3.jpg"], tmp_path, PRESENT) == {"3.jpg": "3.jpg"}


def records(numbers, split=lambda n: "", group=lambda n: ""):
    return [Record(f"{n}.jpg", "A", f"line {n}", split(n), group(n)) for n in numbers]


@given(st.lists(st.integers(0, 300), min_size=1), st.integers(0, 9), st.booleans())
def test_no_photo_moves_as_others_are_added_and_groups_stay_together(numbers, seed, grouped):
    group = (lambda n: str(n // 10)) if grouped else (lambda n: "")
    some, _ = complete_splits(records(numbers, group=group), seed)
    every, conflicts = complete_splits(records(range(301), group=group), seed)
    assert some.items() <= every.items() and not conflicts
    together = all(every[f"{n}.jpg"] == every[f"{n // 10 * 10}.jpg"] for n in range(301))
    assert together == grouped


def test_a_files_own_splits_hold_and_only_a_lacking_one_is_drawn():
    splits, _ = complete_splits(records(range(500), lambda n: "TEST" if n < 100 else "train"), 0)
    assert {photo for photo, split in splits.items() if split == "test"} == {
        f"{n}.jpg" for n in range(100)
    }
    assert 25 < Counter(splits.values())["val"] < 55


def test_conflicts_name_both_rows():
    rows = [
        Record("a.jpg", "A", "line 1", "train", "x"),
        Record("a.jpg", "A", "line 2", "", "y"),
        Record("b.jpg", "A", "line 3", "dev", "x"),
        Record("c.jpg", "A", "line 4", "holdout"),
    ]
    assert complete_splits(rows, 0)[1] == [
        "line 2: a.jpg is in two groups (line 1)",
        "line 3: group x is in two splits, val and train (line 1)",
        "line 4: the split 'holdout' is not train, val or test",
    ]


def test_the_layout_skips_only_when_told_and_counts_it(flickr):
    (flickr / "images/photo01.jpg").unlink()
    (flickr / "images/photo02.jpg").write_text("broken")
    keys = {"layout": "captions", "root": str(flickr / "images"), "file": "../Flickr8k.token.txt"}
    with pytest.raises(InputError, match=r"(?s)photo01.jpg .*line 4.*skip_broken"):
        CaptionFile(**keys).read("own", flickr)
    skipping = CaptionFile(**keys, skip_broken=True)
    table = prepare_pairs(skipping.read("own", flickr))
    assert len(table.pairs) == 54
    assert [note[:19] for note in table.notes] == ["Skipped 3 pair(s) f"] * 2
    assert len(skipping.read_test_set("own", flickr).only("test").pairs) == 57


@pytest.mark.parametrize(
    ("caption", "note"),
    [
        ("A dog runs across a field", None),
        ("Children play with their café's dog", None),
        ("Un chien court dans un champ vert", "do not look like English"),
        ("Собака бежит", "100% of the captions do not look like English"),
        ("犬が野原を走る", "10 caption(s) have text without spaces"),
    ],
)
def test_text_that_english_tools_do_not_suit(caption, note):
    notes = language_notes([caption] * 10)
    assert note in notes[0] if note else not notes


def test_clipped_and_unknown_captions_and_single_references_are_counted():
    captions = ["a dog", "a dog a dog a dog", "a zebra", "a quagga grazes"]
    clipped, unknown = vocabulary_notes(captions, VocabularySettings(min_count=2, max_words=3), 0.5)
    assert clipped.startswith("1 of 4 training captions were clipped to 3")
    assert unknown.startswith("1 of 4 training captions are mostly unknown")
    assert not vocabulary_notes(captions, VocabularySettings(min_count=2, max_words=6), 0.7)
    assert reference_notes(pd.DataFrame({"image": list("aab")}))[0].startswith("1 of 2 test")
