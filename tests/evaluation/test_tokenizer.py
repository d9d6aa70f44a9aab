import json
import random
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from simicl.evaluation.tokenizer import tokenize

WORDS = "a A dog Two cats the The runs I it's isn't dog’s t-shirt and/or o'clock cannot U.S. Mr."
WORDS += " 3 2.5 10,000 3:30 1/2 5th $5 50% M&Ms etc. No. café cafe\u0301 Straße Привет Ελλάδα"
WORDS += " गेंद मेज़ தமிழ் বাংলা ไทยนี่ مرحبا שָׁלוֹם 한국어 草地上 flickr.com @user #tag x_y"
ALONE = "<unk> <start> <end> </s> ### - -- — … 😀 👍🏽 ❤️ ★ → & | = + > :) ° © € । 。"
AROUND = ["**{}**", "*{}*", "_{}_", "`{}`", "({})", "[{}]", '"{}"', "“{}”", "«{}»", "<{}>", "{}😀"]
AROUND += ["{}.", "{},", "{}!", "{}?", "{}:", "{};", "{}...", "{}。", "#{}"]


def stanfords(texts):
    # Its rules look into the next line, which here never begins like a sentence or a number.
    lines = [{"caption": line} for text in texts for line in (" ".join(text.split()), "zz")]
    return PTBTokenizer().tokenize({0: lines})[0][::2]


def random_caption(rng):
    def piece():
        word, kind = rng.choice(WORDS.split()), rng.random()
        if kind < 0.15:
            return rng.choice(ALONE.split())
        return rng.choice(AROUND).format(word) if kind < 0.45 else word

    return " ".join(piece() for _ in range(rng.randint(1, 10)))


def differences(texts):
    composed = [normalize("NFC", text) for text in texts]  # Stanford's tells the two forms apart
    both = zip(texts, map(tokenize, texts), stanfords(composed), strict=True)
    return [(text, ours, theirs) for text, ours, theirs in both if ours != theirs]


@pytest.mark.parametrize("seed", [0, 1])
def test_random_text_gets_stanfords_tokens(java, seed):
    rng = random.Random(seed)
    assert differences([random_caption(rng) for _ in range(3000)]) == []


def test_real_captions_get_stanfords_tokens(shared, java):
    references = json.loads((shared / "metrics/magic_coco.references.json").read_text())
    predictions = json.loads((shared / "metrics/magic_coco.predictions.json").read_text())
    texts = [row["caption"] for row in [*references["annotations"], *predictions]]
    flickr = (shared / "flickr8k/Flickr8k.token.txt").read_text().splitlines()
    assert differences([*texts, *(line.partition("\t")[2] for line in flickr)]) == []


@given(st.text(st.sampled_from("|| \n\r\v\f\x85\u2028a.'-/1<>=\"")) | st.text())
def test_tokens_cannot_break_meteors_lines(caption):
    tokens = tokenize(caption)
    assert "|||" not in tokens
    assert len(tokens.splitlines()) <= 1


@pytest.mark.parametrize("text", ["ಹುಲಿ ಹಾಲು", "බල්ලා දුවයි", "ଗୋଟିଏ କୁକୁର", "ខ្មែរ ឆ្កែ"])
def test_vowel_signs_stay_in_their_words(text):
    assert tokenize(text) == normalize("NFC", text)
