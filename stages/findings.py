"""Find the wrong pairs for the report, by the rule that `filter` and `simicl clean` use."""

from dataclasses import replace

from pipeline.core.files import read_record, write_record, write_table
from pipeline.curation.findings import Models, find
from pipeline.encoders.cached import GRIDS_WANTED
from pipeline.pairs.table import PairTable

from .workspace import FINDINGS, FINGERPRINTS, PREPARED, TRAINING, params, run


def main() -> None:
    GRIDS_WANTED.add(params(str, "features", "encoder"))
    record, tables, notes = read_record(FINGERPRINTS / "findings.json"), {}, []
    if record["encoder"]:
        tables["training"] = PairTable.load(TRAINING)
    if record["encoder"] and record["check_references"]:
        table = PairTable.load(PREPARED)
        held_out = table.pairs[table.pairs["split"] != "train"].reset_index(drop=True)
        tables["references"] = replace(table, pairs=held_out)
    for name, table in tables.items():
        found, own_notes = find(table, Models(record["encoder"]))
        write_table(FINDINGS / f"{name}.parquet", found.assign(split=table.pairs["split"]))
        notes += own_notes
    write_record(FINDINGS / "findings.json", {"tables": list(tables), "notes": notes})


if __name__ == "__main__":
    run(main)
