"""A retrieval study's tables and figures on disk."""

from dataclasses import asdict
from pathlib import Path

from ..files import write_bytes, write_record, write_table
from ..retrieval.choices import Choices
from ..retrieval.domains import domain_summary
from ..retrieval.study import Study
from .figures import png
from .retrieval_plots import domains_figure, extremes_figure, rejection_figure
from .retrieval_summary import table_frame


def write_study(study: Study, choices: Choices, photo_folder: Path, folder: Path) -> None:
    tables = {
        "table": table_frame(study),
        "queries": study.queries,
        "rejection": study.rejection,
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
        write_table(folder / f"{name}.parquet", frame)
    for name, figure in figures.items():
        write_bytes(folder / "plots" / f"{name}.png", png(figure))
    write_record(folder / "choices.json", asdict(choices))
