from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from simicl.report.comparison import Comparison, Run
from simicl.report.detection import changes, detection
from simicl.report.methods import costs
from simicl.report.opening import confirmation, failure, fair_answer, unfinished_plans
from simicl.report.verdicts import Standings
from simicl.study.results import Results
from simicl.study.verdict import Verdict


def run(method, seed, scores, validations, phases=1):
    steps = [10 * (number + 1) for number in range(len(validations))]
    curve = {"step": steps, "seconds": steps, "phase": 1, "phases": phases, "CIDEr": validations}
    kept = np.arange(len(steps)) == np.argmax(validations)
    return Run(
        method, seed, scores, pd.DataFrame(curve | {"loss": 1.0, "merged": False, "kept": kept})
    )


def test_seeds_are_averaged_over_the_metrics_that_all_have():
    comparison = Comparison(
        [
            run("vanilla", 0, {"METEOR": 20, "CIDEr": 70}, [50, 60, 60]),
            run("vanilla", 1, {"CIDEr": 73}, [64, 62, 61]),
            run("simi", 0, {"METEOR": 20, "CIDEr": 60}, [1]),
            run("simi", 1, {"METEOR": 22, "CIDEr": 60}, [2]),
        ]
    )
    assert comparison.test_scores("vanilla") == {"CIDEr": 71.5}
    assert comparison.validation_scores() == {"vanilla": {"CIDEr": 62}, "simi": {"CIDEr": 1.5}}
    vanilla_row = comparison.scores_section().text().splitlines()[3].split()
    assert vanilla_row == ["vanilla", "71.5", "±", "2.1", "-"]
    assert comparison.curves().groupby(["method", "seed"]).size().tolist() == [1, 1, 3, 3]


def test_the_table_is_sorted_and_says_what_weakens_it():
    runs = [run("simi", 4, {"CIDEr": 70}, [1, 2], phases=3), run("filter", 4, {"CIDEr": 90}, [1])]
    comparison = Comparison(runs, baselines=[Run("untuned", 4, {"CIDEr": 80})])
    names = [row["Method"] for row in comparison.score_rows()]
    assert names == ["filter", "untuned (baseline)", "simi"]
    assert "one run" in comparison.scores_section().note
    assert "1 run(s) of simi reached train.max_steps" in unfinished_plans(comparison)[0]


@pytest.mark.parametrize(
    ("validations", "phases", "said"),
    [
        ([1, 2], 1, ""),
        ([1, 2, 3], 1, "But simi trained for 30 steps, and vanilla for 20."),
        ([1, 2], 3, "In 1 of 1 runs, the weights that simi kept had not seen every bucket"),
    ],
)
def test_the_answer_says_what_else_may_explain_a_win(validations, phases, said):
    runs = [run("vanilla", 0, {}, [1, 2]), run("simi", 0, {}, validations, phases)]
    answer = fair_answer(
        Standings([Verdict("simi", "vanilla", 5, 1)], ["vanilla"]), Comparison(runs)
    )
    rest = answer.removeprefix("simi beats plain training, by +5.0 CIDEr (+4.0 to +6.0).").strip()
    assert rest.startswith(said) and bool(rest) == bool(said)


def test_a_small_captioners_winner_comes_with_the_command_that_confirms_it():
    def said(gain, is_pretrained):
        verdicts = [Verdict("simi", "vanilla", 0.5, 1), Verdict("filter", "vanilla", gain, 1)]
        recipe = SimpleNamespace(model=SimpleNamespace(is_pretrained=is_pretrained))
        return confirmation(Standings(verdicts, ["vanilla"]), recipe)

    assert said(5, False).endswith("recipes/pretrained.txt) -S 'methods=[vanilla,filter]'")
    assert not said(5, True) and not said(0.1, False)


@pytest.mark.parametrize(
    ("shuffled", "constant", "collapsed", "cause"),
    [
        (10, 10, [], ""),
        (10, 10, ["simi"], "even the captions of the best method, simi, have collapsed."),
        (50, 10, [], "the captioner seems to have learnt nothing from the photos."),
        (10, 60, [], "the captioner has learnt too little."),
    ],
)
def test_a_failed_study_names_its_true_cause(shuffled, constant, collapsed, cause):
    def scored(**means):
        photos = pd.DataFrame({"seed": 0, "image": range(20), "group": range(20)})
        table = pd.concat(photos.assign(method=m, score=score) for m, score in means.items())
        return [Run(m, 0, {"CIDEr": score}) for m, score in means.items()], Results("CIDEr", table)

    (runs, results), (others, blind) = scored(simi=50), scored(shuffled=shuffled, constant=constant)
    recipe = SimpleNamespace(model=SimpleNamespace(is_pretrained=False))
    said = failure(Comparison(runs, baselines=others), results, blind, collapsed, recipe, None)
    assert said.startswith(f"There is no winner, since {cause}") if cause else not said


def test_a_weighted_method_is_judged_by_its_weights():
    pairs = pd.DataFrame({"difficulty": [1, 0], "bucket": 1, "action": "", "weight": [0.2, 1.8]})
    found = detection({"weighted": pairs}, np.array([True, False]))["weighted"]
    assert found == {"AUROC": 1, "swapped_weight": 0.2, "others_weight": 1.8}
    assert not changes(pairs)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [({"bucket": [0, 1]}, 1), ({"bucket": [1, 2]}, 0), ({"bucket": 1, "level": [1, 2]}, 0)],
)
def test_a_method_is_ranked_by_doubt_unless_its_score_orders_the_pairs(columns, expected):
    pairs = pd.DataFrame({"difficulty": [0, 1], "doubt": [0.9, 0.1], **columns})
    assert detection({"mine": pairs}, np.array([True, False]))["mine"]["AUROC"] == expected


def test_a_rewritten_caption_counts_as_set_aside():
    written, swapped = [True, True, False, False], np.array([True, False, True, False])
    pairs = pd.DataFrame({"difficulty": range(4), "bucket": [1, 1, 0, 1], "written": written})
    found = detection({"rewrite": pairs}, swapped)["rewrite"]
    assert (found["swapped_left_out"], found["others_left_out"]) == (100, 50)
    assert changes(pairs) == (
        "Here it left out 1 of 4 training pairs, and trained on 2 model-written captions."
    )


def test_the_cost_is_counted_until_the_same_seeds_vanilla_best():
    curves = {"vanilla": [[1, 5, 4], [1, 2, 9]], "simi": [[6, 7], [8, 8]], "anti": [[1], [1]]}
    runs = [run(m, seed, {}, own[seed]) for m, own in curves.items() for seed in (0, 1)]
    table = costs(Comparison(runs), {"vanilla": 0, "simi": 7, "anti": 1})
    assert table["vanilla"]["steps_to_vanilla"] == 25
    assert list(table["simi"].values()) == [7, 1, 10, 10]
    assert table["anti"] == {"scoring_seconds": 1, "seeds_reaching_vanilla": 0}
    assert costs(Comparison(runs[2:]), {"simi": 7}) == {"simi": {"scoring_seconds": 7}}
