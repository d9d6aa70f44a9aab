import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from pipeline.evaluation.caption_metrics import score_captions
from pipeline.evaluation.meteor import Meteor
from pipeline.evaluation.references import References
from pipeline.evaluation.tokenizer import tokenize

REFERENCES = References({"dog": ["A dog runs on the grass."], "cat": ["Two cats sleep in a box"]})
CAPTIONS = {"cat": "nothing alike", "dog": "a dog runs on the grass"}


@pytest.fixture(scope="module")
def magic(shared):
    """A published system's captions, and their references."""
    references = {}
    for row in json.loads((shared / "metrics/magic_coco.references.json").read_text())[
        "annotations"
    ]:
        references.setdefault(str(row["image_id"]), []).append(row["caption"])
    predictions = json.loads((shared / "metrics/magic_coco.predictions.json").read_text())
    return {str(row["image_id"]): row["caption"] for row in predictions}, references


def test_odd_captions_shift_no_score_onto_another_image(java):
    odd = ["", "a\r\ndog\vruns\fon\u2028grass", "cats ||| sleep", "...", "a red bus"]
    plain = ["zzz", "a dog runs on grass", "cats | | | sleep", "zzz", "a red bus"]
    truths = ["A horse", "A dog\nruns on grass", "Cats ||| sleep", "A boat", "A red bus"]
    references = References({str(n): [truth, truth] for n, truth in enumerate(truths)})
    with closing(Meteor()) as meteor:
        first, second = (
            score_captions(dict(zip("01234", captions, strict=True)), references, meteor)
            for captions in (odd, plain)
        )
        each = [
            meteor.score({0: [tokenize(t)] * 2}, {0: [tokenize(c)]})
            for t, c in zip(truths, odd, strict=True)
        ]
    assert each == [0, 1, 1, 0, 1]
    assert first.cider_by_image == second.cider_by_image
    assert [score > 0 for score in first.cider_by_image.values()] == each
    assert first.overall["METEOR"] == pytest.approx(second.overall["METEOR"], abs=3)


def test_tokens_match_the_java_tokenizer(magic, java):
    captions, references = magic
    texts = [*captions.values(), *(text for group in references.values() for text in group)]
    expected = PTBTokenizer().tokenize({0: [{"caption": " ".join(t.split())} for t in texts]})[0]
    differing = [t for t, tokens in zip(texts, expected, strict=True) if tokenize(t) != tokens]
    # Stanford's rules read letter case around a lone letter's full stop, and in "M&Ms".
    assert len(differing) <= 3, differing


@given(st.text(st.sampled_from("|| \n\r\v\f\x85\u2028a.'-/1")) | st.text())
def test_tokens_cannot_break_meteors_lines(caption):
    tokens = tokenize(caption)
    assert "|||" not in tokens
    assert len(tokens.splitlines()) <= 1


def test_without_java_meteor_is_left_out_and_each_image_keeps_its_cider(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    scores = score_captions(CAPTIONS, REFERENCES)
    assert list(scores.overall) == ["BLEU-4", "ROUGE-L", "CIDEr"]
    assert "needs Java" in scores.left_out["METEOR"]
    assert scores.cider_by_image == pytest.approx({"dog": 1000, "cat": 0})
    assert REFERENCES.cider(CAPTIONS) == scores.overall["CIDEr"] == pytest.approx(500)
    assert capsys.readouterr().out == ""


def test_a_java_that_fails_is_reported_with_its_message(tmp_path, monkeypatch):
    (tmp_path / "java").write_text("#!/bin/sh\necho 'No runtime is installed' >&2\nexit 1\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    scores = score_captions(CAPTIONS, REFERENCES)
    assert "METEOR" not in scores.overall
    assert scores.left_out["METEOR"] == "Java failed: No runtime is installed"
