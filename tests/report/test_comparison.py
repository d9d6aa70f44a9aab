import pandas as pd

from pipeline.report.comparison import Comparison, Run, costs


def run(method, seed, scores, validations, phases=1):
    steps = [10 * (number + 1) for number in range(len(validations))]
    curve = {"step": steps, "seconds": steps, "phase": 1, "phases": phases, "CIDEr": validations}
    return Run(method, seed, scores, pd.DataFrame(curve | {"loss": 1.0, "merged": False}))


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
    vanilla_row = comparison.table().splitlines()[2].split()
    assert vanilla_row == ["vanilla", "-", "71.5", "±", "2.1", "62.0", "15", "30", "30"]
    assert comparison.curves().groupby(["method", "seed"]).size().tolist() == [1, 1, 3, 3]


def test_the_table_says_what_weakens_it():
    table = Comparison([run("simi", 4, {"CIDEr": 70}, [1, 2], phases=3)]).table()
    assert "one seed" in table
    assert "simi (seed 4) reached train.max_steps with only 1 of 3 buckets" in table


def test_the_cost_is_counted_until_the_same_seeds_vanilla_best():
    curves = {"vanilla": [[1, 5, 4], [1, 2, 9]], "simi": [[6, 7], [8, 8]], "anti": [[1], [1]]}
    runs = [run(m, seed, {}, own[seed]) for m, own in curves.items() for seed in (0, 1)]
    table = costs(runs, {"vanilla": 0, "simi": 7, "anti": 1})
    assert table["vanilla"]["steps_to_vanilla"] == 25
    assert list(table["simi"].values()) == [7, 1, 10, 10]
    assert table["anti"] == {"scoring_seconds": 1, "seeds_reaching_vanilla": 0}
    assert costs(runs[2:], {"simi": 7}) == {"simi": {"scoring_seconds": 7}}
