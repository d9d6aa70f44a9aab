import pandas as pd
import pytest

from simicl.report.retrieval_tables import AVERAGED, SEARCHES, UNTRAINED, retrieval_summary


def tables(photos, right, gain, auroc=0.9):
    both = pd.DataFrame({"direction": list(SEARCHES)})
    ranks = {"R@1": right, "R@5": 90.0, "R@10": 95.0, "medr": 1.0, "meanr": 2.0}
    halves = {"R@1": right, "surer half": right + gain, "gain": gain}
    domain = {"R@1 in": right, "R@1 out": 5.0, "entropy AUROC": 0.52, "epistemic AUROC": auroc}
    return {
        "queries": pd.DataFrame({"image": range(photos), "fold": 1}),
        "table": both.assign(model=AVERAGED, **ranks),
        "measures": both.assign(measure="margin", chosen=True, one_pass=True, **halves),
        "reliability": both.assign(gallery=10, confidence=5, right=5, warned=5, absent_auroc=auroc),
        "domains": both.assign(test_set="shop", temperature=1.0, queries=photos, **domain),
    }


@pytest.mark.parametrize(
    ("photos", "right", "gain", "ending"),
    [
        (1000, 60.0, 10.0, "0.1%. Its chosen uncertainty helps to tell which searches fail."),
        (30, 60.0, 10.0, "its chosen uncertainty is no better than chance."),
        (30, 6.7, 0.0, "Guessing would give 3.3%, so the model is no better than chance."),
        (30, 100.0, 0.0, "Guessing would give 3.3%."),
    ],
)
def test_the_conclusion_heeds_chance(photos, right, gain, ending):
    assert retrieval_summary(tables(photos, right, gain)).answer.endswith(ending)


def test_a_measure_that_misleads_is_called_so_and_no_column_has_a_codes_name():
    text = retrieval_summary(tables(500, 60.0, 10.0, auroc=0.07)).text()
    assert "0.07, points the wrong way" in text and "0.52, no better than chance" in text
    assert "No measure beats chance at telling shop" in text
    assert not any(code in text for code in ("medr", "absent_auroc", "R@1", "_to_"))


def test_the_answer_names_the_rows_that_it_quotes_with_their_own_figures():
    given = tables(500, 60.04, 10.0)
    more = [
        given["table"].assign(model=m, **{"R@1": r}) for m, r in (("MC", 70), (UNTRAINED, 54.46))
    ]
    summary = retrieval_summary(given | {"table": pd.concat([given["table"], *more])})
    shown = {row["Model"]: row["Right first"] for row in summary.sections[0].rows}
    assert f'{shown[AVERAGED]} (the row "{AVERAGED}"' in summary.answer
    assert f'the row "{UNTRAINED}" has {shown[UNTRAINED]}' in summary.answer
