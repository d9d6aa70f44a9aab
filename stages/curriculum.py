"""Make one method's plan for each fold, from its scores and the findings."""

import time
from functools import partial
from pathlib import Path

import pandas as pd

from simicl.core.errors import InputError
from simicl.core.files import read_table, write_record
from simicl.core.methods import Method
from simicl.core.plugins import PACING, load_plugins
from simicl.curriculum.curriculum import Rewriter, build_curriculum
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.table import PairTable

from .workspace import (
    FINDINGS,
    TRAINING,
    Record,
    curriculum_folder,
    in_fold,
    plan_folder,
    run,
    scores_file,
    training_tables,
    writing_cost_file,
)


def judged(
    scores: pd.DataFrame, method: Method, encoder: str, fold: int
) -> tuple[pd.DataFrame, Rewriter]:
    from simicl.curation.findings import Models, with_findings  # SciPy, which others need not load
    from simicl.curation.repair import moves
    from simicl.curation.rewriting import new_captions

    table = PairTable.load(in_fold(TRAINING, fold))
    found = read_table(in_fold(FINDINGS, fold) / "training.parquet")
    if method.repair:
        scores = scores.join(moves(table, found, CachedEncoder(encoder)))
    rewriter = partial(new_captions, table, method.writer, Models(encoder))
    return with_findings(scores, found, method), rewriter


def main(record: Record, name: str) -> None:
    method, competence = Method.model_validate(record["method"]), None
    if "plugin" in record:
        competence = load_plugins([Path(record["plugin"]["file"])])[PACING, str(method.pacing)]
    started = time.perf_counter()
    for fold in range(len(training_tables())):
        scores, rewriter = read_table(scores_file(name, fold)), None
        if method.reads_findings:
            scores, rewriter = judged(scores, method, record.get("encoder", ""), fold)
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
