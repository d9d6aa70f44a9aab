import pytest
from PIL import Image

from simicl.pairs.source import Pair, Source, prepare_pairs
from simicl.pairs.table import Place
from simicl.scoring.scorers import ScoreSettings, score_pairs


@pytest.fixture
def mixed(flickr):
    """Photos of several shapes, with captions of several lengths, some of them repeated."""
    sizes = [(40, 30), (30, 60), (64, 64), (40, 30), (90, 40)]
    captions = ["red", "A plain blue square , it is", "red " * 60, "it is\ngreen <|endoftext|> 犬"]
    pairs = []
    for number, size in enumerate(sizes):
        path = flickr / f"images/photo{number:02}.jpg"
        Image.open(path).resize(size).save(path)
        pairs += [
            Pair(path.name, captions[(number + n) % 4], "train", "", 3 * number + n)
            for n in range(3)
        ]
    return prepare_pairs(Source(pairs[1::2] + pairs[::2], Place(flickr / "images")))


@pytest.fixture
def photos_and_captions(mixed):
    return [(Image.open(mixed.photo_folder / p.image), p.caption) for p in mixed.pairs.itertuples()]


@pytest.fixture
def score(mixed):
    def run(scorer, section=None, table=mixed, teacher=None):
        sections = {"simi": {"encoder": "unused"}, "random": {"seed": 0}}
        sections |= {scorer: section} if section else {}
        scores = score_pairs(
            scorer, table, ScoreSettings.model_validate(sections).of(scorer), teacher
        )
        assert list(scores)[:4] == ["image", "caption", "score", "difficulty"]
        assert scores[["image", "caption", "row"]].equals(table.pairs[["image", "caption", "row"]])
        return scores

    return run


@pytest.fixture
def sliver(tmp_path):
    sizes = {"wide.png": (1000, 40), "tall.png": (2, 3000)}
    for name, size in sizes.items():
        Image.new("RGB", size, "red").save(tmp_path / name)
    pairs = [Pair(name, "red", "train", "", row) for row, name in enumerate(sizes)]
    return prepare_pairs(Source(pairs, Place(tmp_path)))
