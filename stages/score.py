"""Score the training pairs for one method: with a scorer of simicl's, a plug-in or a column."""

import time
from pathlib import Path

import pandas as pd

from simicl.core.files import read_record, read_table, row_last, write_record, write_table
from simicl.core.methods import COSINE_SCORERS
from simicl.core.plugins import SCORER, load_plugins
from simicl.core.processes import is_worker, rank, world_size
from simicl.core.progress import tell
from simicl.pairs.table import PairTable
from simicl.scoring.own import as_scores, column_scores, plugin_scores
from simicl.scoring.scorer import Teacher
from simicl.scoring.scorers import SCORERS, ScoreSettings, score_pairs, scoring_notes

from .workspace import (
    TRAINING,
    Record,
    column_file,
    cost_file,
    embed_with_grids,
    run,
    run_workers,
    scores_file,
    teacher_file,
)


def built_in(record: Record, method: str, table: PairTable) -> tuple[pd.DataFrame, list[str]]:
    scorer, teacher = record["score"], None
    settings = ScoreSettings.model_validate(record["settings"]).of(scorer)
    if settings.models():
        run_workers("score", method)
    if scorer in COSINE_SCORERS:
        embed_with_grids(table, *settings.models())
    if SCORERS[scorer].teacher:
        folders = read_record(teacher_file(scorer))
        teacher = Teacher(Path(folders["model"]), Path(folders["features"]))
    return score_pairs(scorer, table, settings, teacher), scoring_notes(scorer, table, settings)


def users_own(record: Record, method: str, table: PairTable) -> tuple[pd.DataFrame, list[str]]:
    notes = []
    if "plugin" in record:
        plugin = load_plugins([Path(record["plugin"]["file"])])[SCORER, record["score"]]
        scores = plugin_scores(plugin, table)
    else:
        cells = read_table(column_file(method)).set_index("row").loc[table.pairs["row"]]
        scores = column_scores(record["column"], cells)
        if table.pairs["swapped"].any():
            notes.append(f"The scores of {method} are of the captions as they were before `noise`.")
    if scores.min() == scores.max():
        notes.append(f"Warning: {method} gives all pairs one score, so its order is the file's.")
    return as_scores(table, scores, record["easy"]), notes


def main(record: Record, method: str) -> None:
    started, training = time.perf_counter(), PairTable.load(TRAINING)
    if is_worker():  # which only fills the store
        if len((own := training.share(rank(), world_size())).pairs):
            built_in(record, method, own)
        return
    scores, notes = (built_in if record["score"] in SCORERS else users_own)(
        record, method, training
    )
    for note in notes:
        tell(note)
    write_table(scores_file(method), row_last(scores))
    write_record(cost_file(method), {"seconds": time.perf_counter() - started, "notes": notes})


if __name__ == "__main__":
    run("score", main)
