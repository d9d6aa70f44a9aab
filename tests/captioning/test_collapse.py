import pytest

from pipeline.captioning.collapse import collapse_warnings

VARIED = [f"A very very small dog beside door {number}." for number in range(100)]


@pytest.mark.parametrize(
    "looping",
    ["a dog dog dog runs", "Red, red, RED.", "a man in a hat in a hat in a hat", "一只狗狗狗狗"],
)
def test_loops_are_named_where_they_are_no_rarity(looping):
    (warning,) = collapse_warnings([*VARIED[:18], looping, looping])
    assert "2 of 20 captions repeat" in warning and looping in warning
    assert collapse_warnings([looping])
    assert not collapse_warnings([*VARIED, looping, looping])


def test_nearly_equal_captions_are_named_unless_the_photos_are_few():
    (warning,) = collapse_warnings(["A dog.", *["a dog"] * 8, "a cat"])
    assert '9 of 10 photos get the same caption, "A dog."' in warning
    (warning,) = collapse_warnings([*VARIED[:3] * 30, *VARIED[3:13]])
    assert "90 of 100 photos get one of only 3 captions" in warning
    for sound in ([], ["a dog"] * 9, VARIED[:3] * 4, VARIED[:5] * 20, ["1000 dogs, 111 cats"]):
        assert not collapse_warnings(sound)
