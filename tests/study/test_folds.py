from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simicl.core.errors import InputError
from simicl.core.files import text_digest
from simicl.pairs.part import Part
from simicl.pairs.related import families
from simicl.pairs.splits import splits_with_related_together
from simicl.pairs.table import PairTable, Place
from simicl.study.folds import OWN_TEST, Folds

REPORT = "The left lung shows a small round opacity in case number {}"


def pairs_of(photos, captions=1, **columns):
    images = np.repeat([f"{number}.png" for number in range(photos)], captions)
    plain = {"image": images, "caption": "A scan", "split": "train", "given": "", "group": ""}
    pairs = pd.DataFrame(plain | {"duplicate_of": None} | columns)
    return pairs.assign(sha256=pairs["image"].map(text_digest), row=pairs.index)


def drawn(pairs, count=5, **limits):
    return Folds.draw(PairTable(pairs, Place(Path())), count, Part(**limits), 0, "mine")


@pytest.mark.parametrize("seed", range(12))
def test_every_photo_is_tested_once_and_no_group_is_ever_cut(seed):
    rng = np.random.default_rng(seed)
    count, groups = int(rng.integers(2, 7)), int(rng.choice([24, 40, 400]))
    group = np.repeat(np.arange(groups), 1 + rng.geometric(0.3, groups) ** (1 + seed % 2))
    pairs = pairs_of(len(group), group=group.astype(str))
    folds = drawn(pairs, count)
    roles = folds.roles.filter(like="fold")
    assert (roles == "test").sum(axis=1).eq(1).all()
    assert roles.groupby(group).nunique().eq(1).all(axis=None)
    assert all(set(own) == {"train", "val", "test"} for _, own in roles.items())
    assert folds.table.pairs["split"].equals(roles["fold0"])


def test_five_folds_train_on_seven_tenths_and_no_photo_moves_when_others_are_added():
    few, more = drawn(pairs_of(1000)), drawn(pairs_of(1100))
    shares = few.roles["fold3"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "test": 0.2, "val": 0.1}, abs=0.04)
    assert more.roles[:1000].equals(few.roles)


def test_the_files_test_split_is_never_trained_on_and_the_rest_rotates():
    given = ["train"] * 50 + ["val"] * 10 + ["test"] * 10
    pairs = pairs_of(70, given=given, split=given)
    assert drawn(pairs, 1).roles["fold0"].tolist() == given
    folds = drawn(pairs)
    assert (folds.roles.filter(like="fold")[60:] == OWN_TEST).all(axis=None)
    assert folds.ever("test").images() == pairs["image"][:60].tolist()


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (pairs_of(19), "19 photos are too few for 5 folds, which need 20"),
        (pairs_of(300, group=[*"abc"] * 100), "3 groups of related photos are too few"),
    ],
)
def test_too_small_a_set_is_told_what_it_needs(pairs, message):
    with pytest.raises(InputError, match=message):
        drawn(pairs)


def test_a_part_thins_only_training_captions_and_lies_in_a_larger_one():
    pairs = pairs_of(200, 3)
    small, large = (drawn(pairs, total_photos=n, captions_per_photo=1) for n in (50, 80))
    assert set(small.table.images()) < set(large.table.images()) and len(small.groups()) == 50
    for fold in small:
        assert small.only(fold, "train").pairs["row"].mod(3).eq(0).all()
        assert small.only(fold, "test").pairs["image"].value_counts().eq(3).all()
    limited = drawn(pairs, training_photos=30, held_out_photos=4)
    assert [len(limited.only(2, own).images()) for own in ("train", "val", "test")] == [30, 4, 4]


def sizes(pairs):
    return sorted(pairs["image"].groupby(families(pairs)).nunique(), reverse=True)


def test_groups_copies_and_a_rare_long_caption_relate_photos_together():
    captions = [REPORT.format(n) for n in (0, 1, 1, 2, 3)] + ["A scan"] * 5
    captions[2] = f"{captions[2].upper()} ."
    group, copies = ["a", "a"] + [""] * 8, [None] * 3 + ["2.png"] + [None] * 6
    pairs = pairs_of(10, caption=captions, group=group, duplicate_of=copies)
    assert families(pairs).tolist() == ["0.png"] * 4 + [f"{n}.png" for n in range(4, 10)]


def test_a_label_of_a_class_is_no_group():
    assert max(sizes(pairs_of(800, caption=[REPORT.format(n % 16) for n in range(800)]))) == 1


def test_guessed_links_make_no_long_chain_but_photos_with_all_captions_alike_stay_together():
    chain = [REPORT.format(n // 2 + turn) for n in range(300) for turn in (0, 1)]
    assert set(sizes(pairs_of(300, 2, caption=chain))) == {2}


def test_a_few_groups_fill_every_split():
    pairs = pairs_of(30, group=np.repeat([*"abcdefghij"], 3))
    splits = splits_with_related_together(pairs, families(pairs))
    assert splits.value_counts().to_dict() == {"train": 18, "val": 6, "test": 6}
    assert splits.groupby(pairs["group"]).nunique().eq(1).all()


def test_real_class_sentences_leave_small_groups(shared):
    pairs = pd.read_csv(shared / "aerial/captions.csv").assign(group="", duplicate_of=None)
    assert max(sizes(pairs)) <= 8
