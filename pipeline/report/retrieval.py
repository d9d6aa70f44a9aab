"""A retrieval study as metrics, printed tables and files."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ..core.files import row_last, write_bytes, write_record, write_table
from ..retrieval.collection import DIRECTIONS
from ..retrieval.domains import domain_summary
from ..retrieval.rejection import FREE_MEASURES
from ..retrieval.study import Choices, Study
from .figures import figure_of, png
from .retrieval_plots import REJECTION_HEIGHT, domain_charts, extremes_figure, rejection_charts
from .retrieval_tables import SEARCHES, retrieval_summary
from .sections import Section


def table_frame(study: Study) -> pd.DataFrame:
    rows = [
        {"direction": direction, "model": model} | by_direction[direction]
        for direction in DIRECTIONS
        for model, by_direction in study.table.items()
    ]
    return pd.DataFrame(rows)


def surer_half(rejection: pd.DataFrame) -> pd.DataFrame:
    recalls = rejection.pivot(index=["direction", "measure"], columns="percent_kept", values="R@1")
    halves = pd.DataFrame({"R@1": recalls[100], "surer half": recalls[50]})
    return halves.assign(gain=recalls[50] - recalls[100])


def uncertainty_metrics(study: Study, choices: Choices) -> dict[str, dict[str, float]]:
    gains = surer_half(study.rejection)["gain"].round(2)
    return {
        direction: {
            "temperature": temperature,
            "surer_half_gain": float(gains[direction, "entropy"]),
        }
        for direction, temperature in choices.temperature.items()
    }


def measures_frame(study: Study, choices: Choices) -> pd.DataFrame:
    rows = surer_half(study.rejection).reset_index()
    keys = zip(rows["direction"], rows["measure"], strict=True)
    return rows.assign(
        validation=[choices.measure_scores[direction][measure] for direction, measure in keys],
        one_pass=rows["measure"].isin(FREE_MEASURES),
        chosen=rows["measure"] == rows["direction"].map(choices.measure),
    )


def summary_text(study: Study, choices: Choices) -> str:
    decisions = [
        f"{SEARCHES[direction]}: temperature {choices.temperature[direction]:g}. Re-ranking gave "
        f"{reranking.validation_gain:+.1f} points of right first matches, and was "
        f"{'kept' if reranking.kept else 'not kept'}."
        for direction, reranking in choices.reranking.items()
    ]
    fitted = f"The confidence was fitted to {choices.calibrations[DIRECTIONS[0]].source}."
    chosen = Section("Chosen on validation", points=[*decisions, fitted])
    return f"{retrieval_summary(_tables(study, choices)).text()}\n\n{chosen.text()}"


def _tables(study: Study, choices: Choices) -> dict[str, pd.DataFrame]:
    tables = {
        "table": table_frame(study),
        "queries": study.queries,
        "rejection": study.rejection,
        "measures": measures_frame(study, choices),
        "extremes": study.extremes,
        "reliability": study.reliability,
    }
    if not study.domains.empty:
        tables |= {"domain_queries": study.domains, "domains": domain_summary(study.domains)}
    return tables


def write_study(study: Study, choices: Choices, photo_folder: Path, folder: Path) -> None:
    figures = {
        "rejection": figure_of(rejection_charts(study.rejection), REJECTION_HEIGHT),
        "extremes": extremes_figure(study.extremes, photo_folder),
    }
    if not study.domains.empty:
        figures["domains"] = figure_of(domain_charts(study.domains))
    for name, frame in _tables(study, choices).items():
        write_table(folder / f"{name}.parquet", row_last(frame))
    for name, figure in figures.items():
        write_bytes(folder / "plots" / f"{name}.png", png(figure))
    write_record(folder / "choices.json", asdict(choices))
