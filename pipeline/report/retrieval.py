"""A retrieval study as metrics, printed tables and files."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from ..core.files import row_last, write_bytes, write_record, write_table
from ..retrieval.collection import DIRECTIONS
from ..retrieval.domains import domain_summary
from ..retrieval.rejection import FREE_MEASURES
from ..retrieval.study import Choices, Study
from .figures import png
from .retrieval_plots import domains_figure, extremes_figure, rejection_figure
from .retrieval_tables import MEASURES_SHOWN, RELIABILITY_SHOWN, measure_sentences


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
    def table(frame: pd.DataFrame, digits: str) -> str:
        return tabulate(frame.to_dict("records"), "keys", floatfmt=digits)

    decisions = [
        f"{direction}: temperature {choices.temperature[direction]:g}. Re-ranking gave "
        f"{reranking.validation_gain:+.1f} R@1: {'kept' if reranking.kept else 'not kept'}."
        for direction, reranking in choices.reranking.items()
    ]
    measures = measures_frame(study, choices)
    source = choices.calibrations[DIRECTIONS[0]].source
    parts = [
        f"Retrieval on the test split:\n{table(table_frame(study), '.1f')}",
        "Chosen on validation:\n" + "\n".join([*decisions, *measure_sentences(measures)]),
        f"Keeping the surer half of the queries:\n{table(measures[MEASURES_SHOWN], '.1f')}",
        f"A search's confidence on the test split. It was fitted to {source}:\n"
        + table(study.reliability[RELIABILITY_SHOWN], ".3g"),
    ]
    if study.domains.empty:
        parts.append("To compare uncertainty with that on another domain, name one in test_sets.")
    else:
        domains = table(domain_summary(study.domains), ".3g")
        parts.append(f"Other domains (an AUROC above 0.5 is more uncertainty there):\n{domains}")
    return "\n\n".join(parts)


def write_study(study: Study, choices: Choices, photo_folder: Path, folder: Path) -> None:
    tables = {
        "table": table_frame(study),
        "queries": study.queries,
        "rejection": study.rejection,
        "measures": measures_frame(study, choices),
        "extremes": study.extremes,
        "reliability": study.reliability,
    }
    figures = {
        "rejection": rejection_figure(study.rejection),
        "extremes": extremes_figure(study.extremes, photo_folder),
    }
    if not study.domains.empty:
        tables |= {"domain_queries": study.domains, "domains": domain_summary(study.domains)}
        figures["domains"] = domains_figure(study.domains)
    for name, frame in tables.items():
        write_table(folder / f"{name}.parquet", row_last(frame))
    for name, figure in figures.items():
        write_bytes(folder / "plots" / f"{name}.png", png(figure))
    write_record(folder / "choices.json", asdict(choices))
