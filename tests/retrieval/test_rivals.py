import numpy as np
import pytest

from simicl.core.files import read_record
from simicl.encoders import cached
from simicl.retrieval.confidence import SHIPPED_FILE
from simicl.retrieval.search import Searcher

WORDS = ["hydrant", "red", "yellow", "maroon", "gray"]


def photos_with(*cosines):
    """Each with its cosines with WORDS. The rest of a photo is in no text and no other photo."""
    rest = np.sqrt(1 - np.square(cosines).sum(1))
    return np.float32(np.hstack([cosines, np.diag(rest), np.zeros((len(rest), 1))]))


# Two yellow ones fill the picture, and a red one and a maroon one stand far off.
PHOTOS = photos_with(
    [0.13, 0, 0.07, 0, 0], [0.125, 0, 0.07, 0, 0], [0.08, 0.035, 0, 0, 0], [0.01, 0, 0, 0.1, 0]
)


@pytest.fixture
def encoder():
    class Words:
        def embed_captions(self, captions):
            rows = [[word in text.lower() for word in WORDS] for text in captions]
            return {
                "pooled": np.float32([[*row, *[0] * len(PHOTOS), not any(row)] for row in rows])
            }

    digest = read_record(SHIPPED_FILE)["encoder_sha256"]
    return cached.CachedEncoder("words", cached.PretrainedModel("words", digest, Words))


def test_a_photo_that_fits_a_rival_sinks_and_keeps_its_cosine(encoder):
    before, after = (
        Searcher(encoder, tries).photos_by_text("A RED hydrant", PHOTOS, 3)
        for tries in (False, True)
    )
    assert [match.target for match in before.matches] == [0, 1, 2]
    assert [(m.target, m.rival) for m in after.matches] == [(2, None), (0, "yellow"), (1, "yellow")]
    assert after.matches[1].cosine == pytest.approx(before.matches[0].cosine)
    assert after.matches[1].confidence < 0.2 < 0.5 < before.matches[0].confidence


@pytest.mark.parametrize("colour", ["red", "Gray"])
def test_a_best_match_that_fits_a_rival_gets_a_warning(encoder, colour):
    found = Searcher(encoder).photos_by_text(f"a {colour} hydrant", PHOTOS[:2], 1)
    assert found.unsure and found.matches[0].rival == "yellow"


@pytest.mark.parametrize("query", ["a hydrant", "a yellow and red hydrant"])  # maroon is a red
def test_a_query_with_no_rival_is_answered_as_without_them(encoder, query):
    before, after = (
        Searcher(encoder, tries).photos_by_text(query, PHOTOS, 4) for tries in (False, True)
    )
    assert before == after
