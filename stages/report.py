"""Write the metrics files and the curves, and print the comparison."""

import json
from pathlib import Path

from pipeline.files import read_record, read_table, write_json, write_text
from pipeline.progress import tell
from pipeline.report.comparison import Comparison, Run
from pipeline.report.settings import ReportSettings

from .workspace import METRICS, TEST_SET_INDEX, curve_file, evaluation_folder, params, run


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
    comparison = Comparison(runs)
    for method in comparison.methods:
        write_json(folder / f"{method}.json", comparison.test_scores(method))
    return comparison


def report_test_sets() -> None:
    index = read_record(TEST_SET_INDEX)["test_sets"]
    for name, about in index.items():
        for part in (name, *(f"{name}/{domain}" for domain in about["domains"])):
            table = compare(part, METRICS / "test_sets" / part).scores_table()
            print(f"Tested on {part}:\n{table}\n")
        if about["seen_in_training"]:
            print(
                f"Warning: {about['seen_in_training']} of {name}'s {about['photos']} photos have "
                "the content or the file name of a training photo.\n"
            )
    photos = {name: about["photos"] for name, about in index.items()}
    write_json(METRICS / "test_sets" / "photos.json", photos)


def report_retrieval() -> None:
    if scores := json.loads((METRICS / "retrieval.json").read_bytes()):
        recalls = ", ".join(f"{direction} {own['R@1']:.1f}" for direction, own in scores.items())
        print(f"Retrieval R@1: {recalls}\n")


def main() -> None:
    comparison = compare("", METRICS / "methods")
    chosen = params(ReportSettings, "report").method
    is_listed = chosen in comparison.methods
    write_json(METRICS / "result.json", comparison.test_scores(chosen) if is_listed else {})
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))

    print(f"\n{comparison.table()}\n")
    report_test_sets()
    report_retrieval()
    if not is_listed:
        tell(f"metrics/result.json is empty, since report.method ({chosen}) is not in methods.")


if __name__ == "__main__":
    run(main)
