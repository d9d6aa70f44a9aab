"""Make one method's plan from its scores and the findings."""

from pathlib import Path

import pandas as pd

from simicl.core.errors import InputError
from simicl.core.files import read_table
from simicl.core.methods import Method
from simicl.core.plugins import PACING, load_plugins
from simicl.curriculum.curriculum import build_curriculum
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.table import PairTable

from .workspace import FINDINGS, TRAINING, Record, curriculum_folder, plan_folder, run, scores_file


def with_findings(scores: pd.DataFrame, repairs_with: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """And which pairs are wrong."""
    from simicl.curation.findings import is_wrong  # SciPy, which the other methods need not load
    from simicl.curation.repair import moves

    found = read_table(FINDINGS / "training.parquet")
    if repairs_with:
        scores = scores.join(moves(PairTable.load(TRAINING), found, CachedEncoder(repairs_with)))
    return scores.join(found[["doubt", "action", "reason", "code"]]), is_wrong(found)


def main(record: Record, name: str) -> None:
    method, scores = Method.model_validate(record["method"]), read_table(scores_file(name))
    wrong = competence = None
    if method.drop == "wrong":
        scores, wrong = with_findings(scores, record.get("encoder"))
    if "plugin" in record:
        competence = load_plugins([Path(record["plugin"]["file"])])[PACING, str(method.pacing)]
    try:
        curriculum = build_curriculum(scores, method, wrong, competence)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    curriculum.save(curriculum_folder(name))
    curriculum.plan().save(plan_folder(name))


if __name__ == "__main__":
    run("curriculum", main)
