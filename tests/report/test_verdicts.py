import numpy as np
import pytest

from benchmarks.verdict import final_scores
from simicl.report.verdicts import Standings, answer, as_metrics, sentence, sooner_answer
from simicl.study.verdict import Verdict, compare_methods, comparisons, controls_among


def standings(margin=2.0, **means):
    verdicts = [
        Verdict(m, c, means[m] - means[c], margin, None if margin else "seeds")
        for m, c in comparisons(list(means))
    ]
    return Standings(verdicts, controls_among(list(means)))


@pytest.mark.parametrize(
    ("means", "said"),
    [
        (
            {"random": -1, "filter": 9, "simi": 10},
            "simi beats plain training, by +10.0 CIDEr (+8.0 to +12.0). So does filter. "
            "simi cannot be told apart from filter.",
        ),
        ({"a": 3}, "a beats plain training, by +3.0 CIDEr (+1.0 to +5.0)."),
        (
            {"anti": -5, "simi": 5},
            "simi beats plain training, by +5.0 CIDEr (+3.0 to +7.0). simi also beats the next "
            "best, anti. anti does worse than plain training.",
        ),
        (
            {"a": -1, "b": 1},
            "No method is shown to beat plain training: b comes closest, at +1.0 CIDEr "
            "(-1.0 to +3.0).",
        ),
        (
            {"a": -9, "b": -3},
            "No method helps here: plain training beats b and a. "
            "The closest is at -3.0 CIDEr (-5.0 to -1.0).",
        ),
        ({}, "Only vanilla was trained. List more methods to compare it with."),
    ],
)
def test_the_answer(means, said):
    assert answer(standings(vanilla=0, **means)) == said


def test_one_seed_has_no_winner_however_large_the_gap():
    one_seed = standings(None, plain=0, mine=50)
    assert answer(one_seed).startswith("There is no winner yet")
    assert answer(one_seed).endswith("mine scored +50.0 CIDEr against plain.")
    assert "no telling" in sooner_answer(one_seed)


def test_the_leader_is_shown_against_the_next_best():
    shown = standings(vanilla=0, random=0, a=1, b=9, c=8).shown()
    assert [(v.method, v.control) for v in shown if v.control not in ("vanilla", "random")] == [
        ("b", "c"),
    ]


def test_sooner_is_a_further_key_of_the_verdict():
    better, sooner = standings(vanilla=0, a=1, b=0), standings(vanilla=0, a=5, b=-5)
    assert sooner_answer(sooner) == (
        "a learns sooner than plain training. b learns later than plain training."
    )
    metrics = as_metrics(better.verdicts, sooner.verdicts)["a"]["vs_vanilla"]
    assert (metrics["difference"], metrics["verdict"]) == (1, "cannot tell")
    assert metrics["sooner"] == {"difference": 5, "low": 3, "high": 7, "verdict": "sooner"}


def test_the_words_and_the_metrics_ask_for_the_same_thing():
    rng, asked = np.random.default_rng(0), set()
    for photos in [20, 60, 300] * 15:
        (verdict,) = compare_methods(final_scores(rng, 3, ["vanilla", "a"], 3, photos=photos))
        metrics, words = as_metrics([verdict])["a"]["vs_vanilla"], sentence(verdict)
        asked.add(short_of := metrics.get("short_of"))
        assert ("test photos" in words) == (short_of == "photos")
        assert ("seeds" in words) == (short_of == "seeds") == ("seeds_needed" in metrics)
    assert {"seeds", "photos"} <= asked
