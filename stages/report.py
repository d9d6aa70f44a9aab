"""Judge the methods, write the metrics files and the HTML report, and print the answer."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from simicl.captioning.hyperparameters import Recipe
from simicl.core.files import read_record, read_table, write_json, write_text
from simicl.core.methods import Method, ReportSettings
from simicl.core.progress import tell
from simicl.curriculum.curriculum import Curriculum
from simicl.evaluation.caption_check import caption_faults
from simicl.pairs.caveats import language_notes, reference_notes, vocabulary_notes
from simicl.pairs.table import PairTable
from simicl.report import opening
from simicl.report.comparison import Comparison, Run
from simicl.report.detection import detection, detection_section, noise_notes, reference_doubts
from simicl.report.gallery import study_review_command
from simicl.report.methods import cost_section, costs, methods_section, sooner_section
from simicl.report.page import CURVES_TEMPLATE, Evidence, write_report
from simicl.report.retrieval_tables import retrieval_summary
from simicl.report.sections import Section, Summary, warnings
from simicl.report.verdicts import (
    Standings,
    as_metrics,
    by_value,
    verdict_section,
)
from simicl.study.baselines import BASELINES as BASELINE_NAMES
from simicl.study.baselines import UNTUNED
from simicl.study.budget import Budget
from simicl.study.folds import OWN_TEST, Folds
from simicl.study.results import Results
from simicl.study.verdict import (
    Readings,
    compare_speeds,
    readings_of,
)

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
    writing_cost_file,
)


def scores_in(folder: Path) -> dict[str, float]:
    return dict(read_record(folder / "scores.json")["scores"])


def write_scores(folder: Path, comparison: Comparison, standings: Standings) -> dict[str, Record]:
    """A file for each method, and for the untuned model."""
    scores = {m: comparison.test_scores(m) | standings.gains(m) for m in comparison.methods}
    if UNTUNED in comparison.baselines.methods:
        scores[UNTUNED] = comparison.baselines.test_scores(UNTUNED)
    for method, own in scores.items():
        write_json(folder / f"{method}.json", own)
    return scores


def scoring_seconds(methods: dict[str, Method]) -> dict[str, float]:
    """The first stage to use a model embeds for all, so each that uses it is charged as much."""
    spent = {name: read_record(cost_file(name)) for name in methods}
    findings = read_record(FINDINGS_COST)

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
    methods, others = write_scores(METRICS / "methods", comparison, better), comparison.baselines
    baselines = {name: others.test_scores(name) for name in others.methods}
    write_json(METRICS / "baselines.json", baselines)
    write_json(METRICS / "result.json", methods.get(chosen, {}))
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_json(METRICS / "verdict.json", as_metrics(better.verdicts, sooner.verdicts))
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))
    if chosen not in methods:
        tell(f"metrics/result.json is empty: report.method ({chosen}) is not in methods.")


class Report:
    """What the earlier stages wrote, and the verdicts that follow from it."""

    def __init__(self, record: Record) -> None:
        self.record, self.folds = record, Folds.load(PREPARED)
        self.settings = ReportSettings.model_validate(record["settings"])
        self.recipe = Recipe.model_validate(record["recipe"])
        self.budget = Budget(**read_record(BUDGET))
        names, seeds = record["methods"], record["seeds"]
        self.methods = {name: Method.model_validate(record["definitions"][name]) for name in names}
        self.curricula = {name: Curriculum.load(curriculum_folder(name)).pairs for name in names}
        self.swapped = PairTable.load(TRAINING).pairs["swapped"].to_numpy()
        self.found = read_record(FINDINGS / "findings.json")
        self.findings = {n: read_table(FINDINGS / f"{n}.parquet") for n in self.found["tables"]}

        untrained = [n for n in BASELINE_NAMES if self.recipe.model.is_pretrained or n != UNTUNED]
        self.results = Results.load(EVALUATIONS)
        self.baselines = Results.load(BASELINES, untrained, seeds)
        runs = [
            Run(n, s, scores_in(evaluation_folder(n, s)), read_table(curve_file(n, s)))
            for n, s in product(names, seeds)
        ]
        others = [
            Run(n, s, scores_in(BASELINES / n / f"seed{s}")) for n, s in product(untrained, seeds)
        ]
        self.comparison = Comparison(runs, self.results.metric, others)
        self.tested = self.folds.ever("test")
        self.test_sets = read_record(TEST_SET_INDEX)["test_sets"]
        self.faults = caption_faults(self.results.captions(), self.tested.captions_by_image())
        self.better = self._better(self.results)
        self.sooner = self._sooner()

    def _better(self, results: Results) -> Standings:
        baseline = self.settings.baseline
        return Standings.judged(results.scores, results.groups(), results.metric, baseline)

    def _sooner(self) -> Standings:
        folds, readings = self.folds, defaultdict[str, list[Readings]](list)
        for own in self.comparison.runs:
            validated = folds.only(folds.of_seed(own.seed), "val").images()
            readings[own.method].append(readings_of(own.curve, validated))
        verdicts = compare_speeds(readings, folds.groups(), self.settings.baseline)
        return Standings(verdicts, self.better.controls)

    def title(self) -> str:
        """A user's file and folder may have other names on a colleague's machine."""
        photos, dataset = len(self.folds.table.images()), self.record["dataset"]
        return f"a study of {photos:,} photos" + ("" if dataset == "own" else f" from {dataset}")

    def notes(self) -> Iterator[str]:
        """All that weakens the result."""
        yield from (fault.text for fault in self.faults)
        yield from opening.unfinished_plans(self.comparison)
        for name in self.methods:
            yield from read_record(cost_file(name))["notes"]
        yield from (*self.found["notes"], *reference_doubts(self.findings))
        yield from (*noise_notes(self.swapped), *self.folds.table.notes)
        if vocabulary := self.recipe.vocabulary:
            training = self.folds.only(0, "train").captions()
            yield from vocabulary_notes(training, vocabulary, self.settings.unknown_share)
        yield from language_notes(self.folds.table.captions())
        yield from reference_notes(self.tested.pairs)
        for name, own in self.test_sets.items():
            if own["seen_in_training"]:
                yield (
                    f"{own['seen_in_training']} of {name}'s {own['photos']} photos have the "
                    "content or the file name of a training photo."
                )

    def further_tests(self) -> Iterator[Section]:
        """Each set and each of its domains. Also writes their metrics."""
        folder, sets = METRICS / "test_sets", self.test_sets
        write_json(folder / "photos.json", {name: own["photos"] for name, own in sets.items()})
        tests = [OWN_TEST] * bool(len(self.folds.only(0, OWN_TEST).pairs))
        tests += [f"{n}/{d}".strip("/") for n, own in sets.items() for d in ("", *own["domains"])]
        for test in tests:
            runs = [
                Run(r.method, r.seed, scores_in(evaluation_folder(r.method, r.seed) / test))
                for r in self.comparison.runs
            ]
            is_tuned = self.recipe.model.is_pretrained
            untuned = [Run(UNTUNED, 0, scores_in(UNTUNED_FOLDER / test))] if is_tuned else []
            better = self._better(Results.load(EVALUATIONS, test=test))
            comparison = Comparison(runs, better.metric, untuned)
            write_scores(folder / test, comparison, better)
            name = "the file's own test split" if test == OWN_TEST else test
            rows = comparison.score_rows(better.gaps(), better.controls[0])
            yield Section(f"Tested on {name}", rows=rows)

    def by_column(self) -> list[Section]:
        """Also writes its metrics."""
        column, baseline, results = self.settings.by, self.settings.baseline, self.results
        if not column:
            write_json(METRICS / "by.json", {})
            return []
        values = self.tested.photos_with(read_table(COLUMNS)).set_index("image")[column]
        section, found = by_value(
            results.scores, results.groups(), values, results.metric, baseline
        )
        write_json(METRICS / "by.json", found)
        return [section]

    def summary(self) -> Summary:
        """Also writes the metrics of its sections. A failed study shows no verdicts."""
        comparison, better, scores = self.comparison, self.better, (self.results, self.baselines)
        collapsed = [method for fault in self.faults for method in fault.collapsed]
        failure = opening.failure(comparison, *scores, collapsed, self.recipe, self.budget)
        write_json(METRICS / "cost.json", spent := costs(comparison, scoring_seconds(self.methods)))
        write_json(METRICS / "noise.json", found := detection(self.curricula, self.swapped))
        sections = [
            comparison.scores_section(better.gaps(), better.controls[0]),
            *([verdict_section(better)] if better.verdicts and not failure else []),
            *self.by_column(),
            *warnings([*dict.fromkeys(self.notes())]),
            methods_section(comparison, self.methods, self.curricula),
            *([] if failure else [sooner_section(comparison, self.sooner)]),
            cost_section(comparison, spent),
            *([detection_section(found)] if found else []),
            *self.further_tests(),
        ]
        answer = failure or opening.fair_answer(better, comparison)
        runs = len(self.record["seeds"]), len(self.folds), self.results.groups()
        design = opening.design(*runs, self.recipe, self.budget)
        if not failure:
            design = f"{design} {opening.confirmation(better, self.recipe)}".strip()
        return Summary(
            "\n".join([answer, *opening.stronger_baselines(comparison, *scores)]), sections, design
        )

    def evidence(self) -> Evidence:
        captions, references = self.results.captions(), self.tested.captions_by_image()
        shown = {name: captions[name][0] for name in self.comparison.ranked()}
        if self.recipe.model.is_pretrained:
            shown[UNTUNED] = self.baselines.captions()[UNTUNED][0]
        return Evidence(
            self.comparison,
            self.better,
            self.methods,
            self.curricula,
            shown,
            {image: references[image] for image in shown[self.better.controls[0]]},
            {file.stem: read_table(file) for file in RETRIEVAL_EVALUATION.glob("*.parquet")},
            self.findings,
            study_review_command(TRAINING, read_record(record_file("findings"))["encoder"]),
        )


def main(record: Record) -> None:
    report = Report(record)
    write_metrics(report.comparison, report.better, report.sooner, report.settings.method)
    summary, evidence = report.summary(), report.evidence()
    write_report(REPORT, report.title(), summary, evidence, report.folds.table.photo_folder)
    shutil.copyfile(CURVES_TEMPLATE, PLOT_TEMPLATE)

    print(f"\n{summary.text()}\n")
    if evidence.retrieval:
        print(Section("Retrieval", retrieval_summary(evidence.retrieval).answer).text(), end="\n\n")
    print(f"{summary.answer}\nThe report is {REPORT}.\n")


if __name__ == "__main__":
    run("report", main)
