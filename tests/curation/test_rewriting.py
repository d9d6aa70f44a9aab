"""With a writer that knows what most photos show."""

import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from simicl.curation.findings import Models, find, is_wrong
from simicl.curation.rewriting import Writer, new_captions
from simicl.pairs.sentences import as_a_caption
from simicl.pairs.source import Pair, Source, prepare_pairs
from simicl.pairs.table import Place

from .commands import cleaned, simicl

WRONG = {5: 45, 15: 55, 25: 2, 35: 12}
MISREAD = 25
MODELS = Models("numbers")


def table_of(rows):
    pairs = [Pair(*row, "train", "here", n) for n, row in enumerate(rows)]
    return prepare_pairs(Source(pairs, Place(Path())))


@pytest.fixture
def writer(monkeypatch):
    def caption_photos(table, beam):
        numbers = {name: int(re.findall(r"\d+", name)[0]) for name in table.pairs["image"]}
        own.asked += numbers.values()
        texts = {name: own.text.format(50 if n == MISREAD else n) for name, n in numbers.items()}
        return {name: text for name, text in texts.items() if numbers[name] not in own.refused}

    own = SimpleNamespace(caption_photos=caption_photos, asked=[], refused=[])
    own.text = "Here is thing {}. It has"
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
    assert writer.asked[-3:] == [5, 15, MISREAD] and not set(writer.asked[:-3]) & set(WRONG)
    found = pd.read_parquet("found.parquet")
    assert found["new_caption"].dropna().to_dict() == new
    assert found["action"][[5, 15, MISREAD, 35, 60]].tolist() == ["rewrite"] * 2 + ["drop"] * 3
    assert found["caption"][5] == rows[5][1] and found["code"][5] == "mismatch"


@pytest.mark.parametrize(
    ("refused", "written"), [([15, 35, 0, 1, 2], [5]), (WRONG, []), (set(range(60)) - {5}, [])]
)
def test_a_photo_that_the_writer_refuses_stops_no_other_unless_it_cannot_be_tried(
    rows, writer, refused, written
):
    writer.refused = refused
    cleaned(rows, more=["--rewrite"])
    assert pd.read_parquet("found.parquet")["new_caption"].dropna().index.tolist() == written


def test_a_decision_overrules_it_and_the_findings_serve_as_decisions(rows, writer):
    Path("decisions.csv").write_text("image,action\nphotos/5.png,drop\nphotos/15.png,keep\n")
    _, back = cleaned(rows, more=["--rewrite", "--decisions", "decisions.csv"])
    assert [n for n in writer.asked if n in WRONG] == [MISREAD, 35]
    assert rows[15] in back and len(back) == 58
    pd.read_parquet("found.parquet").to_csv("decisions.csv", index=False)
    assert cleaned(rows, more=["--decisions", "decisions.csv"])[1] == back


def test_a_study_takes_only_captions_that_pass_and_its_folds_ask_about_a_photo_once(rows, writer):
    shared = Writer(None)
    for fold in (rows, rows[:50]):
        table = table_of(fold)
        new = new_captions(table, shared, MODELS, is_wrong(find(table, MODELS).table))
        assert new.dropna().to_dict() == {n: f"Here is thing {n}." for n in (5, 15, 35)}
    assert len(writer.asked) == len(set(writer.asked))


@pytest.mark.parametrize(
    "text", ["Here is thing 0{}.", "Auf diesem Bild sieht man das schöne Ding 0{}."]
)
def test_a_writer_that_is_no_closer_than_the_neighbours_writes_nothing(rows, writer, text):
    """The encoder takes 07 for 7, so the findings would let these pass."""
    writer.text = text
    pd.DataFrame(rows, columns=["image", "caption"]).to_csv("in.csv", index=False)
    said = simicl("clean", "in.csv", "-o", "out.csv", "--rewrite").stderr
    assert "no caption is written, since the writer does no better than copying" in said
    assert len(pd.read_csv("out.csv")) == 56 and not set(writer.asked) & set(WRONG)

    table = table_of(rows)
    assert new_captions(table, None, MODELS, table.pairs["row"].isin(WRONG)).isna().all()


def test_with_too_few_kept_photos_the_writer_is_not_even_asked(rows, writer, capsys):
    table = table_of(rows[:10])
    assert new_captions(table, None, MODELS, table.pairs["row"] == 5).isna().all()
    assert not writer.asked and "could not be tried" in capsys.readouterr().err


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
