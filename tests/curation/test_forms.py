import pytest

from simicl.curation import forms
from simicl.curation.opinion import stating_words
from simicl.pairs.languages import is_foreign
from simicl.pairs.rival_words import LISTED_WORDS

CODES = ["7", "12345", "ABC-1234", "RTX4090", "anna1990", "A320", "🐕", "x + y", "0" * 32]


def test_only_a_files_name_is_taken_for_one():
    names = ["IMG_2041.jpg", "Copy of dog.PNG", "DSC00042", "IMG 2041 (1)", "PXL_20240101_1"]
    others = [*CODES, "Dog", "Paris 2019", "犬", "https://a.example/b", "A sign with a.jpg on it"]
    assert [text for text in [*names, *others] if forms.is_file_name(text)] == names


def test_codes_names_and_single_words_are_not_plain_words():
    plain = ["A dog runs", "Puma Men Black Shoes", "一只狗在跑", "Ein Hund läuft weg", "A DOG RUNS"]
    others = [*CODES, "ohwx", "Angela Merkel in Berlin, 2019", "www.example.com/red/shoes"]
    assert [text for text in [*plain, *others] if forms.is_in_plain_words(text)] == plain


def test_placeholders_are_told_from_titles():
    blank = ["Untitled product", "N/A", "no description", "{{title}}", "Lorem ipsum dolor", "TBD"]
    others = ["Untitled painting of a lake", "A new product on a shelf", "None of the dogs run"]
    assert [text for text in [*blank, *others] if forms.is_placeholder(text)] == blank


@pytest.mark.parametrize(
    ("caption", "plain"),
    [
        ("Red<br>bag &amp;amp; belt", "Red bag & belt"),
        ('<p class="a">A <B>red</B>&nbsp;bag</p>', "A red bag"),
        *((text, text) for text in ["<image> a <box>dog</box>", "a<b and c>d", "R&D;  AT&T"]),
    ],
)
def test_html_is_taken_out_and_nothing_else(caption, plain):
    assert forms.without_markup(caption) == plain


@pytest.mark.parametrize(
    "two", [("x + y", "x - y"), ("किताब", "कताब"), ("काम", "कम"), ("1.5", "15")]
)
def test_signs_and_vowel_marks_make_another_wording(two):
    assert forms.wording(two[0]) != forms.wording(two[1])
    assert forms.wording(f" {two[0].upper()} .") == forms.wording(two[0])


def test_other_languages_are_told_from_english_with_names():
    foreign = ["Zwei Kinder spielen am Strand", "一只狗在草地上跑", "Un chien court dans l'herbe"]
    english = ["Jersey cattle", "Angela Merkel in Berlin, 2019", "A dog", "", "A cat on a bed"]
    english += ["Giorgio Armani Acqua di Gio Pour Homme", "Men Blue Shirt"]
    assert is_foreign([*foreign, *english]).tolist() == [True] * 3 + [False] * 7
    assert is_foreign(["Chaussures De Sport Pour Homme"] * 3).all()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Gini and Jony Women Green Silk Kurta", ["Women", "Green"]),
        ("Dogs run to Anna", ["Dogs", "run"]),
    ],
)
def test_a_name_is_never_a_suspect_word(text, words):
    assert [word for _, word in stating_words(text, LISTED_WORDS)] == words


def test_a_caption_that_is_offered_for_another_photo_loses_its_names():
    captions = ["Gini and Jony Boys Knit Blue Cap", "A dog runs to Anna", "A dog, asleep."]
    assert [*map(forms.without_names, captions)] == ["Boys Blue Cap", "A dog runs to", captions[2]]
