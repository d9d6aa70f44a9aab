"""Find the wrong pairs, once for every method that drops them and for the report."""

import time

from simicl.core.files import write_record, write_table
from simicl.curation.findings import Models, find
from simicl.pairs.table import PairTable
from simicl.study.folds import OWN_TEST, Folds

from .workspace import (
    FINDINGS,
    FINDINGS_COST,
    PREPARED,
    Record,
    embed_with_grids,
    in_fold,
    run,
    training_tables,
)


def main(record: Record) -> None:
    encoder, names, notes, started = record["encoder"], [], [], time.perf_counter()

    def write(name: str, table: PairTable, fold: int = 0) -> None:
        found, own_notes = find(table, Models(encoder))
        file = in_fold(FINDINGS, fold) / f"{name}.parquet"
        write_table(file, found.assign(split=table.pairs["split"]))
        if not fold:
            names.append(name)
            notes.extend(own_notes)

    if encoder:
        folds = Folds.load(PREPARED)
        embed_with_grids(folds.ever("train"), encoder)
        for fold, table in enumerate(training_tables()):
            write("training", table, fold)
    seconds = time.perf_counter() - started
    if encoder and record["check_references"]:
        embed_with_grids(held_out := folds.ever("val", "test", OWN_TEST), encoder)
        write("references", held_out)
    write_record(FINDINGS / "findings.json", {"tables": names, "notes": notes})
    write_record(FINDINGS_COST, {"seconds": seconds, "models": [encoder]})


if __name__ == "__main__":
    run("findings", main)
