import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from pipeline.evaluation.references import PreparedCider

sentences = st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join)
images = st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3))


@given(st.lists(images, min_size=1, max_size=5))
def test_prepared_cider_is_pycocoevalcaps(rows):
    captions, references = zip(*rows, strict=True)
    assume(any(map(any, references)))
    results = {image: [caption] for image, caption in enumerate(captions)}
    _, expected = Cider().compute_score(dict(enumerate(references)), results)
    assert PreparedCider(references).by_image(captions) == pytest.approx(expected.tolist())
