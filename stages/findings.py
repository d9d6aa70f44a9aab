"""Find the wrong pairs, once for every method that drops them and for the report."""

import time
from dataclasses import replace

from simicl.core.files import write_record, write_table
from simicl.curation.findings import Models, find
from simicl.pairs.table import PairTable

from .workspace import FINDINGS, FINDINGS_COST, PREPARED, TRAINING, Record, embed_with_grids, run


def main(record: Record) -> None:
    encoder, tables, notes, seconds = record["encoder"], {}, [], {}
    if encoder:
        tables["training"] = PairTable.load(TRAINING)
    if encoder and record["check_references"]:
        table = PairTable.load(PREPARED)
        held_out = table.pairs[table.pairs["split"] != "train"].reset_index(drop=True)
        tables["references"] = replace(table, pairs=held_out)
    for name, table in tables.items():
        started = time.perf_counter()
        embed_with_grids(table, encoder)
        found, own_notes = find(table, Models(encoder))
        write_table(FINDINGS / f"{name}.parquet", found.assign(split=table.pairs["split"]))
        notes += own_notes
        seconds[name] = time.perf_counter() - started
    write_record(FINDINGS / "findings.json", {"tables": list(tables), "notes": notes})
    write_record(FINDINGS_COST, {"seconds": seconds.get("training", 0)})


if __name__ == "__main__":
    run("findings", main)
