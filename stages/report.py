"""Write the metrics files and the HTML report, and print the comparison."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core.files import read_record, read_table, write_json, write_text
from pipeline.core.methods import ReportSettings
from pipeline.core.progress import tell
from pipeline.curriculum.plan import Curriculum
from pipeline.evaluation.verdict import Verdict, judge
from pipeline.pairs.caveats import language_notes, reference_notes, scratch_notes, vocabulary_notes
from pipeline.pairs.table import PAIRS_FILE, PairTable
from pipeline.pairs.vocabulary import VocabularySettings
from pipeline.report.comparison import (
    COST_EXPLANATION,
    DECIMALS,
    Comparison,
    Run,
    cost_rows,
    costs,
    plain_table,
)
from pipeline.report.detection import detection, detection_rows, noise_notes, reference_doubts
from pipeline.report.page import Conclusions, Results, write_report
from pipeline.report.verdicts import as_metrics, explanation, sentence

from .workspace import (
    FINDINGS,
    METRICS,
    PREPARED,
    REPORT,
    RETRIEVAL_EVALUATION,
    TEST_SET_INDEX,
    TRAINING,
    UNTUNED,
    cost_file,
    curriculum_folder,
    curve_file,
    evaluation_folder,
    params,
    run,
)


def is_pretrained() -> bool:
    return bool(read_record(UNTUNED / "untuned.json"))


def compare(test_set: str, folder: Path) -> Comparison:
    """Also writes each method's scores into `folder`."""
    # From the parameters, not the disk, which keeps the runs of methods no longer listed.
    runs = [
        Run(
            method,
            seed,
            read_record(evaluation_folder(method, seed, test_set) / "scores.json")["scores"],
            read_table(curve_file(method, seed)),
        )
        for method in params(list[str], "methods")
        for seed in params(list[int], "seeds")
    ]
    untuned = read_record(UNTUNED / test_set / "scores.json")["scores"] if is_pretrained() else None
    comparison = Comparison(runs, untuned)
    if untuned:
        write_json(
            folder / f"{UNTUNED.name}.json", {k: round(v, DECIMALS) for k, v in untuned.items()}
        )
    for method in comparison.methods:
        write_json(folder / f"{method}.json", comparison.test_scores(method))
    return comparison


def compare_test_sets() -> tuple[dict[str, Comparison], list[str]]:
    """Each set and each of its domains, and what weakens them."""
    index = read_record(TEST_SET_INDEX)["test_sets"]
    comparisons, notes = {}, []
    for name, about in index.items():
        for part in (name, *(f"{name}/{domain}" for domain in about["domains"])):
            comparisons[part] = compare(part, METRICS / "test_sets" / part)
        if about["seen_in_training"]:
            notes.append(
                f"{about['seen_in_training']} of {name}'s {about['photos']} photos have "
                "the content or the file name of a training photo."
            )
    photos = {name: about["photos"] for name, about in index.items()}
    write_json(METRICS / "test_sets" / "photos.json", photos)
    return comparisons, notes


def weaknesses(table: PairTable, settings: ReportSettings) -> list[str]:
    training = table.only("train").pairs["caption"].tolist()
    vocabulary = params(VocabularySettings, "vocabulary")
    of_the_model = []
    if not is_pretrained():
        is_drawn = params(str, "datasets", params(str, "dataset"), "layout") == "scenes"
        of_the_model += [] if is_drawn else scratch_notes(len(training))
        of_the_model += vocabulary_notes(training, vocabulary, settings.unknown_share)
    return [
        *table.notes,
        *of_the_model,
        *language_notes(table.pairs["caption"].tolist()),
        *reference_notes(table.only("test").pairs),
    ]


def judge_methods(comparison: Comparison) -> list[Verdict]:
    def cider_by_image(method: str, seed: int) -> pd.Series:
        return read_table(evaluation_folder(method, seed) / "captions.parquet")["CIDEr"]

    seeds = params(list[int], "seeds")
    return judge({m: np.array([cider_by_image(m, s) for s in seeds]) for m in comparison.methods})


def write_conclusions(
    comparison: Comparison, curricula: dict[str, pd.DataFrame], swapped: np.ndarray
) -> Conclusions:
    verdicts = judge_methods(comparison)
    spent = costs(comparison.runs, {m: read_record(cost_file(m))["seconds"] for m in curricula})
    found = detection(curricula, swapped)
    write_json(METRICS / "verdict.json", as_metrics(verdicts))
    write_json(METRICS / "cost.json", spent)
    write_json(METRICS / "noise.json", found)
    return Conclusions(
        [*map(sentence, verdicts), explanation(verdicts)],
        cost_rows(spent, len(params(list[int], "seeds"))),
        detection_rows(found),
    )


def main() -> None:
    settings, table = params(ReportSettings, "report"), PairTable.load(PREPARED)
    comparison = compare("", METRICS / "methods")
    is_listed = settings.method in comparison.methods
    write_json(
        METRICS / "result.json", comparison.test_scores(settings.method) if is_listed else {}
    )
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))

    test_sets, notes = compare_test_sets()
    curricula = {m: Curriculum.load(curriculum_folder(m)).pairs for m in comparison.methods}
    swapped = read_table(TRAINING / PAIRS_FILE)["swapped"].to_numpy()
    conclusions = write_conclusions(comparison, curricula, swapped)
    of_scoring = (note for m in curricula for note in read_record(cost_file(m)).get("notes", []))
    index = read_record(FINDINGS / "findings.json")
    findings = {name: read_table(FINDINGS / f"{name}.parquet") for name in index["tables"]}
    notes += [*dict.fromkeys([*of_scoring, *index["notes"]]), *reference_doubts(findings)]
    notes += [*noise_notes(curricula, swapped), *weaknesses(table, settings)]
    retrieval = json.loads((METRICS / "retrieval.json").read_bytes())
    seed = params(list[int], "seeds")[0]
    evaluations = {method: evaluation_folder(method, seed) for method in comparison.methods}
    if is_pretrained():
        evaluations[UNTUNED.name] = UNTUNED
    results = Results(
        comparison,
        test_sets,
        curricula,
        {name: read_table(folder / "captions.parquet") for name, folder in evaluations.items()},
        table.only("test").captions_by_image(),
        RETRIEVAL_EVALUATION if retrieval else None,
        conclusions,
        findings,
    )
    write_report(REPORT, params(str, "dataset"), results, table.photo_folder, notes)

    print("", comparison.table(), *notes, "", *conclusions.verdicts, "", sep="\n")
    print(plain_table(conclusions.costs), COST_EXPLANATION, "", sep="\n")
    if conclusions.detection:
        print(f"Finding the swapped captions:\n{plain_table(conclusions.detection)}\n")
    for name, part in test_sets.items():
        print(f"Tested on {name}:\n{part.scores_table()}\n")
    for direction, scores in retrieval.items():
        print(f"Retrieval, {direction}: R@1 {scores['R@1']:.1f}")
    print(f"The report is {REPORT}.\n")
    if not is_listed:
        tell(f"metrics/result.json is empty: report.method ({settings.method}) is not in methods.")


if __name__ == "__main__":
    run(main)
