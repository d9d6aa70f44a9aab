import pytest
from PIL import Image

from pipeline.datasets.preparation import prepare_pairs
from pipeline.datasets.source import Pair, Source
from pipeline.scoring.scorers import score_pairs
from pipeline.scoring.settings import ScoreSettings


@pytest.fixture
def mixed(flickr):
    """Photos of several shapes, with captions of several lengths, some of them repeated."""
    sizes = [(40, 30), (30, 60), (64, 64), (40, 30), (90, 40)]
    captions = ["red", "A plain blue square , it is", "red " * 60, "it is\ngreen <|endoftext|> 犬"]
    pairs = []
    for number, size in enumerate(sizes):
        path = flickr / f"images/photo{number:02}.jpg"
        Image.open(path).resize(size).save(path)
        pairs += [Pair(path.name, captions[(number + n) % 4], "train", "") for n in range(3)]
    return prepare_pairs(Source(pairs[1::2] + pairs[::2], flickr / "images"))


@pytest.fixture
def photos_and_captions(mixed):
    return [(Image.open(mixed.photo_folder / p.image), p.caption) for p in mixed.pairs.itertuples()]


@pytest.fixture
def score(mixed):
    def run(scorer, section=None, table=mixed, teacher=None):
        sections = {"simi": {"encoder": "unused"}, "random": {"seed": 0}}
        sections |= {scorer: section} if section else {}
        scores = score_pairs(scorer, table, ScoreSettings.model_validate(sections), teacher)
        assert list(scores)[:4] == ["image", "caption", "score", "difficulty"]
        assert scores[["image", "caption"]].equals(table.pairs[["image", "caption"]])
        return scores

    return run
