from pathlib import Path

import pytest

from pipeline.errors import InputError
from stages import fingerprint, workspace

PARAMS = (Path(__file__).parents[2] / "params.yaml").read_text()


@pytest.fixture
def first_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new):
        assert PARAMS.count(old) == 1
        Path("params.yaml").write_text(PARAMS.replace(old, new))
        workspace._read_params.cache_clear()
        fingerprint.main()

    return run


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L: 3", "l: 3", "curriculum: unknown key 'l'. Valid keys: L"),
        ("seeds:", "seed:", "unknown key 'seed'. Valid keys: dataset, datasets, methods, seeds"),
        (
            "pictures:",
            "picture:",
            "datasets.scenes: unknown key 'picture'. Valid keys: layout, pic",
        ),
        ("pictures: 200", "pictures: 3", "datasets.scenes.pictures: .* 14, not 3"),
        ("layout: scenes", "layout: web", "unknown layout 'web'. Valid layouts: scenes, flickr8k"),
        ("random, simi,", "Simi,", "unknown method 'Simi'. Valid methods: vanilla, random, simi"),
        ("random, simi,", "vanilla,", "methods: 'vanilla' is listed twice"),
        ("method: simi", "method: best", "report.method: unknown method 'best'"),
        ("seeds: [0]", "seeds: []", "seeds: List should have at least 1 item"),
        (
            "dataset: scenes",
            "dataset: coc",
            "unknown dataset 'coc'. Valid datasets: scenes, flickr8k",
        ),
        ("dataset: scenes", "dataset: flickr8k", "datasets.flickr8k.root is not set"),
        ("L: 3", "L: 0", "curriculum.L: Input should be greater than or equal to 1, not 0"),
        ("L: 3", "L: 2.5", "curriculum.L: Input should be a valid integer, not 2.5"),
        ("L: 3", "L: true", "curriculum.L: Input should be a valid integer, not True"),
        ("L: 3", "L: 561", "curriculum.L is 561, but there are only 560 training pairs"),
        ("heads: 4", "heads: 7", "model: width .* must be a multiple of heads"),
        ("  heads: 4", "", "model.heads: Field required"),
        (
            "[vanilla, ",
            "[",
            "bootstrap scores pairs with the trained vanilla model, so vanilla must",
        ),
        ("lambda: 0.6", "lambda: 6", "score.addup.lambda: Input should be less than or equal to 1"),
        ("lambda: 0.6", "weight: 0.6", "unknown key 'weight'. Valid keys: lambda, K"),
        ("simi-clip:", "clip:", "unknown key 'clip'. Valid keys: simi, random, simi-clip"),
        ("architecture: transformer", "architecture: lstm", "'transformer', 'butd' or 'aoanet'"),
        ("sampling_max: 0.0", "sampling_max: 0.2", "scheduled_sampling_max is for butd and aoanet"),
        ("test_sets: []", "test_sets: [cocoa]", "unknown dataset 'cocoa'"),
        ("test_sets: []", "test_sets: [coco]", "datasets.coco.root is not set"),
        ("test_sets: []", "test_sets: [scenes]", "the data set that is trained on"),
        ("bottom-up\n  encoder: ", "\n  encoder: bottom-up # ", "scenes.regions is not set"),
        ("L: 3", "L: [3", "params.yaml is not valid YAML"),
    ],
)
def test_a_wrong_parameter_stops_the_first_stage(first_stage, old, new, message):
    with pytest.raises(InputError, match=message):
        first_stage(old, new)


@pytest.mark.parametrize("rate", ["3e-4", "1"])
def test_a_number_may_be_written_in_any_usual_way(first_stage, rate):
    first_stage("learning_rate: ", f"learning_rate: {rate} # ")
    assert workspace.params(float, "train", "learning_rate") == float(rate)
