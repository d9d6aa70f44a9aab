"""Make one method's plan for each fold, from its scores and the findings."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from simicl.core.errors import InputError
from simicl.core.files import read_table, write_record
from simicl.core.methods import Method
from simicl.core.plugins import PACING, load_plugins
from simicl.curriculum.curriculum import Rewriter, build_curriculum
from simicl.encoders.cached import CachedEncoder

from .workspace import (
    FINDINGS,
    Record,
    curriculum_folder,
    in_fold,
    plan_folder,
    run,
    scores_file,
    training_tables,
    writing_cost_file,
)


def judged_folds(
    name: str, method: Method, encoder: str
) -> Iterator[tuple[pd.DataFrame, Rewriter]]:
    """Each fold's scores with its findings. The folds share a writer, and so its captions."""
    from simicl.curation.findings import Models, with_findings  # SciPy, which others need not load
    from simicl.curation.repair import moves
    from simicl.curation.rewriting import Writer, new_captions

    writer = Writer(method.writer)
    for fold, table in enumerate(training_tables()):
        scores = read_table(scores_file(name, fold))
        found = read_table(in_fold(FINDINGS, fold) / "training.parquet")
        if method.repair:
            scores = scores.join(moves(table, found, CachedEncoder(encoder)))
        rewriter = partial(new_captions, table, writer, Models(encoder))
        yield with_findings(scores, found, method), rewriter


def main(record: Record, name: str) -> None:
    method, competence = Method.model_validate(record["method"]), None
    if "plugin" in record:
        competence = load_plugins([Path(record["plugin"]["file"])])[PACING, str(method.pacing)]
    started = time.perf_counter()
    folds = (
        judged_folds(name, method, record.get("encoder", ""))
        if method.reads_findings
        else ((read_table(scores_file(name, fold)), None) for fold in range(len(training_tables())))
    )
    for fold, (scores, rewriter) in enumerate(folds):
        try:
            curriculum = build_curriculum(scores, method, competence, rewriter)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        curriculum.save(in_fold(curriculum_folder(name), fold))
        curriculum.plan().save(in_fold(plan_folder(name), fold))
    if method.rewrite:
        write_record(writing_cost_file(name), {"seconds": time.perf_counter() - started})


if __name__ == "__main__":
    run("curriculum", main)
