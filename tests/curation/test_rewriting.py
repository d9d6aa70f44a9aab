"""With a writer that knows what most photos show."""

import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from simicl.curation.findings import Models, find, is_wrong
from simicl.curation.rewriting import new_captions
from simicl.pairs.sentences import as_a_caption
from simicl.pairs.source import Pair, Source, prepare_pairs
from simicl.pairs.table import Place

from .test_lose_nothing import cleaned

WRONG = {5: 45, 15: 55, 25: 2, 35: 12}
MISREAD = 25


@pytest.fixture
def writer(monkeypatch):
    def caption_photos(table, beam):
        numbers = {name: int(re.findall(r"\d+", name)[0]) for name in table.pairs["image"]}
        own.asked += numbers.values()
        return {name: own.text.format(50 if n == MISREAD else n) for name, n in numbers.items()}

    own = SimpleNamespace(caption_photos=caption_photos, asked=[], text="Here is thing {}. It has")
    monkeypatch.setattr("simicl.captioning.model_folder.named_captioner", lambda name: own)
    return own


@pytest.fixture
def rows(numbered):
    images, captions = numbered
    return [
        (image, captions[WRONG.get(n, n)] + " too" * (n in WRONG)) for n, image in enumerate(images)
    ]


def test_a_training_photo_gets_one_caption_that_passes_and_a_held_out_one_none(rows, writer):
    rows += [(rows[5][0], ""), ("absent.png", "Gone")]
    rows = [(*row, "test" if n == 35 else "train") for n, row in enumerate(rows)]
    _, back = cleaned(rows, ["image", "caption", "split"], ["--rewrite"])
    new = {n: f"Here is thing {n}." for n in (5, 15)}
    kept = [(n, row) for n, row in enumerate(rows[:60]) if n not in (MISREAD, 35)]
    assert back == [(image, new.get(n, caption), split) for n, (image, caption, split) in kept]
    assert writer.asked == [5, 15, MISREAD]
    found = pd.read_parquet("found.parquet")
    assert found["new_caption"].dropna().to_dict() == new
    assert found["action"][[5, 15, MISREAD, 35, 60]].tolist() == ["rewrite"] * 2 + ["drop"] * 3
    assert found["caption"][5] == rows[5][1] and found["code"][5] == "mismatch"


@pytest.mark.parametrize("written", [{}, {"photos/5.png": "Here is thing 5."}])
def test_a_photo_that_the_writer_refuses_stops_no_other(rows, writer, written):
    writer.caption_photos = lambda table, beam: written
    cleaned(rows, more=["--rewrite"])
    found = pd.read_parquet("found.parquet").set_index("image")
    assert found["new_caption"].dropna().to_dict() == written


def test_a_decision_overrules_it_and_the_findings_serve_as_decisions(rows, writer):
    Path("decisions.csv").write_text("image,action\nphotos/5.png,drop\nphotos/15.png,keep\n")
    _, back = cleaned(rows, more=["--rewrite", "--decisions", "decisions.csv"])
    assert writer.asked == [MISREAD, 35] and rows[15] in back and len(back) == 58
    pd.read_parquet("found.parquet").to_csv("decisions.csv", index=False)
    assert cleaned(rows, more=["--decisions", "decisions.csv"])[1] == back


@pytest.mark.parametrize(
    ("text", "passing"),
    [("Here is thing {}.", [5, 15, 35]), ("Auf diesem Bild sieht man das schöne Ding {}.", [])],
)
def test_a_study_takes_only_captions_that_pass_in_its_own_language(rows, writer, text, passing):
    pairs = [Pair(*row, "train", "here", n) for n, row in enumerate(rows)]
    table, models = prepare_pairs(Source(pairs, Place(Path()))), Models("numbers")
    writer.text = text
    new = new_captions(table, None, models, is_wrong(find(table, models).table))
    assert new.dropna().to_dict() == {n: text.format(n) for n in passing}


@pytest.mark.parametrize(
    ("answer", "caption"),
    [
        ("a dog runs", "a dog runs"),
        ('A sign. It says "Stop."', 'A sign. It says "Stop."'),
        ("A dog. It runs. And th", "A dog. It runs."),
        ("In the park there is a picture of a dog.", "In the park there is a picture of a dog."),
        ("A photo of a dog on a wall.", "A photo of a dog on a wall."),
        ("Here is an image of a dog.", "A dog."),
        ("Image shows a dog in the first picture and a dog.", "A dog."),
        ("In the picture we can see a dog.", "A dog."),
        ("In the foreground of this image, there are two dogs.", "Two dogs."),
        ("In the first image, a dog runs, while in the second image, it sits.", "A dog runs."),
        ("In the first image, a dog runs. In the second image, it", "A dog runs."),
    ],
)
def test_a_models_answer_becomes_a_caption(answer, caption):
    assert as_a_caption(answer) == caption
