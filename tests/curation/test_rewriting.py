"""With a writer that knows what most photos show."""

import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from pipeline.curation.findings import Models, find, is_wrong
from pipeline.curation.rewriting import new_captions
from pipeline.pairs.sentences import without_unfinished_end
from pipeline.pairs.source import Pair, Source, prepare_pairs
from pipeline.pairs.table import Place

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
    monkeypatch.setattr("pipeline.captioning.model_folder.named_captioner", lambda name: own)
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


@pytest.mark.parametrize("whole", ["a dog runs", "A dog. It runs.", 'A sign. It says "Stop."'])
def test_only_an_unfinished_later_sentence_is_cut(whole):
    assert without_unfinished_end(whole) == whole
    assert (
        without_unfinished_end(f"Look. {whole.capitalize()}. And th")
        == f"Look. {whole.capitalize()}."
    )
