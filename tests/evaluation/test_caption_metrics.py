from contextlib import closing

import pytest

from simicl.evaluation.caption_metrics import score_captions
from simicl.evaluation.java_metrics import Meteor
from simicl.evaluation.references import References
from simicl.evaluation.tokenizer import tokenize

REFERENCES = References({"dog": ["A dog runs on the grass."], "cat": ["Two cats sleep in a box"]})
CAPTIONS = {"cat": "nothing alike", "dog": "a dog runs on the grass"}


@pytest.mark.slow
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
    assert first.by_image["CIDEr"] == second.by_image["CIDEr"]
    assert [score > 0 for score in first.by_image["CIDEr"]] == each
    assert first.overall["METEOR"] == pytest.approx(second.overall["METEOR"], abs=3)


def test_without_java_meteor_is_left_out_and_each_image_keeps_its_cider(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    scores = score_captions(CAPTIONS, REFERENCES, Meteor())
    assert list(scores.overall) == ["BLEU-4", "ROUGE-L", "CIDEr"]
    assert "needs Java" in scores.left_out["METEOR"]
    assert scores.by_image["CIDEr"] == pytest.approx([1000, 0])
    assert scores.overall["CIDEr"] == pytest.approx(500)
    assert capsys.readouterr().out == ""


def test_a_java_that_fails_is_reported_with_its_message(tmp_path, monkeypatch):
    (tmp_path / "java").write_text("#!/bin/sh\necho 'No runtime is installed' >&2\nexit 1\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    scores = score_captions(CAPTIONS, REFERENCES, Meteor())
    assert "METEOR" not in scores.overall
    assert scores.left_out["METEOR"] == "Java failed: No runtime is installed"
