"""Write the metrics files and the curves, and print the comparison."""

from pipeline.files import read_record, read_table, write_json, write_text
from pipeline.progress import tell
from pipeline.report.comparison import Comparison, Run
from pipeline.report.settings import ReportSettings

from .workspace import METRICS, curve_file, params, run, test_scores_file


def main() -> None:
    chosen = params(ReportSettings, "report").method
    # From the parameters, not the disk, which keeps the runs of methods no longer listed.
    runs = [
        Run(
            method,
            seed,
            read_record(test_scores_file(method, seed))["scores"],
            read_table(curve_file(method, seed)),
        )
        for method in params(list[str], "methods")
        for seed in params(list[int], "seeds")
    ]
    comparison = Comparison(runs)
    scores = {method: comparison.test_scores(method) for method in comparison.methods}
    for method in scores:
        write_json(METRICS / "methods" / f"{method}.json", scores[method])
    write_json(METRICS / "result.json", scores.get(chosen, {}))
    write_json(METRICS / "validation.json", comparison.validation_scores())
    write_text(METRICS / "curves.csv", comparison.curves().to_csv(index=False, lineterminator="\n"))

    print(f"\n{comparison.table()}\n")
    if chosen not in scores:
        tell(f"metrics/result.json is empty, since report.method ({chosen}) is not in methods.")


if __name__ == "__main__":
    run(main)
