"""Against a stand-in for Java: CoreNLP cannot be assumed."""

import sys

import pytest

from simicl.evaluation import java_metrics
from simicl.evaluation.java_metrics import MetricUnavailableError

REFERENCES = {"b": ["a dog", "a pet"], "a": ["a cat"], "c": ["a cow"]}
CAPTIONS = {"a": ["a cat"], "b": ["a pet"], "c": [""]}
SCORES = """
given, written = sys.argv[sys.argv.index("-jar") + 2], sys.argv[sys.argv.index("-out") + 1]
print("chatter")
rows = json.load(open(given))
for row in rows:
    row["scores"] = {"All": {"f": 1 / len(row["refs"]) if row["test"] else None}}
json.dump(rows[::-1], open(written, "w"))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def run(version, program, jars=("", "-models")):
        (tmp_path / "lib").mkdir()
        for part in jars:
            (tmp_path / f"lib/stanford-corenlp-3.6.0{part}.jar").touch()
        answer = f"if '-version' in sys.argv: sys.exit('openjdk version \"{version}\"')"
        (tmp_path / "java").write_text(f"#!{sys.executable}\nimport json, sys\n{answer}\n{program}")
        (tmp_path / "java").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(java_metrics, "FOLDER", tmp_path)

    return run


def test_the_mean_f_score_counts_an_empty_caption_as_zero(install, capfd):
    install("1.8.0_472", SCORES)
    assert java_metrics.spice_score(REFERENCES, CAPTIONS) == pytest.approx((0.5 + 1 + 0) / 3)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("1.8.0", SCORES, [""]), "get_stanford_models"),
        (("17.0.2", SCORES), "the PATH has Java 17"),
        (("1.8.0", "sys.exit('Parsing\\njava.lang.OutOfMemoryError')"), "failed: java.lang.OutOf"),
        (("1.8.0", "pass"), "Java failed"),
    ],
)
def test_why_it_cannot_run(install, arguments, reason):
    install(*arguments)
    with pytest.raises(MetricUnavailableError, match=reason):
        java_metrics.spice_score(REFERENCES, CAPTIONS)
