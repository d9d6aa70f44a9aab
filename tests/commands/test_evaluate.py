import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SIMICL = Path(sys.executable).with_name("simicl")
REFERENCES = [{"image_id": 1, "caption": "A dog runs on grass"}, {"image_id": 2, "caption": "Cats"}]
DOG, CATS = ({**row, "image_id": str(row["image_id"])} for row in REFERENCES)


@pytest.fixture
def evaluate(tmp_path):
    """Without Java."""

    def run(predictions, *options):
        (tmp_path / "mine.json").write_text("\ufeff" + json.dumps(predictions), encoding="utf-8")
        (tmp_path / "true.json").write_text(json.dumps({"annotations": REFERENCES}))
        command = [SIMICL, "evaluate", "mine.json", "--references", "true.json", *options]
        environment = os.environ | {"PATH": ""}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, capture_output=True
        )

    return run


@pytest.mark.slow
def test_the_published_scores(shared, java, monkeypatch):
    # In this locale, pycocoevalcap's own METEOR fails and then hangs.
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    files = [shared / f"metrics/magic_coco.{name}.json" for name in ("predictions", "references")]
    command = [SIMICL, "evaluate", files[0], "--references", files[1], "--json"]
    scores = json.loads(subprocess.check_output(command))
    assert scores.pop("METEOR") == pytest.approx(17.4, abs=0.1)
    assert scores.pop("SPICE", 11.3) == pytest.approx(11.3, abs=0.1)  # where CoreNLP is installed
    assert scores == pytest.approx({"BLEU-4": 12.878, "ROUGE-L": 39.879, "CIDEr": 49.289}, abs=0.01)


def test_scores_go_to_standard_output_and_reasons_to_standard_error(evaluate):
    result = evaluate([{**CATS, "caption": ""}, DOG])
    assert result.stdout.split() == ["BLEU-4", "81.9", "ROUGE-L", "50.0", "CIDEr", "500.0"]
    assert "Warning: 1 of 2 captions are empty" in result.stderr
    assert "METEOR is left out: it needs Java" in result.stderr


def test_one_image_has_no_cider(evaluate):
    result = evaluate([DOG], "--only-predicted", "--json")
    assert json.loads(result.stdout) == {"BLEU-4": 100, "ROUGE-L": 100}
    assert "CIDEr is left out" in result.stderr


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([DOG], "mine.json is missing the prediction for 1 image(s) of true.json:\n  image 2"),
        (
            [DOG, CATS, REFERENCES[0]],
            "duplicate prediction(s):\n  image 1 (record [0] and record [2])",
        ),
        (
            [DOG, CATS, {**DOG, "image_id": 3}],
            "no reference for 1 image(s) of mine.json:\n  image 3",
        ),
        ([DOG, {"image_id": 2}], "[1].caption: is missing"),
        ("A dog", "mine.json is neither a list of pairs"),
    ],
)
def test_predictions_that_do_not_match_are_named(evaluate, predictions, message):
    result = evaluate(predictions, "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr and "Traceback" not in result.stderr
