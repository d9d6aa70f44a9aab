"""Score the training pairs for one method: with a scorer of simicl's, a plug-in or a column."""

import time
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path

import pandas as pd

from simicl.core.files import read_table, row_last, write_record, write_table
from simicl.core.methods import COSINE_SCORERS
from simicl.core.plugins import SCORER, load_plugins
from simicl.core.processes import is_worker, rank, world_size
from simicl.core.progress import tell
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.table import PairTable
from simicl.scoring.own import as_scores, column_scores, plugin_scores
from simicl.scoring.scorers import SCORERS, ScoreSettings, score_pairs, scoring_notes
from simicl.scoring.similarity import pair_cosines

from .workspace import (
    Record,
    column_file,
    cost_file,
    embed_with_grids,
    run,
    run_workers,
    scores_file,
    training_tables,
)

Scored = tuple[list[pd.DataFrame], list[str]]  # each fold's scores, and notes


def built_in(record: Record, method: str, tables: list[PairTable]) -> Scored:
    scorer = record["score"]
    settings = ScoreSettings.model_validate(record["settings"]).of(scorer)
    if settings.models():
        run_workers("score", method)
    every = pd.concat([table.pairs for table in tables]).drop_duplicates(["row", "caption"])
    whole = replace(tables[0], pairs=every.reset_index(drop=True))
    if scorer in COSINE_SCORERS:  # all folds' at once, so that the model is loaded once
        embed_with_grids(whole, encoder := settings.models()[0])
        pair_cosines(CachedEncoder(encoder), whole.photos(), whole.captions())
    if kind := SCORERS[scorer].teacher:
        from .teachers import teachers

        with teachers(kind, record) as own:
            return [*map(partial(score_pairs, scorer), tables, repeat(settings), own)], []
    scores = [score_pairs(scorer, table, settings) for table in tables]
    return scores, scoring_notes(scorer, whole, settings)


def users_own(record: Record, method: str, tables: list[PairTable]) -> Scored:
    notes = []
    if "plugin" in record:
        plugin = load_plugins([Path(record["plugin"]["file"])])[SCORER, record["score"]]
        scores = [plugin_scores(plugin, table) for table in tables]
    else:
        cells = read_table(column_file(method)).set_index("row")
        scores = [column_scores(record["column"], cells.loc[own.pairs["row"]]) for own in tables]
        if tables[0].pairs["swapped"].any():
            notes.append(f"The scores of {method} are of the captions as they were before `noise`.")
    if scores[0].min() == scores[0].max():
        notes.append(f"Warning: {method} gives all pairs one score, so its order is the file's.")
    return [*map(as_scores, tables, scores, repeat(record["easy"]))], notes


def main(record: Record, method: str) -> None:
    started, tables = time.perf_counter(), training_tables()
    if is_worker():  # which only fills the store
        shares = [own for table in tables if len((own := table.share(rank(), world_size())).pairs)]
        if shares:
            built_in(record, method, shares)
        return
    scores, notes = (built_in if record["score"] in SCORERS else users_own)(record, method, tables)
    for note in notes:
        tell(note)
    scores_file(method, 1).parent.mkdir(parents=True, exist_ok=True)
    for fold, scored in enumerate(scores):
        write_table(scores_file(method, fold), row_last(scored))
    spent = {"seconds": time.perf_counter() - started, "models": record.get("models", [])}
    write_record(cost_file(method), spent | {"notes": notes})


if __name__ == "__main__":
    run("score", main)
