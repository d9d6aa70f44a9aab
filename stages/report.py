"""Write the metrics files and the HTML report, and print the comparison."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from simicl.captioning.collapse import collapse_warnings
from simicl.core.files import read_record, read_table, write_json, write_text
from simicl.core.methods import Method, ReportSettings
from simicl.core.progress import tell
from simicl.curriculum.curriculum import Curriculum
from simicl.evaluation.budget import Budget, shared_budget
from simicl.evaluation.verdict import compare_means, compare_methods, controls_among
from simicl.pairs.caveats import language_notes, reference_notes, scratch_notes, vocabulary_notes
from simicl.pairs.table import PAIRS_FILE, PairTable
from simicl.pairs.vocabulary import VocabularySettings
from simicl.report.comparison import DECIMALS, Comparison, Run, costs
from simicl.report.detection import detection, detection_section, noise_notes, reference_doubts
from simicl.report.gallery import study_review_command
from simicl.report.learning import cost_section, sooner_section, with_budget
from simicl.report.legend import methods_section
from simicl.report.page import CURVES_TEMPLATE, Results, write_report
from simicl.report.retrieval_tables import retrieval_summary
from simicl.report.sections import Section, Summary, warnings
from simicl.report.verdicts import Standings, answer, as_metrics, verdict_section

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
    record_file,
    run,
    writing_cost_file,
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


def compare_test_sets(record: Record) -> tuple[list[Section], list[str]]:
    """Each set and each of its domains, and what weakens them."""
    index = read_record(TEST_SET_INDEX)["test_sets"]
    sections, notes = [], []
    for name, about in index.items():
        for part in (name, *(f"{name}/{domain}" for domain in about["domains"])):
            rows = compare(record, part, METRICS / "test_sets" / part).score_rows()
            sections.append(Section(f"Tested on {part}", rows=rows))
        if about["seen_in_training"]:
            notes.append(
                f"{about['seen_in_training']} of {name}'s {about['photos']} photos have "
                "the content or the file name of a training photo."
            )
    photos = {name: about["photos"] for name, about in index.items()}
    write_json(METRICS / "test_sets" / "photos.json", photos)
    return sections, notes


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


def judge(record: Record, budget: Budget | None, table: PairTable) -> tuple[Standings, Standings]:
    """By the test scores, and by how soon validation rose. Also writes the verdicts."""

    def cider_by_image(method: str, seed: int) -> pd.Series:
        return read_table(evaluation_folder(method, seed) / "captions.parquet")["CIDEr"]

    methods, baseline = record["methods"], record["settings"]["baseline"]
    scores = {m: np.array([cider_by_image(m, s) for s in record["seeds"]]) for m in methods}
    better, photos = compare_methods(scores, baseline), table.only("val").pairs["image"].nunique()
    sooner = compare_means(budget.means, photos, scores, baseline) if budget else []
    write_json(METRICS / "verdict.json", as_metrics(better, sooner))
    controls = controls_among(methods, baseline)
    return Standings(better, controls), Standings(sooner, controls)


def scoring_seconds(record: Record, method: str) -> float:
    uses_findings = Method.model_validate(record["definitions"][method]).reads_findings
    files = [cost_file(method), FINDINGS_COST] if uses_findings else [cost_file(method)]
    files += filter(Path.is_file, [writing_cost_file(method)])
    return float(sum(read_record(file)["seconds"] for file in files))


def write_scores(comparison: Comparison, method: str) -> None:
    is_listed = method in comparison.methods
    write_json(METRICS / "result.json", comparison.test_scores(method) if is_listed else {})
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))
    if not is_listed:
        tell(f"metrics/result.json is empty: report.method ({method}) is not in methods.")


def first_seeds_captions(record: Record, methods: list[str]) -> dict[str, pd.DataFrame]:
    folders = {method: evaluation_folder(method, record["seeds"][0]) for method in methods}
    if is_pretrained():
        folders[UNTUNED.name] = UNTUNED
    return {name: read_table(folder / "captions.parquet") for name, folder in folders.items()}


def collapses(captions: dict[str, pd.DataFrame]) -> list[str]:
    return [
        f"{method}: {warning.removeprefix('Warning: ')}"
        for method, own in captions.items()
        for warning in collapse_warnings(own["caption"].tolist())
    ]


def main(record: Record) -> None:
    settings, table = ReportSettings.model_validate(record["settings"]), PairTable.load(PREPARED)
    methods = {name: Method.model_validate(own) for name, own in record["definitions"].items()}
    curricula = {m: Curriculum.load(curriculum_folder(m)).pairs for m in record["methods"]}
    swapped = read_table(TRAINING / PAIRS_FILE)["swapped"].to_numpy()
    index = read_record(FINDINGS / "findings.json")
    findings = {name: read_table(FINDINGS / f"{name}.parquet") for name in index["tables"]}
    retrieval = {file.stem: read_table(file) for file in RETRIEVAL_EVALUATION.glob("*.parquet")}
    references = table.only("test").captions_by_image()

    comparison = compare(record, "", METRICS / "methods")
    write_scores(comparison, settings.method)
    test_sets, of_test_sets = compare_test_sets(record)
    budget = shared_budget(comparison.curves_by_method())
    better, sooner = judge(record, budget, table)
    spent = costs(comparison.runs, {m: scoring_seconds(record, m) for m in curricula})
    write_json(METRICS / "cost.json", with_budget(spent, budget))
    write_json(METRICS / "noise.json", found := detection(curricula, swapped))

    captions = first_seeds_captions(record, comparison.ranked())
    of_scoring = (note for m in curricula for note in read_record(cost_file(m)).get("notes", []))
    notes = [*comparison.warnings(), *of_test_sets, *dict.fromkeys([*of_scoring, *index["notes"]])]
    notes += [*collapses(captions), *reference_doubts(findings), *noise_notes(swapped)]
    sections = [
        comparison.scores_section(),
        methods_section(comparison, methods, curricula),
        *([verdict_section(better, len(references))] if better.verdicts else []),
        *warnings([*notes, *weaknesses(record, table, settings)]),
        sooner_section(comparison, budget, sooner),
        cost_section(comparison, spent),
        *([detection_section(found)] if found else []),
        *test_sets,
    ]
    results = Results(
        Summary(answer(better), sections),
        comparison,
        better.controls[0],
        budget,
        methods,
        curricula,
        captions,
        references,
        retrieval,
        findings,
        study_review_command(TRAINING, read_record(record_file("findings"))["encoder"]),
    )
    write_report(REPORT, record["dataset"], results, table.photo_folder)
    shutil.copyfile(CURVES_TEMPLATE, PLOT_TEMPLATE)

    print(f"\n{results.summary.text()}\n")
    if retrieval:
        print(Section("Retrieval", retrieval_summary(retrieval).answer).text(), end="\n\n")
    print(f"The report is {REPORT}.\n")


if __name__ == "__main__":
    run("report", main)
