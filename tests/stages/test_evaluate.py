from types import SimpleNamespace

from simicl.stages import evaluate


def test_captions_that_loop_are_scored_and_warned_of(stages, tmp_path, monkeypatch, capsys):
    stages.fingerprint()
    stages.run("prepare", "test_sets")
    monkeypatch.setattr(evaluate, "ImageFeatures", lambda folder: None)
    stuck = SimpleNamespace(caption=lambda _, images, beam: dict.fromkeys(images, "a red red red"))
    evaluate.on_every_test_set(stuck, 1, tmp_path, None)
    assert "repeat a word" in capsys.readouterr().err and (tmp_path / "scores.json").is_file()
