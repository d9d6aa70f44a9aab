"""Write the metrics files and the HTML report, and print the comparison."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from simicl.core.files import read_record, read_table, write_json, write_text
from simicl.core.methods import Method, ReportSettings
from simicl.core.progress import tell
from simicl.curriculum.curriculum import Curriculum
from simicl.evaluation.verdict import Verdict, compare_methods
from simicl.pairs.caveats import language_notes, reference_notes, scratch_notes, vocabulary_notes
from simicl.pairs.table import PAIRS_FILE, PairTable
from simicl.pairs.vocabulary import VocabularySettings
from simicl.report.comparison import (
    COST_EXPLANATION,
    DECIMALS,
    Comparison,
    Run,
    cost_rows,
    costs,
    plain_table,
)
from simicl.report.detection import detection, detection_rows, noise_notes, reference_doubts
from simicl.report.page import CURVES_TEMPLATE, Conclusions, Results, write_report
from simicl.report.verdicts import as_metrics, explanation, sentence

from .workspace import (
    FINDINGS,
    FINDINGS_COST,
    METRICS,
    PLOT_TEMPLATE,
    PREPARED,
    REPORT,
    RETRIEVAL_EVALUATION,
    TEST_SET_INDEX,
    TRAINING,
    UNTUNED,
    Record,
    cost_file,
    curriculum_folder,
    curve_file,
    evaluation_folder,
    run,
)


def is_pretrained() -> bool:
    return bool(read_record(UNTUNED / "untuned.json"))


def compare(record: Record, test_set: str, folder: Path) -> Comparison:
    """Also writes each method's scores into `folder`."""
    # From the record, not the disk, which keeps the runs of methods no longer listed.
    runs = [
        Run(
            method,
            seed,
            read_record(evaluation_folder(method, seed, test_set) / "scores.json")["scores"],
            read_table(curve_file(method, seed)),
        )
        for method in record["methods"]
        for seed in record["seeds"]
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


def compare_test_sets(record: Record) -> tuple[dict[str, Comparison], list[str]]:
    """Each set and each of its domains, and what weakens them."""
    index = read_record(TEST_SET_INDEX)["test_sets"]
    comparisons, notes = {}, []
    for name, about in index.items():
        for part in (name, *(f"{name}/{domain}" for domain in about["domains"])):
            comparisons[part] = compare(record, part, METRICS / "test_sets" / part)
        if about["seen_in_training"]:
            notes.append(
                f"{about['seen_in_training']} of {name}'s {about['photos']} photos have "
                "the content or the file name of a training photo."
            )
    photos = {name: about["photos"] for name, about in index.items()}
    write_json(METRICS / "test_sets" / "photos.json", photos)
    return comparisons, notes


def weaknesses(record: Record, table: PairTable, settings: ReportSettings) -> list[str]:
    training = table.only("train").pairs["caption"].tolist()
    of_the_model = []
    if not is_pretrained():
        vocabulary = VocabularySettings.model_validate(record["vocabulary"])
        of_the_model += [] if record["is_drawn"] else scratch_notes(len(training))
        of_the_model += vocabulary_notes(training, vocabulary, settings.unknown_share)
    return [
        *table.notes,
        *of_the_model,
        *language_notes(table.pairs["caption"].tolist()),
        *reference_notes(table.only("test").pairs),
    ]


def judge_methods(record: Record) -> list[Verdict]:
    def cider_by_image(method: str, seed: int) -> pd.Series:
        return read_table(evaluation_folder(method, seed) / "captions.parquet")["CIDEr"]

    scores = {
        m: np.array([cider_by_image(m, s) for s in record["seeds"]]) for m in record["methods"]
    }
    return compare_methods(scores, record["settings"]["baseline"])


def scoring_seconds(record: Record, method: str) -> float:
    uses_findings = record["definitions"][method]["drop"] == "wrong"
    files = [cost_file(method), FINDINGS_COST] if uses_findings else [cost_file(method)]
    return float(sum(read_record(file)["seconds"] for file in files))


def write_conclusions(
    record: Record, comparison: Comparison, curricula: dict[str, pd.DataFrame], swapped: np.ndarray
) -> Conclusions:
    verdicts = judge_methods(record)
    spent = costs(comparison.runs, {m: scoring_seconds(record, m) for m in curricula})
    found = detection(curricula, swapped)
    write_json(METRICS / "verdict.json", as_metrics(verdicts))
    write_json(METRICS / "cost.json", spent)
    write_json(METRICS / "noise.json", found)
    return Conclusions(
        [*map(sentence, verdicts), explanation(verdicts)],
        cost_rows(spent, len(record["seeds"])),
        detection_rows(found),
    )


def main(record: Record) -> None:
    settings, table = ReportSettings.model_validate(record["settings"]), PairTable.load(PREPARED)
    comparison = compare(record, "", METRICS / "methods")
    is_listed = settings.method in comparison.methods
    write_json(
        METRICS / "result.json", comparison.test_scores(settings.method) if is_listed else {}
    )
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))

    test_sets, notes = compare_test_sets(record)
    curricula = {m: Curriculum.load(curriculum_folder(m)).pairs for m in comparison.methods}
    swapped = read_table(TRAINING / PAIRS_FILE)["swapped"].to_numpy()
    conclusions = write_conclusions(record, comparison, curricula, swapped)
    of_scoring = (note for m in curricula for note in read_record(cost_file(m)).get("notes", []))
    index = read_record(FINDINGS / "findings.json")
    findings = {name: read_table(FINDINGS / f"{name}.parquet") for name in index["tables"]}
    notes += [*dict.fromkeys([*of_scoring, *index["notes"]]), *reference_doubts(findings)]
    notes += [*noise_notes(curricula, swapped), *weaknesses(record, table, settings)]
    retrieval = json.loads((METRICS / "retrieval.json").read_bytes())
    seed = record["seeds"][0]
    evaluations = {method: evaluation_folder(method, seed) for method in comparison.methods}
    if is_pretrained():
        evaluations[UNTUNED.name] = UNTUNED
    results = Results(
        comparison,
        test_sets,
        {name: Method.model_validate(method) for name, method in record["definitions"].items()},
        curricula,
        {name: read_table(folder / "captions.parquet") for name, folder in evaluations.items()},
        table.only("test").captions_by_image(),
        RETRIEVAL_EVALUATION if retrieval else None,
        conclusions,
        findings,
    )
    write_report(REPORT, record["dataset"], results, table.photo_folder, notes)
    shutil.copyfile(CURVES_TEMPLATE, PLOT_TEMPLATE)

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
    run("report", main)
