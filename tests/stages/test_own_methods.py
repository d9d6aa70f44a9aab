"""Definitions, plug-ins and scores from a column, up to the plan."""

from pathlib import Path

import pandas as pd
import pytest

from simicl.core.errors import InputError

HEADER = "import numpy as np\nfrom simicl.api import pacing, scorer\n"


def plan_of(stages, changes=(), **definition):
    stages.fingerprint({"methods": ["mine"], "define.mine": definition, **dict(changes)})
    stages.run("prepare", "noise", "score mine", "findings", "curriculum mine")
    return pd.read_parquet("data/plans/mine/plan.parquet")


def write_scorer(returned, name="own", file="own.py"):
    code = f"@scorer({name!r})\ndef own(pairs):\n    return {returned}\n"
    Path("plugins", file).write_text(HEADER + code)


def test_the_example_orders_by_length_and_merges_by_its_rule(stages):
    example = Path(__file__).parents[2] / "plugins/example.py"
    Path("plugins/example.py").write_bytes(example.read_bytes())
    plan = plan_of(stages, score="example", pacing="example", steps=100, easy="high")
    by_bucket = plan.sort_values("bucket").groupby("bucket")["caption"]
    assert by_bucket.apply(lambda own: own.str.len().max()).is_monotonic_decreasing
    assert (plan["bucket"] == 1).sum() == round(len(plan) / 3) and plan["bucket"].max() > 10


def test_a_scorer_may_sort_its_pairs_and_open_their_photos(stages):
    write_scorer("pairs.sort_values('caption').pipe(lambda p: p['row'] + p['path'].map(size) * 0)")
    with Path("plugins/own.py").open("a") as file:
        file.write("from os.path import getsize as size\n")
    assert plan_of(stages, score="own")["bucket"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("[1, 2]", "returned 2 scores for 88 pairs"),
        ("np.ones((88, 2))", r"returned the shape \(88, 2\)"),
        ("None", "returned nothing"),
        ("pairs['caption']", "must return numbers"),
        (
            "pairs['row'].where(pairs['row'] != 5)",
            r"NaN or infinity for 1 pair\(s\):\s+row 5, scene",
        ),
        ("pairs.set_index('image')['row']", "whose index is not that of `pairs`"),
        ("1 / 0", r'failed.\nTraceback.*\n.*own.py", line 5, in own\n(.|\n)*ZeroDivisionError'),
        ("exit(0)", "failed"),
    ],
)
def test_a_bad_scorer_is_named(stages, returned, message):
    write_scorer(returned)
    with pytest.raises(InputError, match=rf"scorer 'own' \(plugins/own.py\).*{message}"):
        plan_of(stages, score="own")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("scorer('own')(len)", "'own' is registered twice: in plugins/other.py, line 3, and in"),
        ("scorer('simi')(len)", r"'simi' \(plugins/other.py\) has the name of one of simicl's"),
        ("pacing('root')(min)", "'root' .* has the name of one of simicl's"),
        ("@scorer\ndef a(pairs): ...", r'(?s)other.py", line 3.*needs a name, as in @scorer\("'),
        ("def broken(:", r'(?s)other.py cannot be loaded.*other.py", line 3.*SyntaxError'),
        ("import absent", r"(?s)other.py cannot be loaded.*No module named 'absent'"),
        ("pacing('rule')(lambda time, first: 1 - time / 2)", "'rule' .* 0.975 at time 0.05"),
        ("pacing('rule')(lambda time, first: np.nan)", "'rule' .* returned nan at time 0"),
        ("pacing('rule')(lambda time, first: 0.5)", "'rule' .* must start above 0 and end at 1"),
        ("pacing('rule')(lambda time: 1)", r"(?s)'rule' .* failed.*positional argument"),
    ],
)
def test_a_bad_plugin_stops_the_first_stage(stages, code, message):
    write_scorer("pairs['row']")
    Path("plugins/other.py").write_text(HEADER + code)
    with pytest.raises(InputError, match=message):
        stages.fingerprint({"methods": ["mine"], "define.mine": {"score": "own", "pacing": "rule"}})


