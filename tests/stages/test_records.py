"""Which stages a change reaches through their records."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from simicl.stages.records import VERSIONS, source_of

PROJECT = Path(__file__).parents[2]
STAGES = YAML(typ="safe").load(PROJECT / "dvc.yaml")["stages"]
STUDY = {
    "methods": ["vanilla", "simi", "filter", "conditioned", "simi-5", "mine"],
    "define.simi-5": {"score": "simi", "L": 5},
    "define.mine": {"score": "mine", "pacing": "even"},
}
PRETRAINED = {"model.architecture": "pretrained"}
PLUGINS = {
    "mine.py": "import helper\nfrom simicl.api import scorer\nscorer('mine')(len)\n",
    "helper.py": "",
    "even.py": "from simicl.api import pacing\npacing('even')(lambda time, first: 1)\n",
    "unused.py": "from simicl.api import scorer\nscorer('unused')(len)\n",
}


@pytest.fixture
def study(stages):
    for name, code in PLUGINS.items():
        Path("plugins", name).write_text(code)
    return stages


def changed(before, after):
    names = {name for name in before if before[name] != after[name]} - {"report", "params"}
    return {"train" if name.startswith("train/") else name for name in names}


@pytest.mark.parametrize(
    ("base", "changes", "reached"),
    [
        ({}, {"curriculum.L": 4}, {"curriculum/simi", "curriculum/mine"}),
        ({}, {"curriculum.steps": 9}, {"curriculum/mine"}),
        ({}, {"curriculum.levels": 4}, {"curriculum/conditioned"}),
        ({}, {"define.simi-5.L": 6, "define.clean-simi.L": 6}, {"curriculum/simi-5"}),
        ({}, {"define.mine.easy": "high"}, {"score/mine", "curriculum/mine"}),
        ({}, {"model.prompt": "Say.", "model.attention_width": 8, "train.decay_every": 9}, set()),
        ({}, {"score.addup.K": 3, "compute.processes": 2, "noise.seed": 1}, set()),
        ({}, {"retrieval.model.adapter_width": 8, "report.baseline": "simi"}, set()),
        ({}, {"curriculum.writer": "other/model"}, set()),
        ({"methods": ["rewrite"]}, {"curriculum.writer": "other/model"}, {"curriculum/rewrite"}),
        ({}, {"datasets.scenes.captions_per_photo": 1}, {"prepare"}),
        ({}, {"model.heads": 2}, {"budget", "train"}),
        ({}, {"retrieval.model.gru_width": 8}, {"train_retrieval"}),
        ({}, {"evaluate.beam": 2}, {"train", "evaluate"}),
        ({}, {"report.metric": "overlap", "evaluate.java_metrics": True}, {"evaluate"}),
        ({}, {"folds": 5}, {"prepare"}),
        (
            {"methods": ["vanilla", "bootstrap"]},
            {"model.heads": 2},
            {"budget", "train", "score/bootstrap"},
        ),
        (PRETRAINED, {"model.width": 8, "vocabulary.min_count": 1}, set()),
        (PRETRAINED, {"model.prompt": "Say."}, {"budget", "train", "evaluate"}),
    ],
)
def test_a_parameter_reaches_only_what_reads_it(study, base, changes, reached):
    assert changed(study.fingerprint(STUDY | base), study.fingerprint(changes)) == reached


def test_a_plugins_files_reach_only_the_methods_that_use_it(study):
    reached = {"unused.py": set(), "even.py": {"curriculum/mine"}, "helper.py": {"score/mine"}}
    reached |= {"mine.py": {"score/mine"}, "weights.bin": {"score/mine", "curriculum/mine"}}
    for name, records in reached.items():
        before = study.fingerprint(STUDY)
        Path("plugins", name).write_text(PLUGINS.get(name, "") + "# edited")
        assert changed(before, study.fingerprint()) == records, name


def test_a_commit_on_the_hub_reaches_the_stages_that_load_the_model(study, monkeypatch):
    monkeypatch.setattr("simicl.workspace.pins.current_commit", lambda name: "a" * 40)
    before = study.fingerprint({"methods": ["vanilla", "simi"], "features.encoder": "other/model"})
    pins = Path("models.json")
    pins.write_text(re.sub(r'(siglip-base.*")a', r"\1b", pins.read_text()))
    assert changed(before, study.fingerprint()) == {"score/simi", "findings"}


def test_every_stage_has_a_version_and_depends_on_its_record():
    assert set(STAGES) == {"fingerprint", *VERSIONS}
    for name in VERSIONS:
        deps = STAGES[name].get("do", STAGES[name])["deps"]
        assert deps[0].replace("/${item}", "") == f"data/fingerprints/{name}.json"


def test_in_a_checkout_a_stage_depends_on_the_source_that_it_imports(study):
    names = {f"{file.parent.name}/{file.name}" for file in source_of("train")}
    assert {"stages/workspace.py", "captioning/butd.py", "training/loop.py"} <= names
    assert not {"report/page.py", "formats/coco.py", "stages/report.py"} & names
    assert b'"source"' in study.fingerprint()["train/simi"]


def test_no_stage_and_no_plugin_imports_torch_before_it_has_work():
    modules = ["simicl.api", *(f"simicl.stages.{name}" for name in STAGES)]
    code = f"import sys, {', '.join(modules)}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
