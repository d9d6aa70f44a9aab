import pytest

from simicl.core.errors import InputError
from simicl.pairs.vocabulary import Vocabulary, VocabularySettings, split_words


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A dog's T-shirt, wet.", "a dog 's t-shirt wet"),
        ("A dog 's toy is n't here .", "a dog 's toy is n't here"),
        ("The dog\u2019s 'small' café", "the dog 's small café"),
        ("...", ""),
        ("2½ m² of \u2764\ufe0f", "2½ m² of"),
        ("कुत्ता दौड़ रहा है।", "कुत्ता दौड़ रहा है"),
        ("நாய் ஓடுகிறது, كَلْبٌ", "நாய் ஓடுகிறது كَلْبٌ"),
        ("سگ می\u200cدود", "سگ می\u200cدود"),
        ("A cafe\u0301's door", "a café 's door"),
    ],
)
def test_words(caption, words):
    assert split_words(caption) == words.split()


def test_rare_words_are_unknown_and_long_captions_are_clipped():
    settings = VocabularySettings(min_count=2, max_words=4)
    vocabulary = Vocabulary.count(["A dog's ball", "a dog 's bone"], settings)
    assert vocabulary.decode(vocabulary.encode("A dog's ball, a dog")) == "a dog's <unknown>"


def test_no_frequent_word_is_an_error():
    with pytest.raises(InputError, match=r"vocabulary.min_count"):
        Vocabulary.count(["a dog"], VocabularySettings(min_count=2, max_words=4))
