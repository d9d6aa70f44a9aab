"""What the terminal and the report both say of a retrieval study's stored tables.

It imports no model, so that the report stage starts without torch.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import sqrt
from typing import Any

import pandas as pd

from ..retrieval.collection import IMAGE_TO_TEXT, TEXT_TO_IMAGE
from ..retrieval.hyperparameters import AVERAGED, UNTRAINED
from .sections import Section, Summary, listed

SEARCHES = {TEXT_TO_IMAGE: "Searching by caption", IMAGE_TO_TEXT: "Searching by photo"}
RECALLS = {"R@1": "Right first", "R@5": "In the first 5", "R@10": "In the first 10"}
RANKS = {"medr": "Median rank", "meanr": "Mean rank"}
BETTER, CHANCE, WORSE = "better than chance", "no better than chance", "points the wrong way"
Z_95 = 1.96
MEASURES = {
    "entropy": "how evenly MC dropout spreads its belief over the matches",
    "epistemic": "how much the passes of MC dropout disagree",
    "one pass's softmax": "how little belief one plain pass gives to the first match",
    "margin": "how close the second match is to the first",
    "top cosine": "how unlike the search its first match is",
}

Tables = Mapping[str, pd.DataFrame]  # by the name of its file


def retrieval_summary(tables: Tables) -> Summary:
    queries = tables["queries"]
    # Searches for one photo fail together, so chance is reckoned from photos and not from captions.
    photos = queries["image"].nunique()
    gallery = int(queries.groupby("fold")["image"].nunique().max())
    sections: list[Section] = []
    for direction, title in SEARCHES.items():
        table, measures, reliability = (
            tables[name][tables[name]["direction"] == direction]
            for name in ("table", "measures", "reliability")
        )
        parts = [
            _models(title, table),
            _measures(title, measures, photos),
            _confidence(title, reliability, photos),
        ]
        # How to read them is said once.
        sections += [replace(part, terms=(), note="") for part in parts] if sections else parts
    if "domains" in tables:
        sections += [_domain(str(name), own) for name, own in tables["domains"].groupby("test_set")]
    return Summary(_answer(tables, gallery, photos), sections)


def _answer(tables: Tables, gallery: int, photos: int) -> str:
    recalls, chance = tables["table"].set_index(["model", "direction"])["R@1"], 1 / gallery
    by_text, by_photo = recalls[AVERAGED, TEXT_TO_IMAGE], recalls[AVERAGED, IMAGE_TO_TEXT]
    answer = (
        f"Among {gallery} test photos, a caption finds its own photo first in {by_text:.1f}% of "
        f"searches, and a photo one of its own captions in {by_photo:.1f}% "
        f'(the row "{AVERAGED}" in the tables). '
        f"Guessing would give {100 * chance:.2g}%"
    )
    if (UNTRAINED, TEXT_TO_IMAGE) in recalls:
        untrained = (f"{recalls[UNTRAINED, direction]:.1f}%" for direction in SEARCHES)
        answer += f', and the row "{UNTRAINED}" has {" and ".join(untrained)}'
    error = sqrt(chance * (1 - chance) / photos)
    if _against_chance(max(by_text, by_photo) / 100 - chance, error) != BETTER:
        return f"{answer}, so the model is {CHANCE}."
    if by_text == by_photo == 100:
        return f"{answer}."
    chosen = tables["measures"][tables["measures"]["chosen"]].to_dict("records")
    useful = [SEARCHES[row["direction"]] for row in chosen if _of_gain(row, photos) == BETTER]
    if not useful:
        return f"{answer}. So far as these photos can tell, its chosen uncertainty is {CHANCE}."
    when = "" if useful[1:] else f", but only when {useful[0].lower()}"
    return f"{answer}. Its chosen uncertainty helps to tell which searches fail{when}."


def _models(title: str, table: pd.DataFrame) -> Section:
    rows = [
        {"Model": row["model"]}
        | {heading: f"{row[key]:.1f}%" for key, heading in RECALLS.items()}
        | {heading: f"{row[key]:.1f}" for key, heading in RANKS.items()}
        for row in table.sort_values("R@1", ascending=False, kind="stable").to_dict("records")
    ]
    note = (
        "The percentages are of searches, and the ranks are of the right match. With its weights "
        "averaged, the model makes one plain pass. MC dropout averages M passes with dropout left "
        "on. A baseline was trained without dropout on the text, and re-ranking lowers the "
        "matches that scatter most under dropout."
    )
    return Section(title, rows=rows, note=note)


def _measures(title: str, measures: pd.DataFrame, photos: int) -> Section:
    ranked = measures.sort_values("gain", ascending=False, kind="stable").to_dict("records")
    rows = [
        {
            "Measure of uncertainty": row["measure"],
            "Right, of all": f"{row['R@1']:.1f}%",
            "Right, of the surer half": f"{row['surer half']:.1f}%",
            "Verdict": _of_gain(row, photos),
        }
        for row in ranked
    ]
    chosen = next(row for row in ranked if row["chosen"])
    cost = "needs one pass" if chosen["one_pass"] else "needs the many passes of MC dropout"
    point = f"Here the best measure on validation was {chosen['measure']}, which {cost}."
    note = (
        "A useful measure makes the surer half of the searches right more often, by more than luck "
        f"would with {photos} photos."
    )
    heading = f"{title}: does it know when it is wrong?"
    terms = [term for term in MEASURES.items() if term[0] in set(measures["measure"])]
    return Section(heading, rows=rows, terms=terms, points=[point], note=note)


def _of_gain(row: Mapping[Any, Any], photos: int) -> str:
    right = row["R@1"] / 100
    if right == 1:
        return "no search fails"
    return _against_chance(row["gain"] / 100, sqrt(right * (1 - right) / photos))


def _confidence(title: str, reliability: pd.DataFrame, photos: int) -> Section:
    rows = [
        {
            "Photos in the gallery": f"{row['gallery']}",
            "Mean confidence": f"{row['confidence']:.0f}%",
            "Right first": f"{row['right']:.0f}%",
            "Warned": f"{row['warned']:.0f}%",
            "Notices a missing match (AUROC)": _auroc(row["absent_auroc"], photos),
        }
        for row in reliability.sort_values("gallery").to_dict("records")
    ]
    note = (
        "An honest confidence is near the share of right first matches. The last column is the "
        "chance that confidence is lower when the right match was taken out: 0.5 is guessing."
    )
    return Section(f"{title}: is its confidence honest?", rows=rows, note=note)


def _domain(name: str, summary: pd.DataFrame) -> Section:
    photos = int(summary["queries"].min())
    ranked = sorted(
        (
            (row[column], str(column).removesuffix(" AUROC"), row["direction"], row["temperature"])
            for row in summary.to_dict("records")
            for column in row
            if str(column).endswith(" AUROC") and pd.notna(row[column])
        ),
        reverse=True,
    )
    rows = [
        {
            "Measure of uncertainty": measure,
            "Search": SEARCHES[direction].removeprefix("Searching "),
            "Temperature": f"{temperature:g}",
            "Notices it (AUROC)": _auroc(value, photos),
        }
        for value, measure, direction, temperature in ranked
    ]
    useful = [measure for value, measure, *_ in ranked if _of_auroc(value, photos) == BETTER]
    answer = f"No measure beats chance at telling {name} from the training domain."
    if useful:
        answer = f"Uncertainty rises on {name}, by {listed([*dict.fromkeys(useful)])}."
    points = [
        f"{SEARCHES[row['direction']]}, the first match is right for {row['R@1 out']:.0f}% there, "
        f"and for {row['R@1 in']:.0f}% in the training domain."
        for row in summary.drop_duplicates("direction", keep="last").to_dict("records")
    ]
    note = "AUROC is the chance that a search there is the more uncertain one: 0.5 is guessing."
    return Section(f"Does it notice another domain, {name}?", answer, rows, (), points, note)


def _auroc(value: float, photos: int) -> str:
    verdict = _of_auroc(value, photos)
    return f"{value:.2f}" + ("" if verdict == BETTER else f", {verdict}")


def _of_auroc(value: float, photos: int) -> str:
    """By the Mann-Whitney test of two groups of this size."""
    return _against_chance(value - 0.5, sqrt((2 * photos + 1) / 12) / photos)


def _against_chance(gain: float, standard_error: float) -> str:
    if abs(gain) <= Z_95 * standard_error:
        return CHANCE
    return BETTER if gain > 0 else WORSE
