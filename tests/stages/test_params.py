import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from simicl.core.errors import InputError
from simicl.workspace.schema import Params

PROJECT = Path(__file__).parents[2]
PARAMS = (PROJECT / "params.yaml").read_text()


@pytest.fixture
def first_stage(stages):
    def run(old, new):
        assert PARAMS.count(old) == 1
        Path("params.yaml").write_text(PARAMS.replace(old, new))
        stages.run("fingerprint")

    return run


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L: 3", "l: 3", "curriculum: unknown key 'l'. Valid keys: L"),
        ("seeds:", "seed:", "unknown key 'seed'. Valid keys: dataset, datasets, methods, define"),
        (
            "pictures:",
            "picture:",
            "datasets.scenes: unknown key 'picture'. Valid keys: .*layout, pic",
        ),
        ("pictures: 200", "pictures: 3", "datasets.scenes.pictures: .* 14, not 3"),
        ("layout: scenes", "layout: web", "unknown layout 'web'. Valid layouts: scenes, flickr8k"),
        ("random, simi,", "Simi,", "unknown method 'Simi'. Valid methods: vanilla, random, simi"),
        ("random, simi,", "vanilla,", "methods: 'vanilla' is listed twice"),
        ("method: simi", "method: best", "report.method: unknown method 'best'"),
        ("seeds: [0, 1, 2, 3, 4]", "seeds: []", "seeds: List should have at least 1 item"),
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
        ("  patience: 2", "", "train.patience: Field required"),
        (
            "[vanilla, ",
            "[bootstrap, ",
            "bootstrap scores pairs with the trained vanilla model, so vanilla must",
        ),
        ("lambda: 0.6", "lambda: 6", "score.addup.lambda: Input should be less than or equal to 1"),
        ("lambda: 0.6", "weight: 0.6", "unknown key 'weight'. Valid keys: lambda, K"),
        ("simi-clip:", "clip:", "unknown key 'clip'. Valid keys: .*simi-clip"),
        (
            "architecture: transformer",
            "architecture: lstm",
            "Valid architectures: transformer, butd",
        ),
        ("sampling_max: 0.0", "sampling_max: 0.2", "scheduled_sampling_max is for butd and aoanet"),
        ("test_sets: []", "test_sets: [cocoa]", "unknown dataset 'cocoa'"),
        ("test_sets: []", "test_sets: [coco]", "datasets.coco.root is not set"),
        ("test_sets: []", "test_sets: [scenes]", "the data set that is trained on"),
        ("bottom-up\n  encoder: ", "\n  encoder: bottom-up # ", "scenes.regions is not set"),
        ("joint_width:", "width:", "retrieval.model: unknown key 'width'. Valid keys: joint_width"),
        ("encoder: null", "encoder: bottom-up", "retrieval.encoder: for bottom-up, set features"),
        ("pacing: baby-step", "pacing: sqrt", "unknown pacing rule 'sqrt'. Valid .*: baby-step"),
        ("  rate: 0.0", "  rate: 40", "noise.rate: Input should be less than or equal to 1"),
        ("processes: 1", "processes: 0", "compute.processes: Input should be greater"),
        ("beam: 3", "beam: 100000", "evaluate.beam: Input should be less than or equal to 1000"),
        ("baseline: null", "baseline: anti", "report.baseline: 'anti' is not listed in methods"),
        ("max_steps: auto", "max_steps: many", "train.max_steps: must be auto or a whole number"),
        ("metric: CIDEr", "metric: cider", "no metric 'cider'. Valid metrics: CIDEr, BLEU-4"),
        ("by: null", "by: kind", "report.by: a column needs a caption file"),
        ("L: 3", "L: [3", "params.yaml is not valid YAML"),
    ],
)
def test_a_wrong_parameter_stops_the_first_stage(first_stage, old, new, message):
    with pytest.raises(InputError, match=message):
        first_stage(old, new)


@pytest.mark.parametrize("rate", ["3e-4", "1"])
def test_a_number_may_be_written_in_any_usual_way(first_stage, rate):
    first_stage("\n  learning_rate: ", f"\n  learning_rate: {rate} # ")
    record = json.loads(Path("data/fingerprints/budget.json").read_text())
    assert record["runs"]["recipe"]["train"]["learning_rate"] == float(rate)


@pytest.mark.parametrize(
    ("model", "rate"),
    [({}, 0.002), ({"adapt": "whole"}, 0.001), ({"pretrained": "google/gemma-3-4b-it"}, 0.001)],
)
def test_the_learning_rate_follows_the_pretrained_model(model, rate):
    params = YAML(typ="safe").load(PARAMS)
    params["train"]["learning_rate"] = "auto"
    with pytest.raises(ValueError, match="auto is for a pretrained model"):
        Params.model_validate(params)
    params["model"] |= {"architecture": "pretrained", **model}
    assert Params.model_validate(params).train.learning_rate == rate


def test_an_adapter_needs_an_encoder_that_reads_text():
    retrieval = {"encoder": "vgg19", "model": {"architecture": "adapter"}}
    with pytest.raises(ValueError, match="is adapter, but vgg19 reads no text"):
        Params.model_validate(YAML(typ="safe").load(PARAMS) | {"retrieval": retrieval})


def test_a_scorer_that_needs_retrieval_says_so(stages):
    changes = {
        "methods": ["mine"],
        "define.mine": {"score": "simi-vse"},
        "retrieval.enabled": False,
    }
    with pytest.raises(InputError, match=r"mine .* retrieval.enabled must be true"):
        stages.fingerprint(changes)


def test_an_adapter_gives_a_cosine_but_no_uncertainty(stages):
    adapter = {"retrieval.enabled": True, "retrieval.model.architecture": "adapter"}
    defined = {"methods": ["simi-vse", "mine"], "define.mine": {"score": "uncertainty"}}
    with pytest.raises(InputError, match=r"valid:\n  methods: mine would put wrong pairs first"):
        stages.fingerprint(adapter | defined)


def test_a_key_that_is_left_out_keeps_the_meaning_of_an_older_file():
    old = Params.model_validate(YAML(typ="safe").load(PROJECT / "tests/formats/v1/params.yaml"))
    new = Params.model_validate(YAML(typ="safe").load(PARAMS))
    for section in ("score", "retrieval", "test_sets", "noise", "compute", "curriculum"):
        assert getattr(old, section) == getattr(new, section)
    assert (old.folds, old.train.stop, old.evaluate.consensus) == (1, "patience", 0)
    assert (old.report.metric, old.report.by) == ("CIDEr", None)


@pytest.mark.parametrize(
    "recipe", sorted(PROJECT.glob("recipes/*.txt")), ids=lambda file: file.stem
)
def test_a_recipe_sets_existing_keys_to_valid_values(recipe, tmp_path):
    from dvc.utils.hydra import apply_overrides  # which refuses an unknown key

    (file := tmp_path / "params.yaml").write_text(PARAMS, "utf-8")
    apply_overrides(file, [line.removeprefix("-S ") for line in recipe.read_text().splitlines()])
    Params.model_validate(YAML(typ="safe").load(file))


def test_an_experiment_can_empty_a_list_that_another_has_filled(tmp_path):
    """DVC writes a broken file if a comment or an empty line follows such a list."""
    from dvc.utils.hydra import apply_overrides

    (file := tmp_path / "params.yaml").write_text(PARAMS, "utf-8")
    for value in ("[coco]", "[]"):
        apply_overrides(file, [f"{key}={value}" for key in ("test_sets", "compute.launcher")])
    assert YAML(typ="safe").load(file) == YAML(typ="safe").load(PARAMS)