def test_a_plugin_may_import_another(stages):
    write_scorer("pairs['row']", "first", "zebra.py")
    write_scorer("-__import__('zebra').own(pairs)")
    Path("plugins/another.py").write_text("import zebra")
    assert plan_of(stages, score="own")["bucket"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("name", "definition", "message"),
    [
        ("mine", {"score": "smi"}, "define.mine.score: unknown score 'smi'. Valid .*column:NAME"),
        ("mine", {"score": "simi", "l": 5}, "define.mine: unknown key 'l'"),
        ("mine", {"score": "simi", "L": 89}, "define.mine.L is 89, but there are only 88"),
        (
            "mine",
            {"score": "simi", "drop": 20},
            "define.mine.drop: must be none, wrong, doubted, or a share",
        ),
        ("mine", {"score": "simi", "order": "none", "L": 2}, "define.mine: L, pacing and steps"),
        ("mine", {"score": "simi", "easy": "high"}, "define.mine.easy: simi knows its easy end"),
        ("mine", {"score": "simi", "pacing": "x"}, "define.mine.pacing: unknown pacing rule 'x'"),
        ("mine", {"score": "bootstrap"}, "mine scores pairs with the trained vanilla model"),
        ("mine", {"score": "column:a"}, "define.mine.score: a column needs a caption file"),
        ("Simi", {"score": "simi"}, "define.Simi: there is a method named 'simi' already"),
        ("untuned", {"score": "simi"}, "there is a method named 'untuned' already"),
        ("a b", {"score": "simi"}, "define.a b: a name has up to 60 letters"),
    ],
)
def test_a_bad_definition_stops_the_first_stage(stages, name, definition, message):
    with pytest.raises(InputError, match=message):
        stages.fingerprint({"methods": [name], f"define.{name}": definition})


def test_steps_that_baby_step_would_ignore_are_pointed_out(stages, capsys):
    stages.fingerprint({"methods": ["mine"], "define.mine": {"score": "simi", "steps": 9}})
    assert "define.mine.steps has no effect" in capsys.readouterr().err


def own_file(flickr, cell=str):
    """Its first photo is missing, so a pair's row is not its position."""
    rows = [
        f"photo{n:02}.jpg,Photo {n},{'train' if n < 12 else 'val' if n < 16 else 'test'}"
        for n in range(20)
    ]
    lines = ["image,caption,split,clip", "absent.jpg,Gone,train,"]
    lines += [f"{row},{cell(n)}" for n, row in enumerate(rows)]
    (flickr / "own.csv").write_text("\n".join(lines))
    entry = {"layout": "captions", "root": str(flickr / "images"), "file": "../own.csv"}
    return {"dataset": "own", "datasets.own": entry | {"skip_broken": True}}


def test_a_column_is_a_score_and_its_edit_reaches_that_method_alone(stages, flickr):
    changes = own_file(flickr, lambda n: n / 10 if n < 12 else "")
    plan = plan_of(stages, changes, score="column:clip", easy="high", drop=0.25)
    assert plan["bucket"].tolist() == [0] * 3 + [3] * 3 + [2] * 3 + [1] * 3
    before = stages.fingerprint()
    after = stages.fingerprint(own_file(flickr))
    assert {name for name in after if after[name] != before[name]} == {
        "score/mine",
        "columns/mine",
        "dataset/columns",
    }


def test_a_column_that_is_missing_or_no_number_is_named(stages, flickr):
    changes = own_file(flickr, lambda n: "n/a" if n == 3 else n)
    with pytest.raises(InputError, match=r"has no column 'clap'. Its others: .*clip"):
        plan_of(stages, changes, score="column:clap")
    with pytest.raises(InputError, match=r"(?s)'clip' needs a number.*own.csv, \w+ 6: 'n/a'"):
        plan_of(stages, changes, score="column:clip")
