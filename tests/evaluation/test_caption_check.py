import pandas as pd
import pytest

from simicl.evaluation.caption_check import caption_faults

VARIED = [f"A very very small dog beside door {number}." for number in range(100)]
CHINESE = ["一只 猫 睡 在 沙发 上", "公共汽车 经过 大桥", "孩子 在 公园 玩", "桌上 放着 笔记本电脑"]


def by_photo(texts):
    return {f"{number}.jpg": text for number, text in enumerate(texts)}


def faults(captions, references=None):
    true = references and by_photo([own] if isinstance(own, str) else own for own in references)
    return {fault.kind: fault.text for fault in caption_faults({"": [by_photo(captions)]}, true)}


@pytest.mark.parametrize(
    "looping",
    ["a dog dog dog runs", "Red, red, RED.", "a man in a hat in a hat in a hat", "一只狗狗狗狗"],
)
def test_loops_are_named_where_they_are_no_rarity(looping):
    text = faults([*VARIED[:18], looping, looping])["looping"]
    assert "2 of 20 captions repeat" in text and looping in text
    assert not faults([*VARIED, looping, looping])
    assert "looping" not in faults([looping], [looping])


def test_the_quote_shows_a_late_loop_of_whole_sentences():
    sentence = "There is no sign of any fluid on either side of the chest. "
    assert (sentence * 3).strip(". ") in faults([" ".join(VARIED[:9]) + sentence * 4])["looping"]


def test_nearly_equal_captions_are_named_unless_the_photos_are_few():
    text = faults(["A dog.", *["a dog"] * 8, "a cat"])["same"]
    assert text.startswith("9 of 10 captions are the same") and '"A dog."' in text
    assert faults([*VARIED[:3] * 30, *VARIED[3:13]])["same"].startswith("90 of 100")
    for sound in ([], ["a dog"] * 9, VARIED[:3] * 4, VARIED[:5] * 20, ["1000 dogs, 111 cats"]):
        assert not faults(sound)
    assert "same" in faults(["a small dog"] * 5, VARIED[:5])


def test_few_captions_are_right_where_the_photos_are_of_few_kinds():
    land = ["many green trees"] * 50 + ["boats in a harbour"] * 50
    assert not faults(land, land) and not faults(land[:50], ["green trees grow"] * 50)
    assert not faults(land, [f"{text} near road {number}" for number, text in enumerate(land)])
    assert "same" in faults([land[0]] * 100, land)
    assert "same" in faults(land[::50] * 50, [f"{text} {n}" for n, text in enumerate(land)])


def test_each_kind_is_said_once_and_one_seed_is_enough():
    sound, empty = by_photo(VARIED[:10]), by_photo(["", "..."] * 2)
    runs = {"a": [sound] * 11 + [empty], "b": [sound], "c": [empty, empty, {}]}
    (fault,) = caption_faults(runs)
    assert (fault.kind, fault.collapsed) == ("empty", ("c",))
    assert fault.text.startswith("4 of 114 captions of a and 8 of 8 captions of c are empty")
    (fault,) = caption_faults({"a": [by_photo([*VARIED, ""])]})
    assert "1 of 101" in fault.text and not fault.collapsed


def test_one_runaway_is_named_by_its_end():
    endless = " ".join(f"word{number}" for number in range(500))
    text = faults([*VARIED, endless], [*VARIED, "A cat"])["runaway"]
    assert "one of 500 words" in text and 'word499"' in text
    assert "runaway" not in faults([*VARIED, endless], [*VARIED, endless])


def test_only_the_method_whose_lengths_decide_is_named():
    true = {image: [text] for image, text in by_photo(VARIED).items()}
    padded = [f"{text} It is not a cat, nor any sort of bird or fish." for text in VARIED]
    (fault,) = caption_faults({"fit": [by_photo(VARIED)], "wordy": [by_photo(padded)]}, true)
    assert (fault.kind, fault.collapsed) == ("length", ()) and "score of fit" not in fault.text
    assert "14% of the score of wordy (20 words a caption, and 8 a reference)" in fault.text


def test_an_opening_that_no_reference_has_is_quoted():
    echoed = [f"Name the animal: {text}" for text in VARIED]
    assert '"Name the animal:"' in faults(echoed, VARIED)["opening"]
    assert not faults(echoed, echoed)


def test_text_that_the_metrics_cannot_read():
    joined = [text.replace(" ", "") for text in CHINESE]
    by_character = [" ".join(text) for text in joined]
    assert not faults(CHINESE, CHINESE) and not faults(by_character, by_character)
    assert not faults(joined)  # where nothing is scored
    for captions, references in ((joined, CHINESE), (CHINESE, joined)):
        assert joined[0] in faults(captions, references)["unspaced"]
    for captions, references in ((by_character, CHINESE), (CHINESE, by_character)):
        assert by_character[0] in faults(captions, references)["spaced-otherwise"]
    assert "unspaced" in faults(["แมวนอนอยู่บนโซฟาสีแดง"], ["แมว นอน"])
    assert "unreadable" in faults(["\U0001e922\U0001e924 \U0001e925"], ["a dog"])
    assert "foreign" in faults([f"ein Hund neben Tür x{n}" for n in range(9)], VARIED[:9])


@pytest.mark.parametrize("name", ["aerial", "birds"])
def test_peoples_own_captions_have_no_fault(shared, name):
    table = pd.read_csv(shared / name / "captions.csv")
    photos = table.groupby(table.columns[0], sort=False)["caption"].agg(list).tolist()
    for some in (photos[:50], photos[:100], photos[:300]):
        assert not faults([own[0] for own in some], [own[1:] for own in some])
