from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from simicl.evaluation.caption_metrics import Metric, score_captions
from simicl.evaluation.references import CiderD, References

sentences = st.lists(st.sampled_from(["ab", "bc", "cd", "de"]), max_size=9).map(" ".join)
images = st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3))


@given(st.lists(images, min_size=2, max_size=5))
def test_the_scores_of_photos_are_pycocoevalcaps_and_overlap_is_a_tf_idf_cosine(rows):
    captions, true = (dict(enumerate(own)) for own in zip(*rows, strict=True))
    assume(any(map(any, true.values())))
    results = {image: [caption] for image, caption in captions.items()}
    scores = score_captions(captions, References(true), None, Metric("overlap"))
    assert scores.by_image["CIDEr"] == pytest.approx(100 * Cider().compute_score(true, results)[1])
    bleu = 100 * Bleu(4).compute_score(true, results, verbose=0)[0][3]
    assert np.mean(scores.by_image["BLEU-4"]) == pytest.approx(bleu, abs=1e-6)

    count = CountVectorizer(vocabulary=["ab", "bc", "cd", "de"]).transform
    rarity = np.log(len(true) / (count(map(" ".join, true.values())).toarray() > 0).sum(0).clip(1))
    weighed = ([count(own[i]).toarray() * rarity for own in (results, true)] for i in true)
    expected = [100 * cosine_similarity(*both).mean() for both in weighed]
    assert scores.by_image["overlap"] == pytest.approx(expected)


@given(st.lists(sentences, min_size=2, max_size=7))
def test_agreement_is_cider_against_the_other_texts(texts):
    cider = CiderD([[text] for text in texts])

    def plain(text):
        others = [*map(cider.weigh, texts)]
        del others[texts.index(text)]
        return cider.score(text, others) * len(others) / 10

    assert cider.agreements(Counter(texts)) == pytest.approx([*map(plain, Counter(texts))])
    assert plain(texts[cider.consensus(texts)]) == pytest.approx(max(map(plain, texts)))
