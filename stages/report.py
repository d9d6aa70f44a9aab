"""Judge the methods, write the metrics files and the HTML report, and print the answer."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from simicl.captioning.hyperparameters import Recipe
from simicl.core.files import read_record, read_table, write_json, write_text
from simicl.core.methods import Method, ReportSettings
from simicl.core.progress import tell
from simicl.curriculum.curriculum import Curriculum
from simicl.evaluation.caption_check import caption_faults
from simicl.pairs.caveats import language_notes, reference_notes, vocabulary_notes
from simicl.report import opening
from simicl.report.comparison import Comparison, Run
from simicl.report.detection import detection, detection_section, noise_notes, reference_doubts
from simicl.report.gallery import study_review_command
from simicl.report.learning import cost_section, costs, sooner_section
from simicl.report.legend import methods_section
from simicl.report.page import CURVES_TEMPLATE, Evidence, write_report
from simicl.report.retrieval_tables import retrieval_summary
from simicl.report.sections import Section, Summary, warnings
from simicl.report.verdicts import (
    Standings,
    as_metrics,
    by_metrics,
    by_section,
    by_value,
    gap_text,
    interval_metrics,
    verdict_section,
)
from simicl.study.baselines import BASELINES as BASELINE_NAMES
from simicl.study.baselines import UNTUNED
from simicl.study.budget import Budget
from simicl.study.folds import OWN_TEST, Folds
from simicl.study.results import Results
from simicl.study.sooner import compare_speeds, readings_of
from simicl.study.verdict import GAIN_KEYS, compare_methods, controls_among

from .workspace import (
    BASELINES,
    BUDGET,
    COLUMNS,
    EVALUATIONS,
    FINDINGS,
    FINDINGS_COST,
    METRICS,
    PLOT_TEMPLATE,
    PREPARED,
    REPORT,
    RETRIEVAL_EVALUATION,
    TEST_SET_INDEX,
    TRAINING,
    UNTUNED_FOLDER,
    Record,
    cost_file,
    curriculum_folder,
    curve_file,
    evaluation_folder,
    record_file,
    run,
    training_tables,
    writing_cost_file,
)


def scores_in(folder: Path) -> dict[str, float]:
    return dict(read_record(folder / "scores.json")["scores"])


def further_tests(
    record: Record, folds: Folds, has_untuned: bool
) -> tuple[list[Section], list[str]]:
    """Each set and each of its domains, and what weakens them. Also writes their metrics."""
    index, sections = read_record(TEST_SET_INDEX)["test_sets"], []
    parts = [OWN_TEST] * bool(len(folds.only(0, OWN_TEST).pairs))
    parts += [
        f"{name}/{d}".strip("/") for name, own in index.items() for d in ("", *own["domains"])
    ]
    for part in parts:
        folders = [
            (m, s, evaluation_folder(m, s) / part)
            for m in record["methods"]
            for s in record["seeds"]
        ]
        untuned = [Run(UNTUNED, 0, scores_in(UNTUNED_FOLDER / part))] if has_untuned else []
        metric = read_record(folders[0][2] / "scores.json")["metric"]
        comparison = Comparison(
            [Run(m, s, scores_in(own)) for m, s, own in folders], metric, untuned
        )
        for own in (comparison, comparison.baselines):
            for method in own.methods:
                write_json(METRICS / "test_sets" / part / f"{method}.json", own.test_scores(method))
        name = "the file's own test split" if part == OWN_TEST else part
        sections.append(Section(f"Tested on {name}", rows=comparison.score_rows()))
    write_json(METRICS / "test_sets/photos.json", {n: own["photos"] for n, own in index.items()})
    return sections, [
        f"{own['seen_in_training']} of {name}'s {own['photos']} photos have the content or the "
        "file name of a training photo."
        for name, own in index.items()
        if own["seen_in_training"]
    ]


def scoring_seconds(methods: dict[str, Method]) -> dict[str, float]:
    """The first stage to use a model embeds for all, so each that uses it is charged as much."""
    spent, findings = (
        {name: read_record(cost_file(name)) for name in methods},
        read_record(FINDINGS_COST),
    )

    def of_models(models: list[str]) -> float:
        alike = (own["seconds"] for own in spent.values() if models and own["models"] == models)
        return float(max(alike, default=0))

    seconds = {}
    for name, method in methods.items():
        own = spent[name]
        seconds[name] = max(own["seconds"], of_models(own["models"]))
        if method.reads_findings:
            is_paid = own["models"] == findings["models"]
            seconds[name] += findings["seconds"] + (0 if is_paid else of_models(findings["models"]))
        if method.rewrite:
            seconds[name] += read_record(writing_cost_file(name))["seconds"]
    return seconds


def write_metrics(
    comparison: Comparison, better: Standings, sooner: Standings, chosen: str
) -> None:
    methods = {method: comparison.test_scores(method) for method in comparison.methods}
    for verdict in better.ranked():
        methods[verdict.method] |= zip(GAIN_KEYS, interval_metrics(verdict).values(), strict=False)
    baselines = {
        name: comparison.baselines.test_scores(name) for name in comparison.baselines.methods
    }
    methods |= {UNTUNED: baselines[UNTUNED]} if UNTUNED in baselines else {}
    for method, scores in methods.items():
        write_json(METRICS / "methods" / f"{method}.json", scores)
    write_json(METRICS / "baselines.json", baselines)
    write_json(METRICS / "result.json", methods.get(chosen, {}))
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_json(METRICS / "verdict.json", as_metrics(better.verdicts, sooner.verdicts))
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))
    if chosen not in methods:
        tell(f"metrics/result.json is empty: report.method ({chosen}) is not in methods.")


def weaknesses(folds: Folds, recipe: Recipe, settings: ReportSettings) -> Iterable[str]:
    yield from folds.table.notes
    if recipe.vocabulary:
        training = folds.only(0, "train").captions()
        yield from vocabulary_notes(training, recipe.vocabulary, settings.unknown_share)
    yield from language_notes(folds.table.captions())
    yield from reference_notes(folds.ever("test").pairs)


def main(record: Record) -> None:
    settings, folds = ReportSettings.model_validate(record["settings"]), Folds.load(PREPARED)
    recipe, budget = Recipe.model_validate(record["recipe"]), Budget(**read_record(BUDGET))
    methods = {
        name: Method.model_validate(record["definitions"][name]) for name in record["methods"]
    }
    seeds, has_untuned = record["seeds"], recipe.model.is_pretrained
    untrained = [name for name in BASELINE_NAMES if has_untuned or name != UNTUNED]
    results, baselines = Results.load(EVALUATIONS), Results.load(BASELINES, untrained, seeds)
    comparison = Comparison(
        [
            Run(m, s, scores_in(evaluation_folder(m, s)), read_table(curve_file(m, s)))
            for m in methods
            for s in seeds
        ],
        results.metric,
        [Run(n, s, scores_in(BASELINES / n / f"seed{s}")) for n in untrained for s in seeds],
    )

    scores, groups, baseline = results.scores(), results.groups(), settings.baseline
    controls = controls_among(list(methods), baseline)
    better = Standings(compare_methods(scores, groups, baseline), controls, results.metric)
    validated = {seed: folds.only(folds.of_seed(seed), "val").images() for seed in seeds}
    readings = {
        m: [readings_of(r.curve, validated[r.seed]) for r in comparison.of(m)] for m in methods
    }
    sooner = Standings(compare_speeds(readings, folds.groups(), baseline), controls)
    write_metrics(comparison, better, sooner, settings.method)

    curricula = {m: Curriculum.load(curriculum_folder(m)).pairs for m in methods}
    swapped = training_tables()[0].pairs["swapped"].to_numpy()
    write_json(METRICS / "cost.json", spent := costs(comparison, scoring_seconds(methods)))
    write_json(METRICS / "noise.json", found := detection(curricula, swapped))
    index = read_record(FINDINGS / "findings.json")
    findings = {name: read_table(FINDINGS / f"{name}.parquet") for name in index["tables"]}
    tested = folds.ever("test")
    references, captions = tested.captions_by_image(), results.captions()
    faults = caption_faults(captions, references)
    further, of_further = further_tests(record, folds, has_untuned)
    notes = [*(fault.text for fault in faults), *opening.unfinished_plans(comparison), *of_further]
    notes += [note for m in methods for note in read_record(cost_file(m))["notes"]]
    notes += [*index["notes"], *reference_doubts(findings), *noise_notes(swapped)]
    notes += weaknesses(folds, recipe, settings)

    collapsed = [method for fault in faults for method in fault.collapsed]
    failure = opening.failure(comparison, results, baselines, collapsed, recipe, budget)
    gaps = {verdict.method: gap_text(verdict) for verdict in better.ranked()}
    sections = [comparison.scores_section(gaps, controls[0])]
    sections += [verdict_section(better)] if better.verdicts and not failure else []
    if settings.by:
        values = tested.photos_with(read_table(COLUMNS)).set_index("image")[settings.by]
        parts = by_value(scores, groups, values, baseline)
        sections.append(by_section(parts, settings.by, results.metric, baseline))
    write_json(METRICS / "by.json", by_metrics(parts) if settings.by else {})
    sections += [
        *warnings([*dict.fromkeys(notes)]),
        methods_section(comparison, methods, curricula),
    ]
    sections += [] if failure else [sooner_section(comparison, sooner)]
    sections += [cost_section(comparison, spent), *([detection_section(found)] if found else [])]
    said = [*opening.stronger_baselines(comparison, results, baselines)]
    summary = Summary(
        "\n".join([failure or opening.fair_answer(better, comparison), *said]),
        [*sections, *further],
        opening.design(len(seeds), len(folds), groups, recipe, budget),
    )

    retrieval = {file.stem: read_table(file) for file in RETRIEVAL_EVALUATION.glob("*.parquet")}
    shown = {name: captions[name][0] for name in comparison.ranked()}
    shown |= {UNTUNED: baselines.captions()[UNTUNED][0]} if has_untuned else {}
    references = {image: references[image] for image in shown[controls[0]]}
    command = study_review_command(TRAINING, read_record(record_file("findings"))["encoder"])
    evidence = Evidence(
        comparison, better, methods, curricula, shown, references, retrieval, findings, command
    )
    write_report(REPORT, record["dataset"], summary, evidence, folds.table.photo_folder)
    shutil.copyfile(CURVES_TEMPLATE, PLOT_TEMPLATE)

    print(f"\n{summary.text()}\n")
    if retrieval:
        print(Section("Retrieval", retrieval_summary(retrieval).answer).text(), end="\n\n")
    print(f"The report is {REPORT}.\n")


if __name__ == "__main__":
    run("report", main)
